// A person at Gemini CLI's own screen, which is the only place where it has both hooks and prompts.
import { setTimeout as sleep } from "node:timers/promises";
import { stripVTControlCharacters } from "node:util";
import { spawn } from "@lydell/node-pty";

const [ENTER, ESCAPE] = ["\r", "\x1b"];

/** A refusal ends the conversation's turn, so the next one is started by hand. */
export async function atTerminal([program, ...args], env, { approves, isDone, step }) {
  const terminal = spawn(program, args, { env, cwd: process.cwd(), cols: 200, rows: 60 });
  let [screen, answered] = ["", -1];
  terminal.onData((text) => (screen += text));
  terminal.onExit(() => {
    if (!isDone()) throw new Error(stripVTControlCharacters(screen).slice(-3000));
  });
  // Keys that come too quickly count as pasted text.
  const press = (keys) => sleep(500).then(() => terminal.write(keys));
  while (!isDone()) {
    await sleep(100);
    if (step() === answered) screen = "";
    if (!screen.includes("Allow once")) continue;
    answered = step();
    const isApproved = approves(stripVTControlCharacters(screen).replace(/[\s│─]+/g, " "));
    for (const keys of isApproved ? [ENTER] : [ESCAPE, "go", ENTER]) await press(keys);
    screen = "";
  }
  terminal.kill();
}
