// The packed tarballs, installed outside the checkout.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { after, test } from "node:test";

import { build, createServer } from "vite";

import { launchBrowser, openPage, serve } from "./support/browser.mjs";
import { ROOT, scratch } from "./support/files.mjs";

const MAIN_JOB = `
  const box = await Sandbox.open({ workspace: process.argv[2], mode: "workspace" });
  const { stdout } = await box.run({ command: "echo sandboxed" });
  console.log(new Policy().check({ command: "sudo ls" }).verdict, stdout.trim());
  await box.close();`;

const TYPED = `
  import { checkPermission, Policy, type Decision } from "shellvet";
  import { createSandboxSession, createTools } from "shellvet/ai-sdk";
  import { Sandbox } from "shellvet/node";

  export async function main(): Promise<number> {
    const decision: Decision = new Policy({ mode: "auto" }).check({ command: "ls" });
    // @ts-expect-error: no such mode
    checkPermission("editFile", { path: "a" }, "wild");
    // @ts-expect-error: no such field
    new Policy().check({ comand: "ls" });
    const box = await Sandbox.open({ onAsk: async ({ summary }) => summary === decision.summary });
    for await (const event of box.stream({ command: "ls" })) if (event.type === "stdout") event.data.trim();
    createTools(box).runCommand.description?.trim();
    createSandboxSession(box).description.trim();
    return (await box.run({ command: "ls" })).exitCode;
  }`;

const AGENT = `
  import { ToolLoopAgent } from "ai";
  import { createTools, recordRejections } from "shellvet/ai-sdk";
  import type { ShellvetCard } from "shellvet/card";
  import { Sandbox } from "shellvet/node";

  const box = await Sandbox.open();
  export const agent = new ToolLoopAgent({
    model: "any",
    tools: createTools(box),
    prepareStep: ({ messages }) => recordRejections(box, messages),
  });
  export const card: ShellvetCard = document.createElement("shellvet-card");`;

const SESSION = `
  import type { Experimental_SandboxSession } from "ai";
  import { createSandboxSession } from "shellvet/ai-sdk";
  import { Sandbox } from "shellvet/node";

  export const session: Experimental_SandboxSession = createSandboxSession(await Sandbox.open());`;

const pageWith = (main, card) => `<!doctype html>
  <output></output><shellvet-card command="sudo ls"></shellvet-card>
  <script type="module">
    import { init, Policy } from "${main}";
    import "${card}";
    await init();
    document.querySelector("output").textContent = new Policy().check({ command: "ls" }).verdict;
  </script>`;

const app = scratch({
  "package.json": "{}",
  "main.mjs": `import { Policy } from "shellvet"; import { Sandbox } from "shellvet/node";${MAIN_JOB}`,
  "main.cjs": `const { Policy } = require("shellvet"); const { Sandbox } = require("shellvet/node");
    (async () => {${MAIN_JOB}})();`,
  "typed.mts": TYPED,
  "typed.cts": TYPED,
  "agent.mts": AGENT,
  "session.mts": SESSION,
  "index.html": pageWith("shellvet", "shellvet/card"),
  "plain.html": pageWith(
    "./node_modules/shellvet/dist/esm/browser.js",
    "./node_modules/shellvet/dist/esm/card/index.js",
  ),
});

function run(program, ...args) {
  const env = { ...process.env, SHELLVET_BINARY: "" };
  try {
    return execFileSync(program, args, { cwd: app, env, encoding: "utf8", stdio: "pipe" });
  } catch (error) {
    throw new Error(error.stdout + error.stderr, { cause: error });
  }
}

/** Puts one of the checkout's packages into the app, so that the test needs no registry. */
function lend(name, as = name) {
  const link = join(app, "node_modules", as);
  mkdirSync(dirname(link), { recursive: true });
  rmSync(link, { force: true });
  symlinkSync(join(ROOT, "node_modules", name), link);
}

run("npm", "pack", join(ROOT, "pkg"), join(ROOT, "pkg/platform"));
const tarballs = readdirSync(app).filter((name) => name.endsWith(".tgz"));
run("npm", "install", "--offline", "--ignore-scripts", "--no-audit", ...tarballs);

const browser = await launchBrowser();
after(() => browser.close());

async function assertPageWorks(t, url) {
  const page = await openPage(t, browser, url);
  await page.locator("output", { hasText: "ask" }).waitFor();
  await page.getByText("Denied").waitFor();
}

test("ESM, CommonJS and the command line", () => {
  for (const file of ["main.mjs", "main.cjs"]) {
    assert.equal(run(process.execPath, file, scratch()), "deny sandboxed\n");
  }
  const binary = join(app, "node_modules/.bin/shellvet");
  assert.equal(run(binary, "run", "--yes", "--workspace", scratch(), "echo hi"), "hi\n");
});

test("each package carries the notices of what it links in", () => {
  const notices = (name) =>
    readFileSync(join(app, "node_modules", name, "LICENSE-THIRD-PARTY"), "utf8");
  assert.match(notices("shellvet"), /^tree-sitter .*Max Brunsfeld/ms);
  assert.match(notices(`@shellvet/linux-${process.arch}`), /^glibc .*LESSER GENERAL.*^tokio /ms);
});

test("strict TypeScript, with either version of the AI SDK", () => {
  const tsc = join(ROOT, "node_modules/typescript/bin/tsc");
  const flags = [
    "--strict",
    "--noEmit",
    "--skipLibCheck",
    "--module",
    "node16",
    "--target",
    "es2022",
  ];
  const check = (...files) => assert.equal(run(process.execPath, tsc, ...flags, ...files), "");
  lend("zod");
  lend("ai");
  check("typed.mts", "typed.cts", "agent.mts");
  lend("ai-v7", "ai");
  check("agent.mts", "session.mts");
});

test("a plain page", async (t) => {
  await assertPageWorks(t, `${await serve(app)}/plain.html`);
});

test("Vite, built and in development", async (t) => {
  await build({ root: app, logLevel: "error" });
  await assertPageWorks(t, await serve(join(app, "dist")));
  const server = { host: "127.0.0.1", port: 0 };
  const development = await (await createServer({ root: app, logLevel: "error", server })).listen();
  t.after(() => development.close());
  await assertPageWorks(t, development.resolvedUrls.local[0]);
});

test("without the platform package, the error names it", () => {
  rmSync(join(app, "node_modules/@shellvet"), { recursive: true });
  const remedy = /install @shellvet\/linux-\w+, or set SHELLVET_BINARY/;
  assert.throws(() => run(process.execPath, "main.mjs", scratch()), remedy);
});

test("the repository's root, which a git URL installs, is the same package", () => {
  const text = (path) => readFileSync(join(ROOT, path), "utf8");
  const root = JSON.parse(text("package.json").replaceAll("./pkg/dist", "./dist"));
  const { name, version, exports, optionalDependencies } = JSON.parse(text("pkg/package.json"));
  assert.deepEqual([root.name, root.version, root.exports], [name, version, exports]);
  assert.deepEqual(Object.values(optionalDependencies), [version, version]);
  assert.equal(run(join(ROOT, "pkg/platform/shellvet"), "--version"), `shellvet ${version}\n`);
});
