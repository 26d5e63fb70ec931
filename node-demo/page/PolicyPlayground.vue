<script setup lang="ts">
import { Policy, type Config, type Context, type Mode } from "shellvet";
import { stringify } from "smol-toml";
import { computed, useTemplateRef } from "vue";

import { errorLine } from "./error-line.js";
import { MODES } from "./session.js";
import { stored } from "./stored.js";

const props = defineProps<{ context: Context; inForce: Config }>();

const command = stored("playground/command", "npm test && git push", localStorage);
const shownMode = stored<Mode>("playground/mode", "workspace", localStorage);
/** Null until the person changes the policy. */
const typed = stored<string | null>("playground/policy", null, localStorage);
const editor = useTemplateRef("editor");

/** After `rules = []`, TOML would refuse a `[[rules]]` table. */
const isSet = (value: unknown): boolean =>
  typeof value !== "object" || Object.keys(value ?? {}).length > 0;
const asInForce = computed(() =>
  stringify(Object.fromEntries(Object.entries(props.inForce).filter(([, value]) => isSet(value)))),
);

const text = computed({
  get: () => typed.value ?? asInForce.value,
  set: (changed) => (typed.value = changed),
});
const fileName = computed(() =>
  text.value.trim().startsWith("{") ? "policy.json" : "policy.toml",
);

const loaded = computed(() => {
  try {
    return { policy: new Policy(text.value) };
  } catch (error) {
    const { message } = error as Error;
    return { message, line: errorLine(text.value, message) };
  }
});

const verdicts = computed(() =>
  (Object.keys(MODES) as Mode[]).map((mode) => {
    const context = { ...props.context, mode };
    return {
      mode,
      verdict: loaded.value.policy?.check({ command: command.value }, context).verdict,
    };
  }),
);

function selectLine(line: number): void {
  const lines = text.value.split("\n");
  const end = lines.slice(0, line).join("\n").length;
  // Focusing scrolls to the caret.
  editor.value?.setSelectionRange(end, end);
  editor.value?.focus();
  editor.value?.setSelectionRange(end - (lines[line - 1]?.length ?? 0), end);
}
</script>

<template>
  <section class="panel playground" aria-label="Playground">
    <p class="muted">
      Decided in your browser as you type. Nothing here runs or reaches the agent.
    </p>
    <label>
      Command
      <textarea v-model="command" rows="2" autocapitalize="off" spellcheck="false" />
    </label>
    <template v-if="loaded.policy && command.trim()">
      <div class="verdicts" role="group" aria-label="Verdict in each mode">
        <button
          v-for="{ mode, verdict } in verdicts"
          :key="mode"
          :aria-pressed="mode === shownMode"
          @click="shownMode = mode"
        >
          {{ mode }} <b :class="verdict">{{ verdict }}</b>
        </button>
      </div>
      <shellvet-card
        readonly
        :call.prop="{ command }"
        :context.prop="{ ...context, mode: shownMode }"
        :policy.prop="loaded.policy"
      />
    </template>
    <label>
      Policy
      <textarea
        ref="editor"
        v-model="text"
        class="policy"
        autocapitalize="off"
        spellcheck="false"
        :aria-invalid="!loaded.policy"
      />
    </label>
    <p v-if="!loaded.policy" class="error" role="alert">
      {{ loaded.message }}
      <button v-if="loaded.line" class="small" @click="selectLine(loaded.line)">
        Go to line {{ loaded.line }}
      </button>
    </p>
    <p v-else class="muted">
      <a :href="`data:text/plain;charset=utf-8,${encodeURIComponent(text)}`" :download="fileName"
        >Download {{ fileName }}</a
      >
      and put it in <code>~/.config/shellvet/</code>. The command line, hooks and MCP server read it
      there.
    </p>
    <p v-if="typed !== null">
      <button class="small" @click="typed = null">Start again from the policy in force</button>
    </p>
  </section>
</template>
