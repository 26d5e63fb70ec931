// A call in a shell, a named session, and a keystroke.

import { execFileSync } from "node:child_process";
import { join } from "node:path";

import { spread, timeCalls, timeProcesses } from "../lib/measure.mjs";
import { npmPackage, shellvet } from "../lib/peers.mjs";
import { timeTable } from "../lib/report.mjs";
import { bare, cli, fill, finish, open, pause, succeed, withScratchHome } from "../lib/sandboxes.mjs";

const COMMAND = "touch f";

/** Node has no pseudo-terminals. This prints the milliseconds until each key comes back. */
const TYPIST = `
import os, pty, sys, time
child, terminal = pty.fork()
if not child: os.execvp(sys.argv[1], sys.argv[1:])
while b"ready" not in os.read(terminal, 99): pass
for _ in range(300):
    time.sleep(0.003); start = time.perf_counter()
    os.write(terminal, b"x"); os.read(terminal, 99)
    print((time.perf_counter() - start) * 1000)
os.kill(child, 15)`;

export default async function shells({ quick }) {
  const landstrip = join(npmPackage(`@landstrip/landstrip-linux-${process.arch}`), "bin/landstrip");
  await withScratchHome(async (folder) => {
    const cwd = fill(join(folder, "app"), 20, (index) => [`src/${index}.js`]);
    const rounds = quick ? 30 : 150;
    const box = await open(cwd);
    const calls = {
      "`box.run`": () => succeed(box.run({ command: COMMAND })),
      "`box.run` in a shell": () => succeed(box.run({ command: COMMAND }, { shell: "main" })),
    };
    timeTable(`\`${COMMAND}\` from Node, with 50 ms between calls`, await timeCalls(calls, { rounds, between: pause }));
    await box.close();

    const policy = join(fill(folder, 1, () => ["landstrip.json", JSON.stringify({ filesystem: { allowWrite: [cwd] } })]), "landstrip.json");
    const processes = {
      "bare bubblewrap": { argv: bare(cwd, COMMAND) },
      "`shellvet run --session`": { argv: cli(cwd, COMMAND, "--session", "bench") },
      landstrip: { argv: [landstrip, "run", "--policy", policy, "--", "bash", "-c", COMMAND] },
    };
    try {
      timeTable(`A process that runs \`${COMMAND}\`, back to back`, timeProcesses(processes, { rounds, cwd }));
      const paused = Object.entries(processes).map(([name, { argv }]) => [name, () => finish(argv, { cwd })]);
      timeTable("The same from Node, with 50 ms between calls", await timeCalls(Object.fromEntries(paused), { rounds, between: pause }));
    } finally {
      execFileSync(shellvet, ["stop", "--all"]);
    }

    const echo = "stty raw -echo; echo ready; cat";
    const typed = (argv) => spread(execFileSync("python3", ["-c", TYPIST, ...argv], { encoding: "utf8" }).trim().split("\n"));
    timeTable("A keystroke's echo", { "a bare pseudo-terminal": typed(["bash", "-c", echo]), "`shellvet run`": typed(cli(cwd, echo)) });
  });
}
