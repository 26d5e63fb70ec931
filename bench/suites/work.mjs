// git, npm and cargo, inside the sandbox and outside it.

import { execFileSync } from "node:child_process";
import { mkdtempSync, realpathSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { timeCalls } from "../lib/measure.mjs";
import { table, timeTable } from "../lib/report.mjs";
import { cli, finish, open, succeed, withScratchHome } from "../lib/sandboxes.mjs";

const OPENS_AMONG_SIGNALS = `my ($signals, $failed) = (0, 0);
$SIG{CHLD} = sub { $signals++; 1 while waitpid(-1, 1) > 0 };
for my $n (1 .. 20000) { if ($n % 10 == 0) { fork or exit } open(my $file, ">", "file") or $failed++ }
print "20000 $signals $failed"`;

/** Without the history, `rm -rf` is denied. */
const UNRECORDED = { sandbox: { history: { enabled: false } }, overrides: { "delete/in-workspace": "off" } };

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
      const unrecorded = await open(cwd, UNRECORDED, { onAsk: () => true });
      const calls = {
        outside: () => finish(["bash", "-c", command], { cwd }),
        "`box.run`": () => succeed(box.run({ command })),
        "`box.run`, no history": () => succeed(unrecorded.run({ command })),
        "`shellvet run`": () => finish(cli(cwd, command, "--yes")),
      };
      timeTable(`${title}: ${detail} files`, await timeCalls(calls, { rounds: quick ? 2 : rounds, warmup: 1, between: () => shell(reset) }));
      await Promise.all([box.close(), unrecorded.close()]);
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
    await compare("`rm -rf` of a tree", {
      setUp: "for n in {1..200}; do mkdir -p spare/$n; for m in {1..100}; do echo $m > spare/$n/$m; done; done; find spare -type f | wc -l",
      reset: "rm -rf tree; cp -r spare tree",
      command: "rm -rf tree",
      rounds: 5,
    });
    await compare("`cargo build` of a small program", {
      setUp: `cargo init -q --name app --vcs none
        for n in {1..20}; do echo "mod m$n;" >> src/main.rs; echo "#![allow(unused)] #[derive(Debug, Clone, PartialEq, Hash)] pub struct S(Vec<String>);" > src/m$n.rs; done
        ls src | wc -l`,
      reset: "rm -rf target",
      command: "cargo build -q --offline",
      rounds: 15,
    });

    const box = await open(mkdtempSync(join(folder, "app")));
    await box.writeFile("opens.pl", OPENS_AMONG_SIGNALS);
    const { stdout } = await succeed(box.run({ command: "perl opens.pl" }));
    table("Opens that a signal interrupts, in Perl with a SIGCHLD handler", ["opens", "signals", "failed"], [stdout.trim().split(" ")]);
    await box.close();
  });
}
