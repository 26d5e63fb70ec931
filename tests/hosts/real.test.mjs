import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import { BINARY, scratch } from "../../pkg/test/support/files.mjs";

const POLICY = `
[[rules]]
behavior = "deny"
command = "touch denied"
message = "is not for agents"
instead = "touch free"

[[rules]]
behavior = "ask"
command = "touch asked"
`;

// Only loopback exists there, and Claude Code won't drop its own prompts for root.
const ISOLATION =
  "--dev-bind / / --unshare-net --unshare-pid --proc /proc --unshare-user --uid 1000 --die-with-parent";

for (const host of ["claude", "claude-sdk", "codex", "gemini"]) {
  test(
    `${host} obeys the hook, even with its own prompts off`,
    { timeout: 180_000 },
    async ({ signal }) => {
      const cwd = join(scratch({ "app/shellvet.toml": POLICY }), "app");
      const env = {
        HOME: scratch(),
        TMPDIR: scratch(),
        PATH: `${dirname(BINARY)}:${process.env.PATH}`,
      };
      const drive = [process.execPath, join(import.meta.dirname, "real/drive.mjs"), host];
      const commands = ["touch 'denied'", "touch asked", "touch free"].map(
        (command) => `cd '${cwd}' && ${command}`,
      );
      const args = [...ISOLATION.split(" "), ...drive, ...commands];
      const { stdout } = await promisify(execFile)("bwrap", args, { cwd, env, signal });
      const [denied, asked] = JSON.parse(stdout);
      assert.match(denied, /is not for agents.*Instead: touch free/);
      assert.match(asked, /shellvet: `.*asked/);
      assert.deepEqual(readdirSync(cwd).sort(), ["free", "shellvet.toml"]);
    },
  );
}
