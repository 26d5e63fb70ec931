<script setup lang="ts">
import { isToolUIPart } from "ai";
import { computed, useTemplateRef, watch } from "vue";

import type { Basis, Message } from "../server/conversation.js";
import { chat, isBusy, isWaiting, nextWaiting, questions, send } from "./chat.js";
import { MarkdownText } from "./markdown.js";
import { post, report, state } from "./session.js";
import { stored } from "./stored.js";
import ToolCall from "./ToolCall.vue";

const EXAMPLES = [
  "ls -la --color=always",
  "sed -i 's/Helo/Hello/' src/greet.js",
  "for i in 1 2 3; do echo $i; sleep 1; done",
  "cat ~/.ssh/id_rsa",
];

const draft = stored("draft", "");
const end = useTemplateRef("end");

/** The model has the turn, and has nothing to show yet. */
const isThinking = computed(() => {
  const parts = chat.lastMessage?.role === "assistant" ? chat.lastMessage.parts : [];
  const showsProgress = parts.some((part) =>
    isToolUIPart(part)
      ? part.state === "output-available" && part.preliminary
      : part.type === "text" && part.state === "streaming",
  );
  return Boolean(state.value?.model) && isBusy.value && !isWaiting.value && !showsProgress;
});

function basisPart({ parts }: Message, toolCallId: string): { data: Basis } | undefined {
  return parts.filter((part) => part.type === "data-basis").findLast(({ id }) => id === toolCallId);
}

function replaceBasis(message: Message, toolCallId: string, data: Basis): void {
  Object.assign(basisPart(message, toolCallId) ?? {}, { data });
}

function sendDraft(event: Event): void {
  if (event instanceof KeyboardEvent && event.isComposing) return;
  event.preventDefault();
  if (send(draft.value)) draft.value = "";
}

function reply(
  question: string,
  { detail: { approved } }: CustomEvent<{ approved: boolean }>,
): void {
  post("reply", { question, approved }).catch(report);
}

watch(
  [() => chat.status === "submitted", () => questions.value.at(-1)?.id],
  ([isSent, question]) => (isSent || question) && end.value?.scrollIntoView({ block: "nearest" }),
  { flush: "post" },
);
</script>

<template>
  <section class="chat" aria-label="Chat">
    <div class="scroller">
      <div class="messages" role="log">
        <p class="muted intro">
          <template v-if="state?.model">Connected to {{ state.model }}.</template>
          <template v-else>
            No model is connected, so what you type is proposed as the command. It takes the same
            path through the agent loop and the sandbox.
          </template>
        </p>
        <template v-for="(message, number) in chat.messages" :key="number">
          <template
            v-for="(part, index) in message.parts"
            :key="isToolUIPart(part) ? part.toolCallId : index"
          >
            <template v-if="part.type === 'text'">
              <p v-if="message.role === 'user'" class="bubble">{{ part.text }}</p>
              <MarkdownText v-else :text="part.text" />
            </template>
            <ToolCall
              v-else-if="isToolUIPart(part) && part.state !== 'input-streaming'"
              :part="{ ...part }"
              :basis="basisPart(message, part.toolCallId)?.data"
              :is-next="part.toolCallId === nextWaiting?.toolCallId"
              @rechecked="replaceBasis(message, part.toolCallId, $event)"
            />
          </template>
        </template>
        <shellvet-question
          v-for="{ id, question } in questions"
          :key="id"
          :question.prop="question"
          @reply="reply(id, $event)"
        />
        <p v-if="isThinking" class="muted thinking">Thinking…</p>
        <p v-if="chat.error && !isBusy" class="error" role="alert">{{ chat.error.message }}</p>
        <div ref="end" />
      </div>
    </div>
    <div v-if="!state?.model && !isWaiting" class="examples" role="group" aria-label="Examples">
      <button v-for="text in EXAMPLES" :key="text" :disabled="isBusy" @click="send(text)">
        {{ text }}
      </button>
    </div>
    <form class="composer" @submit="sendDraft">
      <textarea
        v-model="draft"
        aria-label="Message"
        rows="1"
        autocapitalize="off"
        spellcheck="false"
        :placeholder="
          isWaiting ? 'Answer the card first' : state?.model ? 'Ask the agent' : 'Type a command'
        "
        @keydown.enter.exact="sendDraft"
      />
      <button v-if="isBusy" type="button" @click="chat.stop()">Stop</button>
      <button v-else class="primary" :disabled="isWaiting">Send</button>
    </form>
  </section>
</template>
