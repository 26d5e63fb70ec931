// This tab's conversation. It outlasts a reload, and recovers from a request that fails.
import { Chat } from "@ai-sdk/vue";
import { DefaultChatTransport, isToolUIPart } from "ai";
import { lastAssistantMessageIsCompleteWithApprovalResponses } from "ai";
import { computed, ref, watch } from "vue";

import type { Message } from "../server/conversation.js";
import type { OpenQuestion } from "../server/questions.js";
import { id, instance, mode, refresh } from "./session.js";
import { load, save } from "./stored.js";
import { endCalls, failed, stopped } from "./unfinished.js";

const SEE_TRAIL = "The audit trail says whether it ran.";
const RELOADED = `Reloading the page cut this call short. ${SEE_TRAIL}`;
const FORGOTTEN = "The server restarted and no longer knows this request, so nothing ran.";

export const questions = ref<OpenQuestion[]>([]);
const isRecovering = ref(false);

export const chat: Chat<Message> = new Chat<Message>({
  id,
  messages: endCalls(load<Message[]>("messages") ?? [], failed(RELOADED), true),
  transport: new DefaultChatTransport({ body: () => ({ metadata: { mode: mode.value } }) }),
  sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses,
  onData(part) {
    if (part.type === "data-questions") questions.value = part.data;
  },
  onFinish({ isAbort, isError, isDisconnect }) {
    questions.value = [];
    if (isError) return void recover(isDisconnect);
    if (isAbort) chat.messages = endCalls(chat.messages, stopped, true);
    void refresh();
    // The runner is still ending the command, and may yet add a checkpoint or a rule.
    if (isAbort) setTimeout(() => void refresh(), 1000);
  },
});

export const isBusy = computed(
  () => chat.status === "submitted" || chat.status === "streaming" || isRecovering.value,
);
const calls = computed(() => chat.messages.flatMap(({ parts }) => parts.filter(isToolUIPart)));
export const nextWaiting = computed(() =>
  calls.value.find(({ state }) => state === "approval-requested"),
);
export const isWaiting = computed(() => nextWaiting.value !== undefined);

export function send(text: string): boolean {
  const canSend = text.trim() !== "" && !isBusy.value && !isWaiting.value;
  if (canSend) void chat.sendMessage({ text });
  return canSend;
}

async function recover(isDisconnect: boolean): Promise<void> {
  isRecovering.value = true;
  const before = instance.value;
  await refresh();
  const isForgotten = !isDisconnect && instance.value !== before;
  const cause = isDisconnect ? "The connection to the server failed." : `${chat.error?.message}.`;
  const ending = failed(isForgotten ? FORGOTTEN : `${cause} ${SEE_TRAIL}`);
  const countFailures = () => calls.value.filter(({ state }) => state === "output-error").length;
  const earlier = countFailures();
  chat.messages = endCalls(chat.messages, ending, !isForgotten);
  // The cards now say it.
  if (countFailures() > earlier) chat.clearError();
  isRecovering.value = false;
}

/** For when the server has no record of a card that is open. */
export function closeForgottenCards(): void {
  if (!isBusy.value) chat.messages = endCalls(chat.messages, failed(FORGOTTEN), false);
}

const keep = (): void => save("messages", chat.messages);
watch(isBusy, keep);
addEventListener("pagehide", keep);
