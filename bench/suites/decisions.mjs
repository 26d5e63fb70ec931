// The time of one decision, through each interface.

import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

import { Policy } from "shellvet";

import { agentRows, context, freshRows, largeCommand, largeForms } from "../lib/commands.mjs";
import { inScratch, spread, timeCalls, timeProcesses } from "../lib/measure.mjs";
import { npmPackage, repository, shellvet } from "../lib/peers.mjs";
import { duration, table, timeTable } from "../lib/report.mjs";

const load = (name, file) => import(pathToFileURL(join(npmPackage(name), file)));

async function geminiEngine() {
  const gemini = await load("@google/gemini-cli-core", "dist/index.js");
  await gemini.initializeShellParsers();
  gemini.debugLogger.debug = gemini.debugLogger.log = () => {};
  const engine = new gemini.PolicyEngine(await gemini.createPolicyEngineConfig({}, gemini.ApprovalMode.DEFAULT));
  return (command) => engine.check({ name: "run_shell_command", args: { command } }, undefined);
}

export function native(commands) {
  const args = ["bench", "--quiet", "--locked", "-p", "shellvet-policy", "--bench", "decide"];
  return spread(JSON.parse(execFileSync("cargo", args, { cwd: repository, input: JSON.stringify(commands), stdio: ["pipe", "pipe", 2] })));
}

/** Each contender decides every command in turn, so that it runs as warm as it does in a server. */
async function inNode(contenders, commands, passes) {
  const results = {};
  for (const [name, decide] of Object.entries(contenders)) {
    const next = (round) => decide(commands[round % commands.length]);
    Object.assign(results, await timeCalls({ [name]: next }, { rounds: commands.length * passes, warmup: commands.length * passes }));
  }
  return results;
}

function manyRules(count, form) {
  const condition = (n) => (form === "regex" ? { content: `tool${n}\\s+(deploy|destroy)` } : { command: `tool${n} deploy|destroy` });
  return new Policy({ rules: Array.from({ length: count }, (_, n) => ({ behavior: n % 2 ? "deny" : "allow", ...condition(n) })) });
}

async function growth(policy, rounds) {
  const inputs = {
    "a heredoc of 100 KB, 1 MB": (size) => `cat > notes.md <<'EOF'\n${"some line of text\n".repeat(size * 5500)}EOF`,
    "one command of 500, 5,000 words": (size) => `cat${" a".repeat(size * 499)}`,
    "5, 50 commands": (size) => Array(size * 5).fill("grep -n x src/a.rs").join(" && "),
  };
  const rows = [];
  for (const [name, make] of Object.entries(inputs)) {
    const [usual, tenfold] = [1, 10].map((size) => ({ command: make(size) }));
    const times = await timeCalls({ usual: () => policy.check(usual, context), tenfold: () => policy.check(tenfold, context) }, { rounds });
    rows.push([name, duration(times.usual.median), duration(times.tenfold.median)]);
  }
  table("Large commands, in Node", ["", "median", "at ten times the size"], rows);
}

/** Runs in a new process, whose peak memory is then that of one form. Its wasm is warmed first. */
async function timeInProcess({ files, warmUp, context, rounds }) {
  const { readFileSync } = await import("node:fs");
  const policy = new (await import("shellvet")).Policy();
  const calls = files.map((file) => JSON.parse(readFileSync(file, "utf8")));
  for (const command of warmUp) policy.check({ command }, context);
  const before = process.memoryUsage().rss;
  const time = (call) => {
    const start = performance.now();
    policy.check(call, context);
    return performance.now() - start;
  };
  const times = calls.map((call) => Array.from({ length: rounds }, () => time(call)));
  console.log(JSON.stringify({ times, megabytes: (process.resourceUsage().maxRSS * 1024 - before) / 2 ** 20 }));
}

function measureForm(form, warmUp, rounds) {
  return inScratch((folder) => {
    const files = [104_000, 1_040_000].map((bytes) => {
      const file = join(folder, `${bytes}.json`);
      writeFileSync(file, `${JSON.stringify({ command: largeCommand(form, bytes) })}\n`);
      return file;
    });
    const script = `await (${timeInProcess})(${JSON.stringify({ files, warmUp, context, rounds })})`;
    const { times, megabytes } = JSON.parse(execFileSync(process.execPath, ["--input-type=module"], { input: script, cwd: repository }));
    const argv = [shellvet, "check", "--mode", "auto", "--batch"];
    const options = { rounds: 1, turns: 1, cwd: folder, env: { PATH: process.env.PATH, HOME: folder } };
    const { binary } = timeProcesses({ binary: { argv, input: files[1] } }, options);
    return { form, small: spread(times[0]).median, large: spread(times[1]).median, megabytes, binary };
  });
}

const LARGE_KINDS = {
  nesting: "deep nesting",
  explosion: "brace and variable explosions",
  repeats: "padding that repeats",
  heredoc: "heredocs",
  distinct: "padding that never repeats",
};

function largeCommands(commands, quick) {
  const forms = largeForms().filter((form, _, all) => !quick || form === all.find(({ kind }) => kind === form.kind));
  const results = forms.map((form) => measureForm(form, commands, quick ? 3 : 5));
  const row = ([kind, name]) => {
    const all = results.filter(({ form }) => form.kind === kind);
    const most = (value) => Math.max(...all.map(value));
    const { form } = all.find(({ large }) => large === most((result) => result.large));
    return [
      `${name} (${all.length} forms)`,
      duration(spread(all.map(({ large }) => large)).median),
      ...[most(({ small }) => small), most(({ large }) => large)].map(duration),
      `${most(({ megabytes }) => megabytes).toFixed(0)} MB`,
      duration(most(({ binary }) => binary.median)),
      `${most(({ binary }) => binary.megabytes).toFixed(0)} MB`,
      JSON.stringify((form.before ?? "").slice(0, 20) + form.repeat.slice(0, 20)).replaceAll("|", "\\|"),
    ];
  };
  const header = ["", "Node, 1 MB: median", "worst at 100 KB", "worst at 1 MB", "most memory added", "process, 1 MB: worst", "peak memory", "slowest in Node"];
  table("Oversized commands, each decided in a new process", header, Object.entries(LARGE_KINDS).map(row));
}

function commandLine(commands, rounds) {
  inScratch((folder) => {
    const options = { rounds, cwd: folder, env: { PATH: process.env.PATH, HOME: folder } };
    const check = [shellvet, "check", "--mode", "auto"];
    const oneShot = {
      "`true`": { argv: ["true"] },
      "`shellvet check 'ls -la'`": { argv: [...check, "ls -la"] },
      "`shellvet check` of a git, grep and sed pipeline": { argv: [...check, "git log --oneline | grep -v fix | sed -n 1,5p"] },
    };
    timeTable("One decision as a process", timeProcesses(oneShot, options));

    const batch = (times) => {
      const input = join(folder, `calls-${times}.jsonl`);
      writeFileSync(input, commands.map((command) => `${JSON.stringify({ command })}\n`).join("").repeat(times));
      return [`${(commands.length * times).toLocaleString("en")} calls`, { argv: [...check, "--batch"], input }];
    };
    timeTable("`shellvet check --batch`", timeProcesses(Object.fromEntries([10, 100].map(batch)), { ...options, rounds: 5 }));
  });
}

export default async function decisions({ quick }) {
  const commands = agentRows().map((row) => row.command);
  const policy = new Policy();
  const by = (policy) => (command) => policy.check({ command }, context);
  const { checkCommand } = await load("cc-safety-net", "dist/api.js");
  const peers = { "Gemini CLI's `PolicyEngine.check`": await geminiEngine(), "cc-safety-net's `checkCommand`": (command) => checkCommand({ command, cwd: repository }) };
  const sets = { "agent-style": commands, fresh: freshRows().map((row) => row.command) };
  for (const [name, set] of Object.entries(sets)) {
    timeTable(`A decision, over ${set.length} ${name} commands`, {
      ...(await inNode({ "shellvet in Node": by(policy) }, set, 5)),
      "shellvet in Rust": native(set),
      ...(await inNode(peers, set, 1)),
    });
  }
  const policies = ["structured", "regex"].flatMap((form) => [100, 1000].map((count) => [`${count} ${form} rules`, by(manyRules(count, form))]));
  timeTable("The agent-style commands with more rules, in Node", await inNode(Object.fromEntries(policies), commands, 1));
  await growth(policy, quick ? 3 : 15);
  largeCommands(commands, quick);
  commandLine(commands, quick ? 100 : 1000);
}
