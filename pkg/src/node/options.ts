import { ShellvetError } from "../errors.js";
import type { Call, Config, Context, Decision, Mode, RunResult } from "../generated/types.js";
import type { TerminalSize, Violation } from "../generated/types.js";
import type { Policy } from "../index.js";
import { requireObject } from "../json.js";

/**
 * True approves once. `"always"` also adds the decision's `alwaysAllow` rules to the session.
 * False rejects, which is remembered. Anything else leaves the call unapproved.
 */
export type Answer = boolean | "always" | undefined;

/** Its `signal` aborts when the question no longer matters, because the call has ended. */
export interface Question {
  signal: AbortSignal;
}

export interface Callbacks {
  /** Asks a person about a call. Without it, a call that asks needs an `approval`. */
  onAsk?: (
    decision: Decision,
    call: Call,
    question: Question & { context: Context },
  ) => Answer | Promise<Answer>;
  /**
   * Asks about a host that a running command wants, outside its grant but inside the policy. With
   * `request`, it asks about that method and path alone, which the host's rules don't list.
   */
  onHostAsk?: (
    target: { host: string; port: number; request?: string },
    call: Call,
    question: Question,
  ) => boolean | Promise<boolean>;
  /**
   * Asks about protected paths that a running command wants to change. They are given from the
   * workspace. The answer also holds for the others in their folder that have this `reason`.
   */
  onPathAsk?: (
    target: { paths: string[]; reason: string },
    call: Call,
    question: Question,
  ) => boolean | Promise<boolean>;
}

export interface OpenOptions extends Callbacks {
  /** The folder that the agent works in. By default, the current one. */
  workspace?: string;
  /** By default, the policy's mode. */
  mode?: Mode;
  /** Settings, or their TOML or JSON text. By default, the file that the command line would use. */
  policy?: Config | Policy | string;
  /** The path of a policy in TOML or JSON, instead of `policy`. */
  policyFile?: string;
}

export interface CallOptions {
  /** The folder to run in, from the workspace. */
  cwd?: string;
  /** The name of a shell, which keeps its folder, variables, functions and options between calls. */
  shell?: string;
}

/** These come from the host, never from the model. */
export interface RunOptions extends CallOptions, Callbacks {
  /** The `token` from `check`, once a person has approved. */
  approval?: string;
  /** Ends the command, and then rejects with the signal's reason. */
  signal?: AbortSignal;
  stdin?: string;
  /** In milliseconds, in place of the call's. The policy doesn't cap it, and 0 is no limit. */
  timeout?: number;
  /** Of the terminal of a call with `tty`. By default 120 columns and 30 rows. */
  size?: TerminalSize;
  /** More environment variables. */
  env?: Record<string, string>;
  /** Of `stdin`, streamed output, `writeFile`'s content and `readFile`'s output. */
  encoding?: "utf8" | "base64";
  /** Hears the output as it comes. Unlike `stream`, it can't slow the command down. */
  onEvent?: (event: RunEvent) => void;
}

export interface PreviewOptions extends RunOptions {
  /** Set it to false for a preview that nobody asked for: a call that asks then needs approval. */
  requested?: boolean;
}

export type RunEvent =
  | { type: "started"; decision: Decision }
  | { type: "stdout" | "stderr"; data: string }
  | { type: "inputOpen"; job: string }
  | { type: "violation"; violation: Violation };

export type StreamEvent = RunEvent | { type: "result"; result: RunResult };

/** A misspelt option must not be ignored: it may be the one that restricts. */
export function rejectUnknown(rest: object): void {
  requireObject(rest, "options");
  const [unknown] = Object.keys(rest);
  if (unknown !== undefined) {
    throw new ShellvetError("invalid", `options.${unknown}: unknown option`);
  }
}
