// One `run` or `preview` request: its questions, its events and its cancellation.

import { setMaxListeners } from "node:events";

import type { Call, Message, RunResult } from "../generated/types.js";
import { Policy } from "../index.js";
import { clipped, requireObject } from "../json.js";
import { withPlace } from "./explain.js";
import type { Answer, PreviewOptions, Question, StreamEvent } from "./options.js";
import { rejectUnknown } from "./options.js";
import type { Session } from "./session.js";
import { convertSpans } from "./spans.js";

/** The output events that a stream may hold unread, before its command is paused. */
const WINDOW = 32;

/** Lets the reader of a stream make room in its window. */
interface Flow {
  ack?: (count: number) => void;
}

export function sendable(call: Call): Call {
  requireObject(call, "call");
  return clipped(call);
}

export async function execute(
  session: Session,
  method: "run" | "preview",
  call: Call,
  options: PreviewOptions,
  flow?: Flow,
): Promise<RunResult> {
  const { signal, onAsk, onHostAsk, onPathAsk, onEvent, ...sent } = options;
  const { cwd, shell, approval, stdin, env, encoding, timeout, size, requested, ...unknown } = sent;
  rejectUnknown(unknown);
  call = sendable(call);
  const connection = await session.connect();
  signal?.throwIfAborted();

  let questions: AbortController | undefined;
  let failure: { error: unknown } | undefined;
  let rulesAdded: Promise<void> | undefined;

  const cancel = (): void => connection.notify("cancel", { request: id });
  const fail = (error: unknown): void => {
    failure ??= { error };
    cancel();
  };

  async function answer(question: number, ask: (question: Question) => Answer | Promise<Answer>) {
    const { signal } = (questions ??= new AbortController());
    const given = await ask({ signal });
    if (signal.aborted) return undefined;
    const approve = given === "always" ? true : typeof given === "boolean" ? given : null;
    connection.notify("answer", { question, approve });
    return given;
  }

  async function handle(message: Message): Promise<void> {
    if ("decision" in message) convertSpans(message.decision, call);
    if (message.type === "ask") {
      const { question, decision, context } = message;
      const given = await answer(question, (asked) =>
        onAsk?.(decision, call, { ...asked, context }),
      );
      if (given === "always") await (rulesAdded = session.addRules(decision.alwaysAllow ?? []));
    } else if (message.type === "hostAsk") {
      const { question, host, port, request } = message;
      const target = request ? { host, port, request } : { host, port };
      await answer(question, (asked) => onHostAsk?.(target, call, asked));
    } else if (message.type === "pathAsk") {
      const { question, paths, reason } = message;
      await answer(question, (asked) => onPathAsk?.({ paths, reason }, call, asked));
    } else if (message.type === "stdout" || message.type === "stderr") {
      onEvent?.({ type: message.type, data: message.data });
    } else if (message.type === "started") {
      onEvent?.({ type: message.type, decision: message.decision });
    } else if (message.type === "inputOpen") {
      onEvent?.({ type: message.type, job: message.job });
    } else if (message.type === "violation") {
      onEvent?.({ type: message.type, violation: message.violation });
    }
  }

  const params = {
    ...{ call, cwd, shell, approval, stdin, env, encoding, timeout, size, requested },
    ask: onAsk !== undefined,
    askHosts: onHostAsk !== undefined,
    askPaths: onPathAsk !== undefined,
    stream: onEvent !== undefined,
    window: flow && WINDOW,
  };
  const { id, reply } = connection.start(method, params, (event) => void handle(event).catch(fail));
  if (flow) flow.ack = (count) => connection.notify("ack", { request: id, count });
  // Any number of calls may share a signal, and each removes its listener.
  if (signal instanceof EventTarget) setMaxListeners(0, signal);
  signal?.addEventListener("abort", cancel);
  try {
    const { result } = await reply.catch(withPlace(() => new Policy().check(call)));
    await rulesAdded;
    if (failure) throw failure.error;
    // A job that has started is no longer this request's to cancel.
    if (signal?.aborted && result.job) await connection.request("stopJob", { job: result.job });
    signal?.throwIfAborted();
    convertSpans(result.decision, call);
    return result;
  } finally {
    signal?.removeEventListener("abort", cancel);
    questions?.abort();
  }
}

export async function* stream(
  session: Session,
  call: Call,
  options: Omit<PreviewOptions, "onEvent">,
): AsyncGenerator<StreamEvent, void> {
  const queue: StreamEvent[] = [];
  const flow: Flow = {};
  const stop = new AbortController();
  const signal = options.signal ? AbortSignal.any([options.signal, stop.signal]) : stop.signal;
  let wake = (): void => {};
  let failure: { error: unknown } | undefined;

  const onEvent = (event: StreamEvent): void => {
    queue.push(event);
    wake();
  };
  const ended = execute(session, "run", call, { ...options, signal, onEvent }, flow).then(
    (result) => onEvent({ type: "result", result }),
    (error: unknown) => {
      failure = { error };
      wake();
    },
  );

  try {
    for (let unacked = 0; ;) {
      const event = queue.shift();
      if (!event) {
        if (failure) throw failure.error;
        await new Promise<void>((resolve) => (wake = resolve));
        continue;
      }
      if ("data" in event && ++unacked === WINDOW / 2) {
        flow.ack?.(unacked);
        unacked = 0;
      }
      yield event;
      if (event.type === "result") return;
    }
  } finally {
    stop.abort();
    await ended;
  }
}
