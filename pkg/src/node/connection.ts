// One `shellvet serve` process, and the JSON lines to and from it.

import { spawn, type ChildProcessWithoutNullStreams } from "node:child_process";
import type { Socket } from "node:net";

import { ShellvetError } from "../errors.js";
import type { Message, Request } from "../generated/types.js";
import { toJson } from "../json.js";
import { Frames } from "./frames.js";

const MAX_LINE_BYTES = 16 << 20;
const STDERR_KEPT = 2000;
/** How long a runner that was told to end may take, before it is killed. */
const CLOSE_GRACE_MS = 5000;

/** The type of the message that ends each request. */
const REPLIES = {
  open: "opened",
  check: "checked",
  run: "result",
  preview: "result",
  apply: "changed",
  history: "history",
  diff: "diff",
  undo: "changed",
  redo: "changed",
  discard: "ok",
  answer: "ok",
  reject: "ok",
  clearRejections: "ok",
  cancel: "ok",
  ack: "ok",
  setMode: "ok",
  addRules: "ok",
  jobs: "jobs",
  jobOutput: "jobOutput",
  resizeJob: "ok",
  resetShell: "ok",
  stopJob: "jobOutput",
  audit: "audit",
  log: "log",
  removeRules: "ok",
  setApprover: "ok",
} as const;

export type Method = keyof typeof REPLIES;
export type Params<M extends Method> = Extract<Request, { method: M }>["params"];
export type Reply<M extends Method> = Extract<Message, { type: (typeof REPLIES)[M] }>;

interface Pending {
  reply: string;
  resolve(message: Message): void;
  reject(error: Error): void;
  onEvent?: (message: Message) => void;
}

export class Connection {
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #pending = new Map<number, Pending>();
  readonly #exited: Promise<void>;
  #nextId = 1;
  #stderr = "";
  #failure: ShellvetError | undefined;

  constructor(binary: string) {
    // In its own session, so that Ctrl-C is the host's to handle. It ends when its input does.
    const child = (this.#child = spawn(binary, ["serve"], { detached: true }));
    child.on("error", (cause) => {
      const message = `can't start the shellvet runner ${binary}: ${cause.message}`;
      this.#fail(new ShellvetError("runnerMissing", message, { cause }));
    });
    this.#exited = new Promise((resolve) => {
      child.on("close", (code, signal) => {
        const how = signal ? `was killed by ${signal}` : `exited with status ${code}`;
        const said = this.#stderr.trim() && `: ${this.#stderr.trim()}`;
        this.#fail(new ShellvetError("runnerDied", `the shellvet runner ${how}${said}`));
        resolve();
      });
    });
    child.stdin.on("error", () => {}); // "close" reports why.
    const frames = new Frames((message) => this.#dispatch(message));
    child.stdout.on("data", (chunk: Buffer) => {
      const unreadable = frames.add(chunk);
      if (unreadable !== undefined) this.#abandon(`it printed ${JSON.stringify(unreadable)}`);
    });
    child.stderr.setEncoding("utf8").on("data", (chunk: string) => {
      this.#stderr = (this.#stderr + chunk).slice(-STDERR_KEPT);
    });
  }

  get ended(): boolean {
    return this.#failure !== undefined;
  }

  /** Sends a request at once. Its `id` is for `cancel` and `ack`. */
  start<M extends Method>(
    method: M,
    params: Params<M>,
    onEvent?: Pending["onEvent"],
  ): { id: number; reply: Promise<Reply<M>> } {
    const id = this.#nextId++;
    const reply = new Promise<Message>((resolve, reject) => {
      if (this.#failure) throw this.#failure;
      const line = Buffer.from(toJson({ id, method, params }) + "\n");
      if (line.length >= MAX_LINE_BYTES) {
        throw new ShellvetError("invalid", `${method}: the request is larger than 16 MiB`);
      }
      if (this.#pending.size === 0) this.#keepNodeAlive(true);
      this.#pending.set(id, { reply: REPLIES[method], resolve, reject, onEvent });
      this.#child.stdin.write(line);
    });
    return { id, reply: reply as Promise<Reply<M>> };
  }

  request<M extends Method>(method: M, params: Params<M>): Promise<Reply<M>> {
    return this.start(method, params).reply;
  }

  /** For a request about another one, which hears of any failure itself. */
  notify<M extends Method>(method: M, params: Params<M>): void {
    this.request(method, params).catch(() => {});
  }

  /** Resolves once the runner, and so every command, has ended. */
  async close(): Promise<void> {
    this.#fail(new ShellvetError("closed", "the sandbox was closed"));
    this.#keepNodeAlive(true);
    this.#child.stdin.end();
    const timer = setTimeout(() => this.#child.kill("SIGKILL"), CLOSE_GRACE_MS);
    await this.#exited;
    clearTimeout(timer);
  }

  #dispatch(message: Message): void {
    if (typeof message.id !== "number") {
      // Nothing says which request this ends, and that one must not wait for ever.
      if (message.type === "error") this.#abandon(message.error.message);
      return;
    }
    const pending = this.#pending.get(message.id);
    if (!pending) return;
    if (message.type === "error") {
      const { code, message: text } = message.error;
      const isInvalid = code === "badRequest" || code === "badPolicy";
      pending.reject(new ShellvetError(isInvalid ? "invalid" : code, text));
    } else if (message.type === pending.reply) {
      pending.resolve(message);
    } else {
      return pending.onEvent?.(message);
    }
    this.#pending.delete(message.id);
    if (this.#pending.size === 0) this.#keepNodeAlive(false);
  }

  #abandon(reason: string): void {
    const message = `${this.#child.spawnfile} doesn't speak shellvet's protocol: ${reason}`;
    this.#fail(new ShellvetError("runnerDied", message));
    this.#child.kill("SIGKILL");
  }

  #fail(failure: ShellvetError): void {
    this.#failure ??= failure;
    for (const pending of this.#pending.values()) pending.reject(this.#failure);
    this.#pending.clear();
  }

  /** An idle runner doesn't stop Node from exiting. */
  #keepNodeAlive(keep: boolean): void {
    const { stdout, stderr } = this.#child;
    for (const handle of [this.#child, stdout as Socket, stderr as Socket]) {
      if (keep) handle.ref();
      else handle.unref();
    }
  }
}
