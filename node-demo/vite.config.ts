import vue from "@vitejs/plugin-vue";
import { defineConfig } from "vite";

export default defineConfig({
  root: "page",
  plugins: [
    vue({
      template: { compilerOptions: { isCustomElement: (tag) => tag.startsWith("shellvet-") } },
    }),
  ],
  build: { outDir: "../dist/page", emptyOutDir: true },
  ssr: { external: true },
});
