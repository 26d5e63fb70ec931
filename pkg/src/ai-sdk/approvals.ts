// Approvals that span two requests.
//
// The SDK rebuilds an approved call from messages that the client sends, so those prove nothing.
// What counts is kept here: a token that the runner issued when the model made that very call.

import type { ModelMessage } from "ai";

import type { Call, Checked, RunResult } from "../generated/types.js";
import type { Sandbox } from "../node/index.js";

// A response's `reason` may be the card's answer.
/** Also add the decision's `alwaysAllow` rules to the session. */
export const ALWAYS_ALLOW = "always";
/** Nobody rejected the call, so it may be asked about again. The problem may follow a colon. */
const DISMISSED = /^dismiss(:|$)/;
/** It says no more than the answer itself. */
const REJECTED = "reject";

const MAX_WAITING = 1000;

export interface Waiting {
  toolCallId: string;
  call: Call;
  /** The shell that it runs in. */
  shell: string | undefined;
  checked: Promise<Checked>;
  /** What the person was shown. Approving applies it, rather than running the call again. */
  previewed?: RunResult;
}

/** What a card may be shown of a check. */
export type PublicCheck = Omit<Checked, "token">;

export function withoutToken(checked: Checked): PublicCheck {
  const shown = { ...checked };
  delete shown.token;
  return shown;
}

interface Response {
  approved: boolean;
  reason?: string;
}

/** Kept by sandbox, so that tools made for one request find what an earlier request left. */
const waitingBySandbox = new WeakMap<Sandbox, Map<string, Waiting>>();

function waitingIn(box: Sandbox): Map<string, Waiting> {
  const waiting = waitingBySandbox.get(box) ?? new Map<string, Waiting>();
  waitingBySandbox.set(box, waiting);
  return waiting;
}

/** Records a call that the model has just made. */
export function propose(
  box: Sandbox,
  toolCallId: string,
  call: Call,
  shell: string | undefined,
): Promise<Checked> {
  const waiting = waitingIn(box);
  const checked = box.check(call, { shell });
  waiting.delete(toolCallId);
  waiting.set(toolCallId, { toolCallId, call, shell, checked });
  for (const oldest of waiting.keys()) {
    if (waiting.size <= MAX_WAITING) break;
    waiting.delete(oldest);
  }
  return checked;
}

export function find(box: Sandbox, toolCallId: string, call: Call): Waiting | undefined {
  const found = waitingIn(box).get(toolCallId);
  return JSON.stringify(found?.call) === JSON.stringify(call) ? found : undefined;
}

/** Gives a waiting call out once, so that an approval can't be replayed. */
export function take(box: Sandbox, toolCallId: string, call: Call): Waiting | undefined {
  const found = find(box, toolCallId, call);
  if (found) waitingIn(box).delete(toolCallId);
  return found;
}

/** The answers in these tool messages, by tool call id. The first for a call counts. */
function responsesIn(messages: ModelMessage[], from: number): Map<string, Response> {
  const callIds = new Map<string, string>();
  const responses = new Map<string, Response>();
  messages.forEach(({ content }, index) => {
    for (const part of typeof content === "string" ? [] : content) {
      if (part.type === "tool-approval-request") {
        callIds.set(part.approvalId, part.toolCallId);
      } else if (part.type === "tool-approval-response" && index >= from) {
        const id = callIds.get(part.approvalId);
        if (id !== undefined && !responses.has(id)) responses.set(id, part);
      }
    }
  });
  return responses;
}

/** The answer on which the SDK is now acting, if it is acting on one. */
export function responseTo(toolCallId: string, messages: ModelMessage[]): Response | undefined {
  if (messages.at(-1)?.role !== "tool") return undefined;
  return responsesIn(messages, messages.length - 1).get(toolCallId);
}

/**
 * Tells the sandbox of the rejections that end `messages`, which the SDK shows to no tool. A
 * rejected call can then neither be approved later nor be asked about again.
 */
export async function recordRejections(box: Sandbox, messages: ModelMessage[]): Promise<undefined> {
  const from = messages.findLastIndex((message) => message.role === "assistant") + 1;
  const waiting = waitingIn(box);
  for (const [toolCallId, { approved, reason }] of responsesIn(messages, from)) {
    const found = waiting.get(toolCallId);
    if (approved || !found) continue;
    waiting.delete(toolCallId);
    const said = reason === REJECTED ? undefined : reason;
    if (!DISMISSED.test(reason ?? "")) await box.reject(found.call, { reason: said });
    await discardPreview(box, found);
  }
}

/**
 * Decides a waiting call again, under the mode and rules in force, and gives it a new token. Show
 * the person the result before they answer. Resolves to undefined if no such call is waiting.
 */
export async function recheckToolCall(
  box: Sandbox,
  toolCallId: string,
): Promise<PublicCheck | undefined> {
  const found = waitingIn(box).get(toolCallId);
  return (
    found && withoutToken(await (found.checked = box.check(found.call, { shell: found.shell })))
  );
}

/**
 * Previews a call that is waiting for approval. From then on, approving it applies exactly these
 * changes. Resolves to undefined if no such call is waiting.
 */
export async function previewToolCall(
  box: Sandbox,
  toolCallId: string,
): Promise<RunResult | undefined> {
  const found = waitingIn(box).get(toolCallId);
  if (!found || found.previewed) return found?.previewed;
  const result = await box.preview(found.call, { shell: found.shell });
  if (result.status === "exited" && !found.previewed && waitingIn(box).get(toolCallId) === found) {
    return (found.previewed = result);
  }
  // It was cut short, or answered or previewed meanwhile.
  await discardPreview(box, { previewed: result });
  return found.previewed ?? { ...result, preview: undefined };
}

async function discardPreview(box: Sandbox, { previewed }: Pick<Waiting, "previewed">) {
  // The runner may have dropped it already.
  if (previewed?.preview) await box.discard(previewed.preview.id).catch(() => {});
}
