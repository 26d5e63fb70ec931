// Gives an end to the calls of a request that was cut short. A model can't be sent a conversation
// in which a call has no result.
import { isToolUIPart, type DynamicToolUIPart, type ToolUIPart } from "ai";
import type { ToolOutput } from "shellvet/ai-sdk";

import type { Message } from "../server/conversation.js";

export type ToolPart = ToolUIPart | DynamicToolUIPart;

/** The fields that end a call. */
export type Ending = (part: ToolPart) => object;

export const stopped: Ending = ({ output }) => ({
  state: "output-available",
  preliminary: false,
  output: {
    stdout: "",
    stderr: "",
    ...(output as object),
    status: "cancelled",
  } satisfies ToolOutput,
});

export const failed =
  (errorText: string): Ending =>
  () => ({ state: "output-error", errorText, output: undefined, preliminary: undefined });

const isUnfinished = (part: ToolPart): boolean =>
  ["input-available", "approval-requested", "approval-responded"].includes(part.state) ||
  (part.state === "output-available" && part.preliminary === true);

/** With `keepsCards`, cards that wait stay open, and so do the answers that are to go with them. */
export function endCalls(messages: Message[], ending: Ending, keepsCards: boolean): Message[] {
  return messages.map((message) => {
    const calls = message.parts.filter(isToolUIPart);
    const waits = keepsCards && calls.some(({ state }) => state === "approval-requested");
    const parts = message.parts.map((part) => {
      if (!isToolUIPart(part) || !isUnfinished(part)) return part;
      if (waits && part.state.startsWith("approval-")) return part;
      if (part.approval?.approved === false) return { ...part, state: "output-denied" };
      return {
        ...part,
        approval: part.approval?.approved ? part.approval : undefined,
        ...ending(part),
      };
    });
    return { ...message, parts } as Message;
  });
}
