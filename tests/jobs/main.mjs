// Plays each job outside and in the sandbox, each in a scratch home, and compares every step.
import { execFileSync } from "node:child_process";
import { cpSync, existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";

import { table } from "../../bench/lib/report.mjs";
import { inside, outside } from "./players.mjs";
import { KNOWN, UNSEEN } from "./projects.mjs";
import { fetchSource } from "./sources.mjs";

/** They name the user's registries, which both sides must reach. */
const SETTINGS = [".npmrc", ".cargo/config.toml", ".config/pip/pip.conf", ".config/uv/uv.toml"];
const COLUMNS = ["calls", "prompts", "refusals", "failures", "unexplained", "false alarms"];
const MOST_FAILURES = 0.02;

function makeHome(home, source, ignored) {
  const workspace = join(home, "projects/app");
  cpSync(source, workspace, { recursive: true, verbatimSymlinks: true });
  for (const name of SETTINGS.filter((name) => existsSync(join(homedir(), name)))) {
    cpSync(join(homedir(), name), join(home, name));
  }
  writeFileSync(join(home, ".gitconfig"), "[user]\nname = Test\nemail = test@example.com\n");
  const env = { ...process.env, HOME: home };
  const git = (...args) => execFileSync("git", args, { cwd: workspace, env, stdio: "pipe" });
  git("init");
  writeFileSync(join(workspace, ".git/info/exclude"), ignored.replaceAll(" ", "\n"));
  git("add", "-A");
  git("commit", "-m", "Import");
  return workspace;
}

async function playAll(player, steps) {
  const results = [];
  try {
    for (const step of steps) results.push(await player.play(step));
  } finally {
    await player.close();
  }
  return results;
}

/** A failure is a step that ends otherwise than outside, or prints something else where it mustn't. */
function judge(step, wanted, got) {
  const failed = got.ok !== wanted.ok || (step.same === true && got.stdout !== wanted.stdout);
  const reports = got.violations.map((violation) => violation.message);
  const notes = [
    failed && "FAILED",
    !wanted.ok && "fails outside too",
    ...got.prompts.map((about) => `asked: ${about}`),
    ...reports,
    ...(got.notices ?? []),
  ].filter(Boolean);
  console.error(`  ${step.command}${notes.map((note) => `\n      ${note}`).join("")}`);
  for (const [place, { stdout, stderr }] of Object.entries({ outside: wanted, inside: got })) {
    if (failed || !wanted.ok) console.error(`--- ${place}\n${(stdout + stderr).slice(-1500)}`);
  }
  const isExplained = ["refused", "timedOut"].includes(got.status) || reports.length > 0;
  const counts = [1, got.prompts.length, got.refusal !== undefined, failed];
  return [...counts, failed && !isExplained, !failed && reports.length > 0].map(Number);
}

const sum = (rows) => COLUMNS.map((_, at) => rows.reduce((total, row) => total + row[at], 0));

async function playJob({ name, source, ignored, steps: written }, scratch) {
  console.error(name);
  const folder = mkdtempSync(join(scratch, "job-"));
  fetchSource(source, folder, join(folder, "source"));
  const steps = written.map((step) => (typeof step === "string" ? { command: step } : step));
  const results = [];
  for (const open of [outside, inside]) {
    const home = join(folder, open.name);
    const workspace = makeHome(home, join(folder, "source"), ignored);
    results.push(await playAll(await open(home, workspace), steps));
  }
  return sum(steps.map((step, at) => judge(step, results[0][at], results[1][at])));
}

// The toolchains stay where they are, and all else follows the scratch home.
process.env.RUSTUP_HOME ??= join(homedir(), ".rustup");
for (const name of Object.keys(process.env)) {
  if (/^(XDG_.*_HOME|CARGO_HOME|CARGO_TARGET_DIR|SHELLVET_POLICY)$/.test(name)) {
    delete process.env[name];
  }
}
// Not in /tmp, which the sandbox treats apart, nor below a project whose settings would count.
const scratch = mkdtempSync("/var/tmp/shellvet-jobs-");
const wanted = process.argv.slice(2);
const isWanted = ({ name }) => wanted.length === 0 || wanted.some((word) => name.includes(word));
try {
  for (const [title, jobs] of Object.entries({ Known: KNOWN, Unseen: UNSEEN })) {
    const rows = [];
    for (const job of jobs.filter(isWanted)) rows.push([job.name, await playJob(job, scratch)]);
    const total = sum(rows.map(([, counts]) => counts));
    const cells = [...rows, ["all", total]].map((row) => row.flat());
    if (rows.length > 0) table(`${title} projects`, ["project", ...COLUMNS], cells);
    const [calls, , , failures, unexplained] = total;
    if (failures > calls * MOST_FAILURES || unexplained > 0) process.exitCode = 1;
  }
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
