// What `hook --sandbox` adds to an agent's command: the hook, and the command that it rewrites to.

import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { inScratch, spread } from "../lib/measure.mjs";
import { shellvet } from "../lib/peers.mjs";
import { timeTable } from "../lib/report.mjs";
import { bare } from "../lib/sandboxes.mjs";

// A ticket works once, so hyperfine can't repeat the second step. Bash times both, and takes turns.
const LOOP = `
  set -e; shellvet=$1 rounds=$2; shift 2
  for ((round = 0; round < rounds; round++)); do
    sleep 0.02; start=$EPOCHREALTIME
    "$shellvet" hook claude --sandbox < ../event.json > ../reply.json
    hooked=$EPOCHREALTIME
    read -r reply < ../reply.json; [[ $reply =~ \\ call\\ ([0-9a-f]+) ]]
    read_at=$EPOCHREALTIME
    "$shellvet" call "\${BASH_REMATCH[1]}"
    called=$EPOCHREALTIME
    sleep 0.02; rested=$EPOCHREALTIME
    "$@"
    echo "$start $hooked $read_at $called $rested $EPOCHREALTIME"
  done`;

export default async function agentCalls({ quick }) {
  inScratch((folder) => {
    const [cwd, HOME] = ["app", "home"].map((name) => join(folder, name));
    for (const path of [cwd, HOME]) mkdirSync(path);
    const event = { hook_event_name: "PreToolUse", session_id: "bench", cwd, tool_name: "Bash", tool_input: { command: "true" } };
    writeFileSync(join(folder, "event.json"), JSON.stringify(event));
    const options = { cwd, env: { PATH: process.env.PATH, HOME }, encoding: "utf8" };
    execFileSync(shellvet, ["init"], options);
    try {
      const args = ["-c", LOOP, "bash", shellvet, String(quick ? 30 : 300), ...bare(cwd, "true")];
      // The first rounds start the session.
      const rounds = execFileSync("bash", args, options).trim().split("\n").slice(3);
      const times = rounds.map((line) => line.split(" ").map((seconds) => seconds * 1000));
      const of = (measure) => spread(times.map(measure));
      timeTable("An agent's `true`, through the hook and the sandbox", {
        "the hook and `shellvet call` together": of(([start, hooked, read, called]) => hooked - start + (called - read)),
        "`shellvet hook claude --sandbox`": of(([start, hooked]) => hooked - start),
        "`shellvet call`": of(([, , read, called]) => called - read),
        "bare bubblewrap": of(([, , , , rested, ended]) => ended - rested),
      });
    } finally {
      execFileSync(shellvet, ["stop", "--all"], options);
    }
  });
}
