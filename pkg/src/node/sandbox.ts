import { resolve } from "node:path";

import { ShellvetError } from "../errors.js";
import type * as Wire from "../generated/types.js";
import type { Call, Config, Context, Mode, RuleConfig, RunResult } from "../generated/types.js";
import { Policy } from "../index.js";
import { requireObject, requirePlainData } from "../json.js";
import { findBinary, PLATFORM_PACKAGE } from "./binary.js";
import { execute, sendable, stream } from "./execution.js";
import { withPlace } from "./explain.js";
import type { Callbacks, CallOptions, OpenOptions, PreviewOptions } from "./options.js";
import { rejectUnknown, type RunOptions, type StreamEvent } from "./options.js";
import { Session } from "./session.js";
import { convertSpans } from "./spans.js";

function toConfig(policy: OpenOptions["policy"]): Config | undefined {
  if (policy === undefined) return undefined;
  if (typeof policy === "string") return new Policy(policy).toJSON();
  requireObject(policy, "policy");
  if ("toJSON" in policy) return policy.toJSON();
  requirePlainData(policy, "policy");
  return structuredClone(policy);
}

/** A workspace under a policy, served by a runner process of its own. */
export class Sandbox {
  readonly #session: Session;
  readonly #callbacks: Callbacks;

  private constructor(session: Session, callbacks: Callbacks) {
    this.#session = session;
    this.#callbacks = callbacks;
  }

  /** @throws {ShellvetError} if the policy is malformed, or the sandbox can't be built here. */
  static async open(options: OpenOptions = {}): Promise<Sandbox> {
    requireObject(options, "options");
    const { onAsk, onHostAsk, onPathAsk, ...settings } = options;
    const { workspace = ".", mode, policy, policyFile, ...unknown } = settings;
    rejectUnknown(unknown);
    // An unset variable must not turn into the current folder.
    if (typeof workspace !== "string" || workspace === "") {
      throw new ShellvetError("invalid", "options.workspace: expected the path of a folder");
    }
    if (process.platform !== "linux") {
      const message = `Sandbox needs Linux, and this is ${process.platform}. Policy works anywhere`;
      throw new ShellvetError("unsupportedPlatform", message);
    }
    const binary = findBinary();
    if (!binary) {
      const remedy = `install ${PLATFORM_PACKAGE}, or set SHELLVET_BINARY to the binary's path`;
      throw new ShellvetError("runnerMissing", `the shellvet runner is missing: ${remedy}`);
    }
    const config = toConfig(policy);
    const session = new Session(binary, {
      workspace: resolve(workspace),
      mode,
      policy: config,
      policyFile: policyFile && resolve(policyFile),
    });
    await session.connect().catch(withPlace(() => new Policy(config)));
    return new Sandbox(session, { onAsk, onHostAsk, onPathAsk });
  }

  /** With `policy`, all that an approval card needs to decide as the runner does. */
  get context(): Context {
    return this.#session.context;
  }

  /** The back end in use, whether it has previews, and how else it differs. */
  get capabilities(): Wire.Capabilities {
    return this.#session.capabilities;
  }

  /** The settings in force, with the workspace's own and any added rules. */
  get policy(): Config {
    return this.#session.policy;
  }

  /** Whether it was opened with `onAsk`. */
  get asksByCallback(): boolean {
    return this.#callbacks.onAsk !== undefined;
  }

  /** Decides a call without running it. On an ask, keep the `token` for `run`'s `approval`. */
  async check(call: Call, { cwd, shell, ...unknown }: CallOptions = {}): Promise<Wire.Checked> {
    rejectUnknown(unknown);
    const { checked } = await this.#session
      .request("check", { call: sendable(call), cwd, shell })
      .catch(withPlace(() => new Policy().check(call)));
    convertSpans(checked.decision, call);
    return checked;
  }

  /** Decides a call and runs it. One that is refused or fails is a result, not an error. */
  run(call: Call, options: RunOptions = {}): Promise<RunResult> {
    return execute(this.#session, "run", call, { ...this.#callbacks, ...options });
  }

  /** As `run`, ending with the result. A slow reader pauses the command; leaving early ends it. */
  stream(call: Call, options: Omit<RunOptions, "onEvent"> = {}): AsyncGenerator<StreamEvent, void> {
    return stream(this.#session, call, { ...this.#callbacks, ...options });
  }

  /** The text is in `stdout`. If there is more, `file.nextOffset` says where. */
  readFile(
    path: string,
    { offset, length, ...options }: RunOptions & Pick<Call, "offset" | "length"> = {},
  ): Promise<RunResult> {
    return this.run({ tool: "readFile", path, offset, length }, options);
  }

  writeFile(path: string, content: string, options?: RunOptions): Promise<RunResult> {
    return this.run({ tool: "writeFile", path, content }, options);
  }

  /** `search` must occur exactly once, unless `replaceAll` is set. */
  editFile(
    path: string,
    search: string,
    replace: string,
    { replaceAll, ...options }: RunOptions & Pick<Call, "replaceAll"> = {},
  ): Promise<RunResult> {
    return this.run({ tool: "editFile", path, search, replace, replaceAll }, options);
  }

  listDirectory(path = ".", options?: RunOptions): Promise<RunResult> {
    return this.run({ tool: "listDirectory", path }, options);
  }

  /** Runs a call on a throwaway view of the workspace, with no network, and lists its changes. */
  preview(call: Call, options: PreviewOptions = {}): Promise<RunResult> {
    const { onAsk } = this.#callbacks;
    return execute(this.#session, "preview", call, { requested: true, onAsk, ...options });
  }

  /** Makes exactly the changes of a preview. Set `approved` if a person has agreed to them. */
  async apply(preview: string, options: { approved?: boolean } = {}): Promise<Wire.Changed> {
    return (await this.#session.request("apply", { ...options, preview })).changed;
  }

  async discard(preview: string): Promise<void> {
    await this.#session.request("discard", { preview });
  }

  /** The calls that changed files in this workspace, newest first. `all` adds the undone ones. */
  async history(options: { all?: boolean } = {}): Promise<Wire.Checkpoint[]> {
    return (await this.#session.request("history", options)).checkpoints;
  }

  /** What a checkpoint changed, with diffs. By default, the latest. */
  async diff(checkpoint?: string): Promise<Wire.Diff> {
    return (await this.#session.request("diff", { checkpoint })).diff;
  }

  /** Takes back a checkpoint and, unless `only` is set, all after it. By default, the latest. */
  async undo(options: Wire.UndoParams = {}): Promise<Wire.Changed> {
    return (await this.#session.request("undo", options)).changed;
  }

  /** Takes back the latest undo. */
  async redo(options: Wire.RedoParams = {}): Promise<Wire.Changed> {
    return (await this.#session.request("redo", options)).changed;
  }

  /** Makes a named shell start afresh. Its jobs go on. */
  async resetShell(shell: string): Promise<void> {
    await this.#session.request("resetShell", { shell });
  }

  /** Records that a person rejected a call, which voids its tokens and stops it being asked. */
  async reject(call: Call, options: CallOptions & { reason?: string } = {}): Promise<void> {
    await this.#session.request("reject", { ...options, call: sendable(call) });
  }

  /** Lets a rejected call, or all of them, be asked about again. */
  async clearRejections(call?: Call): Promise<void> {
    await this.#session.request("clearRejections", { call });
  }

  /** Applies to every call that hasn't started, those awaiting approval too. */
  setMode(mode: Mode): Promise<void> {
    return this.#session.setMode(mode);
  }

  /** Adds rules for the rest of the session, such as a decision's `alwaysAllow`. */
  async addRules(rules: RuleConfig[]): Promise<void> {
    requirePlainData(rules, "rules");
    await this.#session.addRules(structuredClone(rules));
  }

  /** The rules that `addRules` and Always allow have added. */
  get addedRules(): RuleConfig[] {
    return this.#session.addedRules;
  }

  /** Takes back some of `addedRules`. */
  async removeRules(rules: RuleConfig[]): Promise<void> {
    requirePlainData(rules, "rules");
    await this.#session.removeRules(structuredClone(rules));
  }

  /** Names the person who answers from now on, for the audit log. */
  setApprover(name: string | undefined): Promise<void> {
    return this.#session.setApprover(name);
  }

  /** The calls started with `runInBackground`. */
  async jobs(): Promise<Wire.Job[]> {
    return (await this.#session.request("jobs", {})).jobs;
  }

  /**
   * What a job has printed since the last time. It waits up to `wait` milliseconds for some, and
   * then until nothing has come for `quiet` milliseconds.
   */
  async jobOutput(
    job: string,
    options: { wait?: number; quiet?: number } = {},
  ): Promise<Wire.JobOutput> {
    return (await this.#session.request("jobOutput", { ...options, job })).output;
  }

  /** Types into a job. It is a call, so it may ask or be refused. `endInput` is Ctrl-D. */
  jobInput(
    job: string,
    input: string,
    { endInput, ...options }: RunOptions & Pick<Call, "endInput"> = {},
  ): Promise<RunResult> {
    return this.run({ tool: "jobInput", job, input, endInput }, options);
  }

  async resizeJob(job: string, size: Wire.TerminalSize): Promise<void> {
    await this.#session.request("resizeJob", { job, size });
  }

  async stopJob(job: string): Promise<Wire.JobOutput> {
    return (await this.#session.request("stopJob", { job })).output;
  }

  /** The latest records of this session's audit trail, oldest first. */
  async audit(options: { limit?: number } = {}): Promise<Wire.AuditRecord[]> {
    return (await this.#session.request("audit", options)).records;
  }

  /** The latest calls in this workspace, of every session, newest first. */
  async log(options: { limit?: number } = {}): Promise<Wire.AuditEntry[]> {
    return (await this.#session.request("log", options)).entries;
  }

  /** Ends every command and job, and then the runner. */
  close(): Promise<void> {
    return this.#session.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
