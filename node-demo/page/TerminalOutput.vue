<script setup lang="ts">
import Anser from "anser";
import { computed } from "vue";

const props = defineProps<{ text: string }>();

/** A progress bar draws itself again after each carriage return. */
const lastDrawn = (line: string): string => line.split("\r").findLast(Boolean) ?? "";

const pieces = computed(() => {
  const text = props.text.split("\n").map(lastDrawn).join("\n");
  return Anser.ansiToJson(text, { remove_empty: true }).map(({ content, fg, bg, decorations }) => ({
    content,
    style: {
      // A terminal's own blue and black would vanish on this background.
      color: fg && (bg ? `rgb(${fg})` : `color-mix(in srgb, rgb(${fg}) 55%, white)`),
      backgroundColor: bg && `rgb(${bg})`,
      fontWeight: decorations.includes("bold") ? 700 : undefined,
    },
  }));
});
</script>

<template>
  <div class="terminal" tabindex="0">
    <pre><span v-for="({ content, style }, index) in pieces" :key="index" :style>{{ content }}</span></pre>
  </div>
</template>
