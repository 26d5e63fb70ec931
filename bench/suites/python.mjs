// The Python package: a decision, a command, and the import.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";

import { agentRows, context } from "../lib/commands.mjs";
import { spread } from "../lib/measure.mjs";
import { repository } from "../lib/peers.mjs";
import { timeTable } from "../lib/report.mjs";
import { bare, fill, open, pause, succeed, withScratchHome } from "../lib/sandboxes.mjs";
import { native } from "./decisions.mjs";

const python = join(repository, ".tools/python/bin/python");
const withPackage = () => ({ ...process.env, PYTHONPATH: join(repository, "target/python") });

function startPython(workspace) {
  const child = spawn(python, [join(repository, "bench/lib/time_python.py"), workspace], { env: withPackage(), stdio: ["pipe", "pipe", 2] });
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  return {
    async time(...job) {
      child.stdin.write(`${JSON.stringify(job)}\n`);
      return JSON.parse((await lines.next()).value);
    },
    close: () => (child.stdin.end(), once(child, "close")),
  };
}

/** Each contender times itself, so that the pipe to Python doesn't count. They take turns. */
async function inTurns(contenders, rounds) {
  const times = Object.fromEntries(Object.keys(contenders).map((name) => [name, []]));
  for (let round = -3; round < rounds; round++) {
    for (const [name, time] of Object.entries(contenders)) {
      await pause();
      const measured = await time();
      if (round >= 0) times[name].push(...measured);
    }
  }
  return Object.fromEntries(Object.entries(times).map(([name, list]) => [name, spread(list)]));
}

function timeImport(statement) {
  const script = `from time import perf_counter as now; start = now(); ${statement}; print((now() - start) * 1000)`;
  return [Number(execFileSync(python, ["-c", script], { env: withPackage() }))];
}

export default async function pythonPackage({ quick }) {
  const commands = agentRows().map((row) => row.command);
  const inRust = native(commands);
  await withScratchHome(async (folder) => {
    const workspace = fill(join(folder, "app"), 100, (index) => [`src/${index}`]);
    const [child, box] = [startPython(workspace), await open(workspace)];
    timeTable("A decision in Python", { "shellvet in Rust": inRust, "`Policy.check` in Python": spread(await child.time("decide", commands, context)) });

    const contenders = {
      "`box.run` in Node": async () => {
        const start = performance.now();
        await succeed(box.run({ command: "true" }));
        return [performance.now() - start];
      },
      "`Sandbox.run`": () => child.time("run", "true"),
      "`AsyncSandbox.run`": () => child.time("runAsync", "true"),
      "`subprocess.run` on bare bubblewrap": () => child.time("spawn", bare(workspace, "true")),
    };
    timeTable("`true` from Python", await inTurns(contenders, quick ? 10 : 100));
    await Promise.all([child.close(), box.close()]);

    const statements = ["import shellvet", "import subprocess"];
    const imports = Object.fromEntries(statements.map((statement) => [`\`${statement}\``, () => timeImport(statement)]));
    timeTable("Importing, in a new interpreter", await inTurns(imports, quick ? 5 : 40));
  });
}
