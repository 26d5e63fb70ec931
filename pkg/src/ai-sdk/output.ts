// What a tool tells the model and the page.

import { setTimeout as sleep } from "node:timers/promises";

import type { Change, RunResult, Violation } from "../generated/types.js";
import type { RunEvent } from "../node/index.js";

/** Each update repeats the output so far, so both their size and their rate are bounded. */
const LIVE_UNITS = 8000;
const LIVE_INTERVAL_MS = 50;
/** The model is told of no more changed paths than this. */
const MAX_CHANGES = 50;

export interface ToolOutput {
  /** `running` in live updates, and for a background job. */
  status: RunResult["status"];
  exitCode?: number;
  stdout: string;
  /** For a refused call, the reason. */
  stderr: string;
  violations?: Violation[];
  /** Where the call fared differently than it would outside the sandbox. */
  notices?: string[];
  /** The id by which to undo the call, if it changed files. */
  checkpoint?: string;
  /** The first of its changes. `changeCounts` is there if it made more. */
  changes?: Change[];
  changeCounts?: RunResult["changeCounts"];
  /** Files that an undo can't bring back. */
  unkept?: string[];
  /** The id of a background job. */
  job?: string;
  /** `readFile`: where the rest of the file starts. */
  nextOffset?: number;
  /** The paths changed by applying a preview. */
  applied?: string[];
}

export function toOutput(result: RunResult): ToolOutput {
  const { status, exitCode, stdout, stderr, violations, job, file } = result;
  const output: ToolOutput = { status, exitCode, stdout, stderr };
  if (violations.length > 0) output.violations = violations;
  if (job) output.job = job;
  const { notices, checkpoint, changes = [], changeCounts, unkept } = result;
  if (notices) output.notices = notices;
  if (checkpoint) Object.assign(output, { checkpoint, changes: changes.slice(0, MAX_CHANGES) });
  if (changes.length > MAX_CHANGES) output.changeCounts = changeCounts;
  if (unkept) output.unkept = unkept;
  if (file?.tool === "readFile" && file.nextOffset) output.nextOffset = file.nextOffset;
  return output;
}

export function refused(reason: string): ToolOutput {
  return { status: "refused", exitCode: 126, stdout: "", stderr: reason };
}

/** Yields the output so far while `run` goes on, and then its result: the model sees the last. */
export async function* live(
  run: (onEvent: (event: RunEvent) => void) => Promise<RunResult>,
): AsyncGenerator<ToolOutput, void, void> {
  const sofar: ToolOutput = { status: "running", stdout: "", stderr: "" };
  let changed = false;
  const running = run((event) => {
    if (event.type === "violation") {
      sofar.violations = [...(sofar.violations ?? []), event.violation];
    } else if ("data" in event) {
      const tail = (sofar[event.type] + event.data).slice(-LIVE_UNITS);
      sofar[event.type] = tail.replace(/^[\udc00-\udfff]/, "");
    }
    changed = true;
  });
  let wake = (): void => {};
  let ended = false;
  const end = (): void => {
    ended = true;
    wake();
  };
  running.then(end, end);
  while (!ended) {
    await new Promise<void>((resolve) => {
      wake = resolve;
      void sleep(LIVE_INTERVAL_MS, undefined, { ref: false }).then(resolve);
    });
    if (changed && !ended) {
      changed = false;
      yield { ...sofar };
    }
  }
  yield toOutput(await running);
}
