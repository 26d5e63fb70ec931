// Runs the manual's command lines, settings and protocol messages, in a scratch home.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { test } from "node:test";

import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Policy } from "shellvet";

import { BINARY, ROOT, scratch } from "./support/files.mjs";
import { EXAMPLES, examples } from "./support/manual.mjs";

const bin = scratch();
symlinkSync(BINARY, join(bin, "shellvet"));
symlinkSync("/usr/bin/python3", join(bin, "python"));
const PATH = `${bin}:${process.env.PATH}`;

/** A reader's project and home, with the files that the examples name. */
function reader(code) {
  const cwd = scratch({
    "package.json": JSON.stringify({ scripts: { test: "echo passed" } }),
    "fix.py": "open('fixed', 'w').write('yes')",
    "calls.jsonl": '{"command": "ls"}\n',
    // The tasks themselves are what CI runs, or the tests of the demo and of the packages.
    x: '#!/bin/sh\nexec just --justfile "$CHECKOUT/justfile" --dry-run "$@"',
  });
  chmodSync(join(cwd, "x"), 0o755);
  mkdirSync(join(cwd, "target/release"), { recursive: true });
  symlinkSync(BINARY, join(cwd, "target/release/shellvet"));
  if (code.includes("path/to/target/npm")) {
    const packed = join(cwd, "path/to/target/npm");
    mkdirSync(packed, { recursive: true });
    const packages = ["pkg", "pkg/platform"].map((folder) => join(ROOT, folder));
    execFileSync("npm", ["pack", "--silent", ...packages], { cwd: packed });
  }
  const settings = JSON.stringify({ permissions: { deny: ["Bash(git push:*)"] } });
  const HOME = scratch({ ".claude/settings.json": settings });
  return { cwd, env: { PATH, HOME, CHECKOUT: ROOT, npm_config_offline: "true" } };
}

/** Types `line` at a terminal, and approves any preview. Gives what it printed. */
async function type(line, options) {
  const args = ["--quiet", "--return", "--echo=never", "--command", line, "/dev/null"];
  const terminal = spawn("script", args, options);
  if (!line.includes("--preview")) terminal.stdin.end();
  let screen = "";
  terminal.stdout.setEncoding("utf8").on("data", (text) => {
    screen += text;
    if (screen.endsWith("[y/N] ") && terminal.stdin.writable) terminal.stdin.write("y\n");
  });
  const [status] = await once(terminal, "close");
  const printed = screen.replaceAll("\r\n", "\n");
  const verdicts = line.startsWith("shellvet check") ? [3, 4] : [];
  assert.ok([0, ...verdicts].includes(status), `${line}\nended with ${status}:\n${printed}`);
  return printed;
}

const RUNNERS = {
  async sh(code) {
    const options = reader(code);
    for (const line of code.trimEnd().split(/(?<!\\)\n/)) await type(line, options);
  },

  async console(code) {
    const options = reader(code);
    for (const [, line, shown] of code.matchAll(/^\$ (.*)\n((?:[^$].*\n)*)/gm)) {
      const printed = await type(line, options);
      if (shown) assert.equal(printed, shown);
    }
  },

  synopsis(code) {
    for (const line of code.trimEnd().split("\n")) {
      const help = execFileSync(BINARY, [line.split(" ")[1], "--help"], { encoding: "utf8" });
      for (const flag of line.match(/(?<=\[)-[\w-]+/g)) assert.match(help, RegExp(` ${flag}\\b`));
    }
  },

  /** `...` stands for any text. */
  async transcript(code, t) {
    const server = spawn(BINARY, ["serve"], { stdio: ["pipe", "pipe", "inherit"] });
    t.after(() => server.kill());
    const replies = createInterface(server.stdout)[Symbol.asyncIterator]();
    for (const [, arrow, json] of code.replaceAll("/app", scratch()).matchAll(/^(.) (.*)/gm)) {
      const pattern = json.replaceAll(/[{}[\]\\]/g, "\\$&").replaceAll("...", ".*");
      if (arrow === "→") server.stdin.write(`${json}\n`);
      else assert.match((await replies.next()).value, RegExp(`^${pattern}$`));
    }
  },

  /** A policy, or an MCP client's settings. */
  async json(code, t) {
    const { mcpServers } = JSON.parse(code.replaceAll("/path/to/project", scratch()));
    if (!mcpServers) return void new Policy(code);
    const client = new Client({ name: "reader", version: "1" });
    await client.connect(new StdioClientTransport({ ...mcpServers.shellvet, env: { PATH } }));
    t.after(() => client.close());
    const result = await client.callTool({ name: "runCommand", arguments: { command: "echo hi" } });
    assert.equal(result.structuredContent.stdout, "hi\n");
  },

  /** A call and its context, each after a comment. */
  jsonc(code) {
    const [, call, context] = code.split(/^\/\/.*\n/m).map((json) => json && JSON.parse(json));
    assert.equal(new Policy().check(call, context).commands[0].argv.join(" "), call.command);
  },

  toml(code) {
    const policy = join(scratch({ "policy.toml": code }), "policy.toml");
    execFileSync(BINARY, ["rules", "test", "--policy", policy]);
  },
};

for (const [kind, run] of Object.entries(RUNNERS)) {
  for (const { place, code } of examples(kind)) test(`${place}, ${kind}`, (t) => run(code, t));
}

test("no example is of a kind that nothing runs", () => {
  // docs.test.mjs runs js and html, and pytest runs python.
  // A container needs an engine and a base image, which CI lacks.
  // Text is a sample, with ids and times that differ in each run.
  const known = [...Object.keys(RUNNERS), "js", "html", "python", "container", "text"];
  const unknown = EXAMPLES.filter(({ kind }) => !known.includes(kind));
  assert.deepEqual(unknown, []);
  assert.ok(examples("sh").length > 0);
});
