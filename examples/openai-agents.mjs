// shellvet's policy and sandbox as the shell tool of the OpenAI Agents SDK:
//
//   const box = await Sandbox.open({ mode: "workspace", onAsk: (decision, call) => askTheUser(call) });
//   const agent = new Agent({ name: "coder", tools: [sandboxedShell(box)] });
//
// `@openai/agents` exports the same `shellTool`.

import { shellTool } from "@openai/agents-core";

/** @param {import("shellvet/node").Sandbox} box */
export function sandboxedShell(box) {
  async function run({ commands, timeoutMs, maxOutputLength }) {
    const output = [];
    for (const command of commands) {
      // A refused call is a result too, with the reason in `stderr`.
      const { status, exitCode, stdout, stderr, violations } = await box.run({
        command,
        timeout: timeoutMs,
      });
      const blocked = violations.map(({ message, remedy }) => `\n${message} ${remedy}`);
      const outcome = status === "timedOut" ? { type: "timeout" } : { type: "exit", exitCode };
      output.push({ stdout, stderr: stderr + blocked.join(""), outcome });
    }
    return { output, maxOutputLength };
  }
  return shellTool({ shell: { run } });
}
