<script setup lang="ts">
import type { AuditEntry } from "shellvet/node";
import { ref, shallowRef, watch } from "vue";

import { post, report, state } from "./session.js";

const PAGE = 50;

const limit = ref(PAGE);
const entries = shallowRef<AuditEntry[]>();

watch(
  [state, limit],
  async (_, __, onOutdated) => {
    let isLatest = true;
    onOutdated(() => (isLatest = false));
    // One more than is shown tells whether there are older ones.
    const found = await post<AuditEntry[]>("log", { limit: limit.value + 1 }).catch(report);
    if (found && isLatest) entries.value = found;
  },
  { immediate: true },
);
</script>

<template>
  <section class="panel" aria-label="Audit trail">
    <p class="muted">
      Every call in this workspace, newest first. It is kept where commands can't reach it, with
      secrets redacted.
    </p>
    <p v-if="entries?.every(({ call }) => call === 0)" class="empty">
      No calls yet. Send one, and its decision appears here.
    </p>
    <ol class="rows audit">
      <li
        v-for="(entry, index) in entries?.slice(0, limit)"
        :key="`${entry.session} ${entry.call || index} ${entry.time}`"
      >
        <p class="muted">
          <b v-if="entry.outcome !== 'noted'" :class="entry.outcome">{{ entry.outcome }}</b>
          {{ new Date(entry.time).toLocaleString() }}
          <template v-if="entry.verdict">· {{ entry.verdict }} in {{ entry.mode }} mode</template>
        </p>
        <shellvet-excerpt
          v-if="entry.subject"
          class="subject"
          :value.prop="entry.tool ? `${entry.tool} ${entry.subject}` : entry.subject"
        />
        <shellvet-excerpt
          v-if="entry.steps.length > 0"
          class="steps"
          :value.prop="entry.steps.map((step) => step.replaceAll('\n', '\\n')).join('\n')"
        />
      </li>
    </ol>
    <button v-if="entries && entries.length > limit" @click="limit += PAGE">Show older</button>
  </section>
</template>
