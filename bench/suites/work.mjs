// git, npm and cargo, inside the sandbox and outside it.

import { execFileSync } from "node:child_process";
import { mkdtempSync, realpathSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { timeCalls } from "../lib/measure.mjs";
import { timeTable } from "../lib/report.mjs";
import { cli, finish, open, succeed, withScratchHome } from "../lib/sandboxes.mjs";

export default async function work({ quick }) {
  // npm's own sources are a real tree of small files that every machine here has.
  const npm = join(realpathSync(execFileSync("sh", ["-c", "command -v npm"], { encoding: "utf8" }).trim()), "../..");
  await withScratchHome(async (folder) => {
    // The justfile sets it, and the build outside the sandbox would then never be a fresh one.
    delete process.env.CARGO_TARGET_DIR;
    const compare = async (title, { setUp, reset = "", command, rounds }) => {
      const cwd = mkdtempSync(join(folder, "app"));
      const shell = (script) => execFileSync("bash", ["-euc", script], { cwd, env: { ...process.env, npm }, encoding: "utf8" });
      const detail = shell(setUp).trim();
      const box = await open(cwd, undefined, { onAsk: () => true });
      const calls = {
        outside: () => finish(["bash", "-c", command], { cwd }),
        "`box.run`": () => succeed(box.run({ command })),
        "`shellvet run`": () => finish(cli(cwd, command, "--yes")),
      };
      timeTable(`${title}: ${detail} files`, await timeCalls(calls, { rounds: quick ? 2 : rounds, warmup: 1, between: () => shell(reset) }));
      await box.close();
    };
    writeFileSync(join(process.env.HOME, ".gitconfig"), "[user]\nname = Bench\nemail = bench@example.com\n");

    await compare("`git checkout` of a branch that adds a tree", {
      setUp: `git init -qb empty; git commit -qm empty --allow-empty; git checkout -qb full; cp -r "$npm" tree
        git add -A; git commit -qm full; git gc -q; git ls-files | wc -l`,
      reset: "git checkout -q empty",
      command: "git checkout -q full",
      rounds: 15,
    });
    await compare("git status, diff, add, commit and checkout, with 20 files changed", {
      setUp: `git init -qb main; cp -r "$npm" tree; git add -A; git commit -qm first; git gc -q; git ls-files | wc -l`,
      reset: "git checkout -qB topic main; for file in $(git ls-files '*.js' | head -20); do echo // $RANDOM >> $file; done",
      command: "git status -s && git diff && git add -A && git commit -qm change && git checkout -q main",
      rounds: 15,
    });
    await compare("`npm install` of a tarball", {
      setUp: `tar czf dep.tgz -C "$npm" --transform 's,^[.],package,' .; echo '{"dependencies":{"dep":"file:dep.tgz"}}' > package.json
        tar tf dep.tgz | grep -vc '/$'`,
      reset: "rm -rf node_modules",
      command: "npm install --offline --no-audit --no-fund --ignore-scripts",
      rounds: 7,
    });
    await compare("`cargo build` of a small program", {
      setUp: `cargo init -q --name app --vcs none
        for n in {1..20}; do echo "mod m$n;" >> src/main.rs; echo "#![allow(unused)] #[derive(Debug, Clone, PartialEq, Hash)] pub struct S(Vec<String>);" > src/m$n.rs; done
        ls src | wc -l`,
      reset: "rm -rf target",
      command: "cargo build -q --offline",
      rounds: 15,
    });
  });
}
