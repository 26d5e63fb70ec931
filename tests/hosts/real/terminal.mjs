// A person at Gemini CLI's own screen, which is the only place where it has both hooks and prompts.
import { setTimeout as sleep } from "node:timers/promises";
import { stripVTControlCharacters } from "node:util";
import { spawn } from "@lydell/node-pty";

const [ENTER, ESCAPE] = ["\r", "\x1b"];

/** A refusal ends the conversation's turn, so the next one is started by hand. */
export async function atTerminal([program, ...args], env, { approves, isDone, step }) {
  const terminal = spawn(program, args, { env, cwd: process.cwd(), cols: 200, rows: 60 });
  let [screen, answered] = ["", -1];
  terminal.onData((text) => (screen = step() === answered ? "" : screen + text));
  terminal.onExit(() => {
    if (!isDone()) throw new Error(stripVTControlCharacters(screen).slice(-3000));
  });
  while (!isDone()) {
    await sleep(100);
    if (step() === answered || !screen.includes("Allow once")) continue;
    answered = step();
    const isApproved = approves(stripVTControlCharacters(screen).replace(/[\s│─]+/g, " "));
    // A busy machine may lose a key, or take two for pasted text. The next step ends the typing.
    const keys = isApproved ? [ENTER] : [ESCAPE, "go", ENTER, ENTER];
    await sleep(500);
    for (let at = 0; step() === answered; at++) {
      terminal.write(keys[at % keys.length]);
      await sleep(700);
    }
  }
  terminal.kill();
}
