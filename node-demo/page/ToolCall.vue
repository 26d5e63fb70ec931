<script setup lang="ts">
import { getToolName } from "ai";
import type { Call } from "shellvet";
import type { ToolOutput } from "shellvet/ai-sdk";
import type { AnswerDetail, ShellvetCard } from "shellvet/card";
import type { RunResult } from "shellvet/node";
import { computed, useTemplateRef, watch } from "vue";

import type { Basis } from "../server/conversation.js";
import CallResult from "./CallResult.vue";
import { chat, closeForgottenCards, send } from "./chat.js";
import { mode, post, report, state } from "./session.js";
import type { ToolPart } from "./unfinished.js";

const props = defineProps<{
  part: ToolPart;
  basis?: Basis;
  /** It is the first of the calls that wait for an answer. */
  isNext: boolean;
}>();
const emit = defineEmits<{ rechecked: [basis: Basis] }>();

const card = useTemplateRef<ShellvetCard>("card");
const tool = getToolName(props.part);
const hasCard = tool !== "jobOutput" && tool !== "stopJob";
const unsandboxed = tool === "runCommand" && !state.value?.sandboxEnabled;
const call = computed<Call>(() => ({
  ...(props.part.input as Call),
  tool,
  ...(unsandboxed && { dangerouslyDisableSandbox: true }),
}));
const isAsking = computed(() => props.part.state === "approval-requested");
const output = computed(() => props.part.output as ToolOutput | undefined);

/** An open card follows the mode. A closed one keeps the one that it had. */
const context = computed(() => {
  const decided = props.basis?.checked.context ?? state.value?.context;
  return isAsking.value ? { ...decided, mode: mode.value } : decided;
});
const givenAnswer = computed(() => props.part.approval?.reason?.split(":")[0]);
const failure = computed(() => {
  const wasTurnedDown = props.part.approval?.approved && output.value?.status === "refused";
  return wasTurnedDown ? output.value?.stderr.split("\n")[0] : props.part.errorText;
});

const previewer = () => post<RunResult>("preview", { toolCallId: props.part.toolCallId });

function answer({ detail: { answer, problem } }: CustomEvent<AnswerDetail>): void {
  if (!props.part.approval) return;
  const approved = answer === "approve" || answer === "always";
  const reason = problem ? `${answer}: ${problem}` : answer;
  void chat.addToolApprovalResponse({ id: props.part.approval.id, approved, reason });
}

async function recheck(): Promise<void> {
  const basis = await post<Basis | null>("recheck", { toolCallId: props.part.toolCallId });
  if (basis) emit("rechecked", basis);
  else if (isAsking.value) closeForgottenCards();
}

/** A call that has ended can only be made anew, and that is for the model to do. */
async function askAgain(): Promise<void> {
  await post("reconsider", { call: call.value });
  if (isAsking.value) return recheck();
  const typed = call.value.command ?? `${tool} ${JSON.stringify(props.part.input)}`;
  send(state.value?.model ? `Please make this call again: ${typed}` : typed);
}

// A token is for one sandbox, under one mode and policy.
watch(
  () => JSON.stringify([state.value?.instance, state.value?.context.mode, state.value?.policy]),
  () => void (isAsking.value && recheck().catch(report)),
  { immediate: true },
);

watch(
  [() => props.isNext, card],
  async () => {
    await card.value?.rendered;
    if (props.isNext) card.value?.scrollIntoView({ block: "nearest" });
  },
  { flush: "post" },
);
</script>

<template>
  <article class="call">
    <p v-if="!hasCard" class="muted">{{ tool }}</p>
    <shellvet-card
      v-else-if="basis || part.state !== 'input-available'"
      ref="card"
      :call.prop="call"
      :context.prop="context"
      :policy.prop="basis?.policy ?? state?.policy"
      :checked.prop="basis?.checked"
      :answer.prop="givenAnswer"
      :failure.prop="failure"
      :previewer.prop="previewer"
      :readonly.attr="isAsking ? undefined : ''"
      @answer="answer"
      @askagain="askAgain().catch(report)"
    />
    <CallResult v-if="output" :output :timeout="call.timeout" />
    <p v-if="!hasCard && failure" class="error">{{ failure }}</p>
  </article>
</template>
