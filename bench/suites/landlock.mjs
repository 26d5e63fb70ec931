// The Landlock back end beside landstrip and sandlock, each hiding the workspace's .env.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";

import { timeCalls } from "../lib/measure.mjs";
import { npmPackage } from "../lib/peers.mjs";
import { timeTable } from "../lib/report.mjs";
import { cli, finish, open, pause, succeed, withScratchHome } from "../lib/sandboxes.mjs";

// sandlock's package is a library, so one Python process runs each line that it is sent.
const SANDLOCK = `import os, sys
from sandlock import Sandbox
for line in sys.stdin:
    box = Sandbox(fs_readable=["/"], fs_writable=[os.getcwd(), os.environ["HOME"], "/tmp", "/dev/null"], fs_denied=[os.path.abspath(".env")])
    result = box.run(["bash", "-c", line], timeout=20)
    print("ok" if result.success else repr(result), flush=True)`;

/** A peer may hang. This is longer than sandlock's own timeout. */
const PATIENCE_MS = 25_000;

const JOBS = {
  "`touch f`": { setUp: "", command: "touch f", rounds: 60 },
  "git status, add and commit, with 20 files changed": {
    setUp: `git init -qb main; cp -r "$npm" tree; git add -A; git commit -qm first; git gc -q`,
    reset: "for file in $(git ls-files '*.js' | head -20); do echo // $RANDOM >> $file; done",
    command: "git status -s && git add -A && git commit -qm change",
    rounds: 15,
  },
  "`npm install` of a tarball": {
    setUp: `tar czf dep.tgz -C "$npm" --transform 's,^[.],package,' .; echo '{"dependencies":{"dep":"file:dep.tgz"}}' > package.json`,
    reset: "rm -rf node_modules",
    command: "npm install --offline --no-audit --no-fund --ignore-scripts",
    rounds: 3,
  },
  "`cargo build` of a small program": {
    setUp: "cargo init -q --name app --vcs none",
    reset: "rm -rf target",
    command: "cargo build -q --offline",
    rounds: 15,
  },
};

export default async function landlock({ quick }) {
  const landstrip = join(npmPackage(`@landstrip/landstrip-linux-${process.arch}`), "bin/landstrip");
  const npm = join(realpathSync(execFileSync("sh", ["-c", "command -v npm"], { encoding: "utf8" }).trim()), "../..");
  const pipEnvironment = { ...process.env };
  await withScratchHome(async (folder) => {
    delete process.env.CARGO_TARGET_DIR;
    const [PYTHONPATH, policy] = ["python", "policy.toml"].map((name) => join(folder, name));
    execFileSync("python3", ["-m", "pip", "install", "--quiet", "--target", PYTHONPATH, "sandlock"], { env: pipEnvironment });
    writeFileSync(policy, "[sandbox]\nbackend = 'landlock'\n");
    writeFileSync(join(process.env.HOME, ".gitconfig"), "[user]\nname = Bench\nemail = bench@example.com\n");

    for (const [title, { setUp, reset, command, rounds }] of Object.entries(JOBS)) {
      const cwd = mkdtempSync(join(folder, "app"));
      const shell = (script) => execFileSync("bash", ["--norc", "-euc", script], { cwd, env: { ...process.env, npm } });
      shell(`echo A=dummy > .env; echo .env > .gitignore; ${setUp}`);
      const allowWrite = [cwd, process.env.HOME, "/tmp", "/dev/null"];
      const underLandstrip = (name, filesystem) => {
        const file = join(folder, `${name}.json`);
        writeFileSync(file, JSON.stringify({ filesystem }));
        return () => finish([landstrip, "run", "--policy", file, "--", "bash", "-c", command], { cwd, timeout: PATIENCE_MS });
      };
      const box = await open(cwd, { sandbox: { backend: "landlock" } }, { onAsk: () => true });
      const python = spawn("python3", ["-c", SANDLOCK], { cwd, env: { ...process.env, PYTHONPATH }, stdio: ["pipe", "pipe", "inherit"] });
      const answers = createInterface(python.stdout);
      const calls = {
        outside: () => finish(["bash", "-c", command], { cwd }),
        "`box.run`": () => succeed(box.run({ command })),
        "`shellvet run`": () => finish(cli(cwd, command, "--yes", "--policy", policy)),
        landstrip: underLandstrip("hiding", { allowWrite, denyRead: [join(cwd, "**/.env")] }),
        "landstrip, hiding nothing": underLandstrip("open", { allowWrite }),
        "sandlock, from a running Python": async () => {
          python.stdin.write(`${command}\n`);
          const [answer] = await once(answers, "line", { signal: AbortSignal.timeout(PATIENCE_MS) }).catch(() => {
            python.kill("SIGKILL");
            return ["it doesn't end"];
          });
          if (answer !== "ok") throw new Error(`sandlock: ${answer}`);
        },
      };
      const between = reset ? () => shell(reset) : pause;
      for (const peer of Object.keys(calls).slice(3)) {
        await between();
        await calls[peer]().catch((error) => {
          console.log(`\n${peer} fails at ${title}: ${error.message.split("\n")[0].slice(-150)}`);
          delete calls[peer];
          rmSync(join(cwd, ".git/index.lock"), { force: true });
        });
      }
      timeTable(title, await timeCalls(calls, { rounds: quick ? 2 : rounds, warmup: 1, between }));
      python.kill();
      await box.close();
    }
  });
}
