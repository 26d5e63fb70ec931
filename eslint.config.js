import js from "@eslint/js";
import { defineConfig, globalIgnores } from "eslint/config";
import vue from "eslint-plugin-vue";
import globals from "globals";
import typescript from "typescript-eslint";

export default defineConfig(
  globalIgnores(["target/", ".tools/", "**/dist/", "pkg/src/generated/"]),
  js.configs.recommended,
  { languageOptions: { globals: { ...globals.node, ...globals.browser } } },
  {
    files: ["pkg/src/**/*.ts", "node-demo/**/*.ts"],
    extends: [typescript.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
  },
  {
    files: ["node-demo/**/*.vue"],
    extends: [typescript.configs.recommended, vue.configs["flat/essential"]],
    languageOptions: { parserOptions: { parser: typescript.parser } },
    rules: { "vue/no-v-html": "error" },
  },
  {
    files: ["crates/grammar/grammar.js"],
    languageOptions: {
      globals: { choice: false, grammar: false, optional: false, repeat: false, seq: false },
    },
  },
  { files: ["examples/**/*.{ts,mts}"], extends: [typescript.configs.recommended] },
);
