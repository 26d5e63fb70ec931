import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

import { ROOT } from "./files.mjs";

const PAGES = [
  "README.md",
  "pkg/README.md",
  ...readdirSync(join(ROOT, "docs"))
    .filter((name) => name.endsWith(".md"))
    .map((name) => `docs/${name}`),
];

function kindOf(language, code) {
  if (/^(podman |docker |kind: Pod$)/m.test(code)) return "container";
  if (/^[←→] /.test(code)) return "transcript";
  if (/^shellvet .* \[-/.test(code)) return "synopsis";
  return language || "sh";
}

/** Every fenced block of the manual. */
export const EXAMPLES = PAGES.flatMap((page) => {
  const text = readFileSync(join(ROOT, page), "utf8");
  return [...text.matchAll(/^```(\w*)\n(.*?)^```/gms)].map(({ 1: language, 2: code, index }) => ({
    place: `${page}:${text.slice(0, index).split("\n").length}`,
    kind: kindOf(language, code),
    code,
  }));
});

export const examples = (kind) => EXAMPLES.filter((example) => example.kind === kind);
