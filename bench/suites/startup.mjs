// From import to the first decision, in a new Node process and in a new Chromium page.

import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";

import { launchBrowser, serve } from "../../pkg/test/support/browser.mjs";
import { agentRows, context } from "../lib/commands.mjs";
import { spread } from "../lib/measure.mjs";
import { npmPackage, repository } from "../lib/peers.mjs";
import { table, timeTable } from "../lib/report.mjs";

const SETTLE_MS = 400;
const dist = join(repository, "pkg/dist");
const call = { command: "git status --short && grep -rn TODO src | head -20" };

/** Runs `code` in a new process. Node's own start-up is not counted. */
function timeInNode(type, code, cwd = repository) {
  const timed = `const start = performance.now(); ${code};
    const time = performance.now() - start;
    console.log(JSON.stringify([time, process.resourceUsage().maxRSS / 1024]));`;
  return JSON.parse(execFileSync(process.execPath, [`--input-type=${type}`, "--eval", timed], { cwd }));
}

function inNode(rounds) {
  const json = JSON.stringify;
  const decide = `new Policy().check(${json(call)}, ${json(context)})`;
  // Each is imported by name, from its own folder.
  const contenders = [
    ["shellvet, ESM", "module", `const { Policy } = await import("shellvet"); ${decide}`],
    ["shellvet, CommonJS", "commonjs", `const { Policy } = require("shellvet"); ${decide}`],
    ["cc-safety-net", "module", `(await import("cc-safety-net/api")).checkCommand(${json({ ...call, cwd: repository })})`, npmPackage("cc-safety-net")],
  ];
  const turns = Array.from({ length: rounds }, () => contenders.map(([, ...run]) => timeInNode(...run)));
  const summarize = (runs) => ({ ...spread(runs.map(([time]) => time)), megabytes: Math.max(...runs.map(([, memory]) => memory)) });
  return Object.fromEntries(contenders.map(([name], index) => [name, summarize(turns.map((turn) => turn[index]))]));
}

/** Runs in the page. Its clock ticks in 100 µs steps, so each command is timed over many calls. */
async function timeInPage({ call, context, commands, downloaded }) {
  const REPEATS = 50;
  const script = downloaded ? URL.createObjectURL(await (await fetch("/esm/browser.js")).blob()) : "/esm/browser.js";
  const wasm = downloaded ? await (await fetch("/shellvet.wasm")).arrayBuffer() : undefined;
  const start = performance.now();
  const { init, Policy } = await import(script);
  await init(wasm);
  const policy = new Policy();
  policy.check(call, context);
  const first = performance.now() - start;
  const time = (command) => {
    const before = performance.now();
    for (let count = 0; count < REPEATS; count++) policy.check({ command }, context);
    return (performance.now() - before) / REPEATS;
  };
  commands.forEach(time);
  return { first, warm: commands.map(time) };
}

async function inChromium(rounds) {
  const url = await serve(dist);
  const browser = await launchBrowser();
  async function inNewPage({ commands = [], downloaded = false }) {
    // Each page has a context of its own, so nothing is cached. The address only gives it an origin.
    const page = await browser.newPage();
    await page.goto(`${url}/policy.schema.json`);
    // A new page keeps the processor busy for a moment, which is no part of the import.
    await page.waitForTimeout(SETTLE_MS);
    return page.evaluate(timeInPage, { call, context, commands, downloaded }).finally(() => page.close());
  }
  try {
    const [atHand, fetched] = [[], []];
    while (atHand.length < rounds) {
      atHand.push((await inNewPage({ downloaded: true })).first);
      fetched.push((await inNewPage({})).first);
    }
    const { warm } = await inNewPage({ commands: agentRows().map((row) => row.command) });
    timeTable(`Import to first decision, in Chromium ${browser.version()}`, {
      "once downloaded": spread(atHand),
      "with an uncached download from loopback": spread(fetched),
    });
    timeTable("A decision in Chromium, over the agent-style commands", { shellvet: spread(warm) });
  } finally {
    await browser.close();
  }
}

export default async function startup({ quick }) {
  timeTable("Import to first decision, in Node", inNode(quick ? 5 : 40));
  await inChromium(quick ? 3 : 15);
  const kilobytes = (bytes) => `${Math.round(bytes.length / 1000)} KB`;
  const sizes = ["shellvet.wasm", "esm/browser.js", "esm/card/index.js"].map((file) => {
    const bytes = readFileSync(join(dist, file));
    return [file, kilobytes(bytes), kilobytes(gzipSync(bytes))];
  });
  table("What a browser downloads", ["", "size", "gzipped"], sizes);
}
