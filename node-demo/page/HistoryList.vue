<script setup lang="ts">
import type { Change, Checkpoint } from "shellvet/node";
import { ref, shallowReactive } from "vue";

import { post, refresh, report } from "./session.js";
import UndoButton from "./UndoButton.vue";

defineProps<{ checkpoints: Checkpoint[] }>();

const PAGE = 50;

const limit = ref(PAGE);
const diffs = shallowReactive(new Map<string, Change[]>());

function summarise({ counts }: Checkpoint): string {
  const kinds = Object.entries(counts).filter(([, count]) => count > 0);
  return kinds.map(([kind, count]) => `${count} ${kind}`).join(", ");
}

async function toggleDiff(checkpoint: string): Promise<void> {
  if (diffs.delete(checkpoint)) return;
  const diff = await post<{ changes: Change[] }>("diff", { checkpoint }).catch(report);
  if (diff) diffs.set(checkpoint, diff.changes);
}

const redo = () => post("redo").then(refresh, report);
</script>

<template>
  <section class="panel" aria-label="History">
    <p class="muted">
      Each call that changed this workspace, from any tab, newest first.
      <button v-if="checkpoints.some(({ undone }) => undone)" class="small" @click="redo">
        Redo the last undo
      </button>
    </p>
    <p v-if="checkpoints.length === 0" class="empty">No call has changed a file yet.</p>
    <ol class="rows">
      <li v-for="checkpoint in checkpoints.slice(0, limit)" :key="checkpoint.id">
        <shellvet-excerpt :value.prop="checkpoint.command" />
        <p class="muted">
          {{ new Date(checkpoint.time).toLocaleTimeString() }} · {{ summarise(checkpoint) }}
          <button
            class="small"
            :aria-expanded="diffs.has(checkpoint.id)"
            @click="toggleDiff(checkpoint.id)"
          >
            Diff
          </button>
          <UndoButton :checkpoint="checkpoint.id" />
        </p>
        <shellvet-excerpt v-if="diffs.has(checkpoint.id)" :value.prop="diffs.get(checkpoint.id)" />
      </li>
    </ol>
    <button v-if="checkpoints.length > limit" @click="limit += PAGE">Show older</button>
  </section>
</template>
