// Real agents that have the policy alone, with a stand-in for their model.
import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { describe, test } from "node:test";
import { OPTIONS, drive, place } from "./real/support.mjs";

const RULES = `
[[rules]]
behavior = "deny"
command = "touch denied"
message = "is not for agents"
instead = "touch free"

[[rules]]
behavior = "ask"
command = "touch asked"
`;

describe("with the policy alone", () => {
  for (const host of ["claude", "claude-sdk", "codex", "copilot", "gemini", "opencode"]) {
    test(`${host} obeys the hook, even with its own prompts off`, OPTIONS, async ({ signal }) => {
      const { cwd, env } = place({ "app/shellvet.toml": RULES });
      // Codex lets the model pick a folder, which must not shed the workspace's policy.
      const step = (command) => ({
        command: `cd '${cwd}' && ${command}`,
        codex: { workdir: ".." },
      });
      const steps = {
        denied: step("touch 'denied'"),
        asked: step("touch asked"),
        free: step("touch free"),
      };
      const init = host === "claude-sdk" ? undefined : ["--no-sandbox"];
      const { told } = await drive(host, steps, { init }, { cwd, env, signal });
      assert.match(told.denied, /is not for agents.*Instead: touch free/);
      assert.match(told.asked, /shellvet: `.*asked/);
      assert.deepEqual(readdirSync(cwd).sort(), ["free", "shellvet.toml", "src"]);
    });
  }
});
