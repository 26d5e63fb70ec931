// How many read-only commands each guard lets through without a prompt, and how many others.

import { spawnSync } from "node:child_process";
import { mkdirSync } from "node:fs";
import { join } from "node:path";

import { agentRows, freshRows, readRows } from "../lib/commands.mjs";
import { inScratch, spread } from "../lib/measure.mjs";
import { crate, shellvet } from "../lib/peers.mjs";
import { duration, table } from "../lib/report.mjs";

function guards(cwd, home) {
  const run = (program, args, input) => spawnSync(program, args, { cwd, input, encoding: "utf8", env: { PATH: process.env.PATH, HOME: home } });
  const hook = (program, args) => (command) => {
    const event = { hook_event_name: "PreToolUse", session_id: "bench", cwd, tool_name: "Bash", tool_input: { command } };
    return /"permissionDecision":\s*"allow"/.test(run(program, args, JSON.stringify(event)).stdout);
  };
  const safeChains = crate("safe-chains");
  return {
    "shellvet (`auto`)": (command) => run(shellvet, ["check", "--mode", "auto", "--", command]).status === 0,
    "safe-chains (`--level reader`)": (command) => run(safeChains, ["--level", "reader", "--", command]).status === 0,
    rippy: hook(crate("rippy-cli", "rippy"), ["--mode", "claude"]),
    longline: hook(crate("longline"), []),
  };
}

function unreadableShare(rows) {
  const input = rows.map(({ command }) => JSON.stringify({ command })).join("\n");
  const { stdout } = spawnSync(shellvet, ["check", "--batch"], { input, encoding: "utf8", maxBuffer: Infinity });
  const isUnreadable = (line) => JSON.parse(line).findings.some((finding) => finding.rule === "shell/unreadable");
  return share(stdout.trim().split("\n").map(isUnreadable));
}

function share(flags) {
  const count = flags.filter(Boolean).length;
  return `${((100 * count) / flags.length).toFixed(1)}% (${count} of ${flags.length})`;
}

function compare(title, rows, quick) {
  const labelled = rows.filter((row, at) => row.readOnly !== undefined && (!quick || at % 10 === 0));
  inScratch((folder) => {
    const [cwd, home] = ["app", "home"].map((name) => join(folder, name));
    for (const path of [cwd, home]) mkdirSync(path);
    const result = ([name, allows]) => {
      const times = [];
      const allowed = labelled.map(({ command }) => {
        // The commands are written for a workspace at /app.
        const local = command.replaceAll(/(?<![\w.~/])\/app\b/g, cwd);
        const start = performance.now();
        const answer = allows(local);
        times.push(performance.now() - start);
        return answer;
      });
      const among = (readOnly) => share(allowed.filter((_, at) => labelled[at].readOnly === readOnly));
      return [name, among(true), among(false), duration(spread(times).median)];
    };
    table(title, ["", "reads allowed", "others allowed", "median process, started by Node"], Object.entries(guards(cwd, home)).map(result));
  });
  console.log(`\nshellvet finds ${unreadableShare(rows)} unreadable.`);
}

export default async function accuracy({ corpus, quick }) {
  compare("Accuracy on agent-style commands", agentRows(), quick);
  compare("Accuracy on fresh commands", freshRows(), quick);
  if (corpus) compare("Accuracy on the corpus", readRows(corpus), quick);
  else console.log("\nGive --corpus FILE to measure a corpus too.");
}
