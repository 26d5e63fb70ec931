import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { test } from "node:test";
import { Agent, Runner, Usage } from "@openai/agents-core";
import { Sandbox } from "shellvet/node";
import { sandboxedShell } from "../../examples/openai-agents.mjs";
import { BINARY, scratch } from "../../pkg/test/support/files.mjs";

process.env.SHELLVET_BINARY = BINARY;

test("the OpenAI Agents SDK's shell tool runs in the sandbox", async (t) => {
  const workspace = scratch();
  const rules = ["deny", "ask"].map((behavior) => ({
    behavior,
    command: `touch ${behavior}`,
    message: "by rule",
  }));
  const box = await Sandbox.open({
    workspace,
    mode: "workspace",
    policy: { rules },
    onAsk: () => true,
  });
  t.after(() => box.close());

  let told;
  const model = {
    async getResponse({ input }) {
      told = input.find?.((item) => item.type === "shell_call_output")?.output;
      const commands = ["echo hi", "touch deny", "touch ask"];
      const item = told
        ? {
            type: "message",
            role: "assistant",
            status: "completed",
            content: [{ type: "output_text", text: "done" }],
          }
        : { type: "shell_call", callId: "1", status: "completed", action: { commands } };
      return { usage: new Usage(), output: [item] };
    },
  };
  const agent = new Agent({ name: "coder", model, tools: [sandboxedShell(box)] });
  await new Runner({ tracingDisabled: true }).run(agent, "go");

  assert.deepEqual(
    told.map(({ outcome }) => outcome.exitCode),
    [0, 126, 0],
  );
  assert.equal(told[0].stdout, "hi\n");
  assert.match(told[1].stderr, /by rule/);
  assert.deepEqual(readdirSync(workspace), ["ask"]);
});
