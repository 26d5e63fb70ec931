// The commands that the benchmarks decide. They are text: none is ever run.

import { readFileSync } from "node:fs";

export const context = { mode: "auto", workspace: "/app", home: "/home/agent" };

/** The rows of a file with a `{ command, readOnly? }` on each line. */
export function readRows(path) {
  return readFileSync(path, "utf8").split("\n").filter((line) => line.trim()).map((line) => JSON.parse(line));
}

/** Commands in the style of coding agents, model-written and model-labelled. */
export const agentRows = () => readRows(new URL("../data/agent-commands.jsonl", import.meta.url));

/** Longer commands, with as many heredocs as agents send, model-written and model-labelled. Never tune the engine on them. */
export const freshRows = () => readRows(new URL("../data/fresh-commands.jsonl", import.meta.url));

/** The forms of oversized commands that the tests of the limits use. */
export const largeForms = () => readRows(new URL("../../tests/large-commands.jsonl", import.meta.url));

/** A command of that form and about that many bytes. `%N` in what repeats stands for a count. */
export function largeCommand({ before = "", repeat, middle = "", close = "", after = "" }, bytes) {
  const [opens, closes] = [[], []];
  for (let count = 0, left = bytes - Buffer.byteLength(before + middle + after); left > 0; count++) {
    opens.push(repeat.replaceAll("%N", count));
    closes.push(close.replaceAll("%N", count));
    left -= Buffer.byteLength(opens[count] + closes[count]);
  }
  return before + opens.join("") + middle + closes.reverse().join("") + after;
}
