// What a checkpoint costs, beside a shadow git repository and nono's rollback.
// nono takes a quarter of an hour to install, so --quick leaves it out.

import { execFileSync } from "node:child_process";
import { appendFileSync } from "node:fs";
import { join } from "node:path";

import { timeCalls } from "../lib/measure.mjs";
import { crate } from "../lib/peers.mjs";
import { timeTable } from "../lib/report.mjs";
import { fill, finish, open, pause, succeed, withScratchHome } from "../lib/sandboxes.mjs";

const EDIT = "echo line >> 0/0";

export default async function history({ quick }) {
  const nono = !quick && crate("nono-cli", "nono", { locked: false });
  await withScratchHome(async (folder) => {
    for (const count of [100, 100_000]) {
      const cwd = fill(join(folder, `app-${count}`), count, (index) => [`${Math.floor(index / 20)}/${index}`, `${index}\n`]);
      const [box, unrecorded] = [await open(cwd), await open(cwd, { sandbox: { history: { enabled: false } } })];
      const own = {
        "`box.run`, no history": () => succeed(unrecorded.run({ command: EDIT })),
        "`box.run`": () => succeed(box.run({ command: EDIT })),
      };
      const times = await timeCalls(own, { rounds: 60, between: pause });
      Object.assign(times, await timeCalls({ "`box.undo`": () => box.undo() }, { rounds: 15, between: () => box.run({ command: EDIT }) }));
      await Promise.all([box.close(), unrecorded.close()]);

      const env = { ...process.env, GIT_DIR: join(folder, `shadow-${count}`), GIT_WORK_TREE: cwd };
      execFileSync("git", ["init", "-q"], { cwd, env });
      const shadow = () => finish(["sh", "-c", "git add -A && git write-tree"], { cwd, env });
      const between = () => appendFileSync(join(cwd, "0/0"), "line\n");
      Object.assign(times, await timeCalls({ "shadow git, the checkpoint alone": shadow }, { rounds: 10, warmup: 2, between }));
      if (nono) {
        const argv = [nono, "run", "--allow", ".", "--rollback", "--rollback-all", "--no-rollback-prompt", "--", "bash", "-c", EDIT];
        Object.assign(times, await timeCalls({ "`nono run --rollback`": () => finish(argv, { cwd }) }, { rounds: 3, warmup: 1 }));
      }
      timeTable(`A one-file edit among ${count} files`, times);
    }
  });
}
