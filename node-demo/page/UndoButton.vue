<script setup lang="ts">
import { computed, ref } from "vue";

import { post, refresh, state } from "./session.js";

const props = defineProps<{ checkpoint: string }>();

const known = computed(() => state.value?.history.find(({ id }) => id === props.checkpoint));
const refusal = ref("");

async function undo(): Promise<void> {
  refusal.value = "";
  await post("undo", { checkpoint: props.checkpoint }).catch((error: Error) => {
    refusal.value = `Not undone: ${error.message}`;
  });
  await refresh();
}
</script>

<template>
  <b v-if="known?.undone" class="muted">Undone</b>
  <template v-else>
    <button class="small" @click="undo">Undo</button>
    <span v-if="refusal" class="error refusal" role="alert">{{ refusal }}</span>
  </template>
</template>
