<script setup lang="ts">
import { watch } from "vue";

import AuditTrail from "./AuditTrail.vue";
import ChatPane from "./ChatPane.vue";
import HistoryList from "./HistoryList.vue";
import PolicyPlayground from "./PolicyPlayground.vue";
import RuleList from "./RuleList.vue";
import { failure, mode, MODES, notice, refresh, state } from "./session.js";
import { stored } from "./stored.js";

const PANELS = ["Playground", "History", "Rules", "Audit trail"] as const;
const panel = stored<(typeof PANELS)[number]>("panel", "Playground");
watch(panel, refresh);
</script>

<template>
  <header class="top">
    <h1><span aria-hidden="true">$</span> shellvet</h1>
    <p class="muted tagline">Decides each command, then runs it with only what it was granted.</p>
    <p id="mode-meaning" class="muted">{{ MODES[mode] }}</p>
    <fieldset class="segments" aria-label="Mode" aria-describedby="mode-meaning">
      <label v-for="(_, name) in MODES" :key="name">
        <input v-model="mode" type="radio" name="mode" :value="name" />{{ name }}
      </label>
    </fieldset>
  </header>
  <p v-if="failure" class="banner" role="alert">
    {{ failure }} <button class="small" @click="refresh">Reconnect</button>
  </p>
  <p v-if="notice" class="banner notice" role="alert">
    {{ notice }} <button class="small" @click="notice = ''">Close</button>
  </p>
  <p v-if="state && !state.sandboxEnabled" class="banner">
    The sandbox is off. Every command asks, and runs with all of your access.
  </p>
  <main v-if="state">
    <ChatPane />
    <aside>
      <fieldset class="segments" aria-label="Panel">
        <label v-for="name in PANELS" :key="name">
          <input v-model="panel" type="radio" name="panel" :value="name" />{{ name }}
        </label>
      </fieldset>
      <PolicyPlayground
        v-if="panel === 'Playground'"
        :context="state.context"
        :in-force="state.policy"
      />
      <HistoryList v-else-if="panel === 'History'" :checkpoints="state.history" />
      <RuleList v-else-if="panel === 'Rules'" :rules="state.rules" />
      <AuditTrail v-else />
    </aside>
  </main>
</template>
