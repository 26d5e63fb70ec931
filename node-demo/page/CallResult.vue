<script setup lang="ts">
import type { ToolOutput } from "shellvet/ai-sdk";
import { computed } from "vue";

import { state } from "./session.js";
import TerminalOutput from "./TerminalOutput.vue";
import UndoButton from "./UndoButton.vue";

const props = defineProps<{
  output: ToolOutput;
  /** The call's own, in milliseconds. */
  timeout?: number | null;
}>();

function timedOut(): string {
  const longest = state.value?.policy.sandbox?.timeout ?? Infinity;
  const limit = Math.min(props.timeout || longest, longest);
  const setter = limit < longest ? "the call" : "SANDBOX_TIMEOUT";
  return `Timed out after ${limit / 1000} s, the limit that ${setter} sets`;
}

const outcome = computed(() => {
  const { status, exitCode, job, applied } = props.output;
  if (applied) return `Applied to ${applied.length} ${applied.length === 1 ? "path" : "paths"}`;
  if (typeof job === "string") return `Running as job ${job}`;
  if (status === "timedOut") return timedOut();
  const words = { running: "Running…", cancelled: "Stopped", killed: "Killed" };
  return { ...words, refused: "Nothing ran", exited: `Exit ${exitCode}` }[status];
});
</script>

<template>
  <div class="result" :class="{ failed: output.exitCode }">
    <p class="outcome">
      {{ outcome }}
      <UndoButton v-if="output.checkpoint" :checkpoint="output.checkpoint" />
    </p>
    <TerminalOutput v-if="output.stdout" class="stdout" :text="output.stdout" />
    <!-- A refusal's text and a violation's remedy are written for the model. -->
    <TerminalOutput
      v-if="output.stderr && output.status !== 'refused'"
      class="stderr"
      :text="output.stderr"
    />
    <p v-for="(blocked, index) in output.violations" :key="index" class="violation">
      <b>Blocked.</b> {{ blocked.message }}
    </p>
    <p v-for="notice in output.notices" :key="notice" class="muted">{{ notice }}</p>
    <shellvet-excerpt v-if="output.changes?.length" class="changes" :value.prop="output.changes" />
    <p v-if="output.changeCounts" class="muted">The history lists the rest of its changes.</p>
  </div>
</template>
