// Timing. Contenders take turns, so that a slow moment of the machine hits them all.

import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

import { crate } from "./peers.mjs";

/** The median and 99th percentile of `times`, which are in milliseconds. */
export function spread(times) {
  const sorted = Float64Array.from(times).sort();
  const at = (share) => sorted[Math.min(sorted.length - 1, Math.floor(sorted.length * share))];
  return { median: at(0.5), p99: at(0.99) };
}

/** Times each function of `contenders` `rounds` times, after `warmup` untimed rounds. */
export async function timeCalls(contenders, { rounds, warmup = 3, between }) {
  const times = Object.fromEntries(Object.keys(contenders).map((name) => [name, []]));
  for (let round = -warmup; round < rounds; round++) {
    for (const [name, call] of Object.entries(contenders)) {
      await between?.();
      const start = performance.now();
      const result = call(round + warmup);
      if (result instanceof Promise) await result;
      if (round >= 0) times[name].push(performance.now() - start);
    }
  }
  return Object.fromEntries(Object.entries(times).map(([name, list]) => [name, spread(list)]));
}

/**
 * Times whole processes with hyperfine, since Node takes longer to start one than some take to run.
 * Each contender is `{ argv, input?, status? }`: `input` is a file, and `status` the exit status that
 * it must have. Also gives each one's peak memory in MB.
 */
export function timeProcesses(contenders, { rounds, turns = 5, cwd, env }) {
  const quote = (word) => `'${word.replaceAll("'", "'\\''")}'`;
  const results = Object.fromEntries(Object.keys(contenders).map((name) => [name, []]));
  return inScratch((scratch) => {
    const file = join(scratch, "times.json");
    for (let turn = 0; turn < turns; turn++) {
      for (const [name, { argv, input, status = 0 }] of Object.entries(contenders)) {
        const options = ["-N", "-i", "--warmup=2", `--runs=${Math.ceil(rounds / turns)}`, "--export-json", file];
        const stdin = input ? ["--input", input] : [];
        execFileSync(crate("hyperfine@1.20.0", "hyperfine"), [...options, ...stdin, argv.map(quote).join(" ")], { cwd, env, stdio: "pipe" });
        const [result] = JSON.parse(readFileSync(file, "utf8")).results;
        if (result.exit_codes.some((code) => code !== status)) throw new Error(`${name} exited with ${result.exit_codes}`);
        results[name].push(result);
      }
    }
    const summarize = (runs) => ({
      ...spread(runs.flatMap((turn) => turn.times.map((seconds) => seconds * 1000))),
      megabytes: Math.max(...runs.flatMap((turn) => turn.memory_usage_byte)) / 2 ** 20,
    });
    return Object.fromEntries(Object.entries(results).map(([name, runs]) => [name, summarize(runs)]));
  });
}

/** Runs `use` with a new folder, and removes the folder afterwards. */
export function inScratch(use) {
  const folder = mkdtempSync(join(tmpdir(), "shellvet-bench-"));
  const remove = () => rmSync(folder, { recursive: true, force: true });
  let result;
  try {
    result = use(folder);
    return result instanceof Promise ? result.finally(remove) : result;
  } finally {
    if (!(result instanceof Promise)) remove();
  }
}
