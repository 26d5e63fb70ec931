<script setup lang="ts">
import type { RuleConfig } from "shellvet";

import { post, refresh, report } from "./session.js";

defineProps<{ rules: RuleConfig[] }>();

/** Always allow makes a `content` only for a command's exact text, and a `path` only to confine. */
function describe({ command, content, path, tool }: RuleConfig): [text: string, scope: string] {
  if (content) return [content.replace(/\$$/, "").replaceAll(/\\(.)/g, "$1"), "Exactly this"];
  const scope = path ? "With any arguments, inside the workspace" : "With any arguments";
  return [[command ?? tool ?? ""].flat().join(", "), scope];
}

const revoke = (rule: RuleConfig) => post("revoke", { rule }).then(refresh, report);
</script>

<template>
  <section class="panel" aria-label="Rules">
    <p class="muted">What runs in this chat without asking, because you chose Always allow.</p>
    <p v-if="rules.length === 0" class="empty">No rules yet.</p>
    <ol class="rows">
      <li v-for="(rule, index) in rules" :key="index">
        <shellvet-excerpt :value.prop="describe(rule)[0]" />
        <p class="muted">
          {{ describe(rule)[1] }} <button class="small" @click="revoke(rule)">Revoke</button>
        </p>
      </li>
    </ol>
  </section>
</template>
