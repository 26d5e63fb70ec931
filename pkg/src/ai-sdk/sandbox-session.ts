// AI SDK 7's `Experimental_SandboxSession`. Every method is a call that the policy decides.

import { once } from "node:events";
import { PassThrough, Readable } from "node:stream";
import { StringDecoder } from "node:string_decoder";

import type { RunOptions, Sandbox } from "../node/index.js";
import { ProcessInput } from "./process-input.js";
import { sessionFiles } from "./session-files.js";

/** The output that a process may have unread, before it is paused. */
const UNREAD_BYTES = 16 << 20;
const EXIT_KILLED = 137;

interface ProcessOptions {
  command: string;
  workingDirectory?: string;
  env?: Record<string, string>;
  abortSignal?: AbortSignal;
}

interface Process {
  stdout: ReadableStream<Uint8Array>;
  stderr: ReadableStream<Uint8Array>;
  wait(): Promise<{ exitCode: number }>;
  kill(): Promise<void>;
}

interface Finished {
  exitCode: number;
  stdout: string;
  stderr: string;
  stdoutLength?: number;
  stderrLength?: number;
}

export interface SandboxSession extends ReturnType<typeof sessionFiles> {
  description: string;
  run(options: ProcessOptions & { maxOutputLength?: number }): Promise<Finished>;
  /** What is written to `stdin` must be text. The policy decides each write. */
  spawn(
    options: ProcessOptions & { stdin: true },
  ): Promise<Process & { stdin: WritableStream<Uint8Array> }>;
  spawn(options: ProcessOptions & { stdin?: boolean }): Promise<Process>;
}

type Write = (stream: "stdout" | "stderr", bytes: Buffer) => void | Promise<void>;

/** Passes on all of a command's output, with why it was refused or blocked, and gives its status. */
async function pump(
  box: Sandbox,
  options: ProcessOptions,
  write: Write,
  input?: ProcessInput,
): Promise<number> {
  const { command, workingDirectory: cwd, env, abortSignal: signal } = options;
  const runOptions: RunOptions = { cwd, env, signal, encoding: "base64" };
  for await (const event of box.stream({ command, openInput: Boolean(input) }, runOptions)) {
    if (event.type === "inputOpen") input?.open(event.job);
    if (event.type === "stdout" || event.type === "stderr") {
      await write(event.type, Buffer.from(event.data, "base64"));
    }
    if (event.type !== "result") continue;
    const { status, stderr, violations, notices = [], exitCode } = event.result;
    if (status === "refused") await write("stderr", Buffer.from(stderr));
    const blocked = violations.map(({ message, remedy }) => `${message} ${remedy}`);
    for (const note of [...blocked, ...notices]) {
      await write("stderr", Buffer.from(`shellvet: ${note}\n`));
    }
    return exitCode;
  }
  return EXIT_KILLED;
}

async function run(
  box: Sandbox,
  options: ProcessOptions & { maxOutputLength?: number },
): Promise<Finished> {
  const { maxOutputLength: limit = Infinity } = options;
  const kept = { stdout: "", stderr: "" };
  const lengths = { stdout: 0, stderr: 0 };
  const decoders = { stdout: new StringDecoder(), stderr: new StringDecoder() };
  const keep = (stream: "stdout" | "stderr", text: string): void => {
    kept[stream] += text.slice(0, limit - kept[stream].length);
    lengths[stream] += text.length;
  };
  const exitCode = await pump(box, options, (stream, bytes) =>
    keep(stream, decoders[stream].write(bytes)),
  );
  for (const stream of ["stdout", "stderr"] as const) keep(stream, decoders[stream].end());
  if (limit === Infinity) return { exitCode, ...kept };
  return { exitCode, ...kept, stdoutLength: lengths.stdout, stderrLength: lengths.stderr };
}

function spawn(box: Sandbox, options: ProcessOptions & { stdin?: boolean }): Process {
  const input = options.stdin ? new ProcessInput(box) : undefined;
  const killer = new AbortController();
  const signal = AbortSignal.any([killer.signal, options.abortSignal ?? killer.signal]);
  const pipe = () => new PassThrough({ highWaterMark: UNREAD_BYTES });
  const pipes = { stdout: pipe(), stderr: pipe() };
  const write: Write = async (stream, bytes) => {
    const sink = pipes[stream];
    if (sink.destroyed || sink.write(bytes)) return;
    // A reader that cancels destroys the pipe, which ends the wait with an error.
    await once(sink, "drain", { signal }).catch(() => signal.throwIfAborted());
  };
  const exited = pump(box, { ...options, abortSignal: signal }, write, input)
    .catch((error: unknown) => {
      if (killer.signal.aborted) return EXIT_KILLED;
      throw error;
    })
    .finally(() => {
      input?.open(undefined);
      Object.values(pipes).forEach((sink) => sink.end());
    });
  const settled = exited.catch(() => {});
  return {
    stdout: Readable.toWeb(pipes.stdout) as ReadableStream<Uint8Array>,
    stderr: Readable.toWeb(pipes.stderr) as ReadableStream<Uint8Array>,
    ...(input && { stdin: input.stream }),
    wait: async () => ({ exitCode: await exited }),
    async kill() {
      killer.abort();
      await settled;
    },
  };
}

/** For `experimental_sandbox`. A call that asks goes to the sandbox's `onAsk`, or is refused. */
export function createSandboxSession(box: Sandbox): SandboxSession {
  return {
    description:
      `A Linux sandbox whose workspace is ${box.context.workspace}. A policy decides each ` +
      "command. Only the workspace and /tmp can be changed, and secrets are hidden.",
    ...sessionFiles(box),
    run: (options) => run(box, options),
    spawn: ((options: ProcessOptions & { stdin?: boolean }) =>
      Promise.resolve(spawn(box, options))) as SandboxSession["spawn"],
  };
}
