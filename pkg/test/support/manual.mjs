import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

import { ROOT } from "./files.mjs";

const pagesIn = (folder) =>
  readdirSync(join(ROOT, folder))
    .filter((name) => name.endsWith(".md"))
    .map((name) => `${folder}/${name}`);

export const FIRST_MANUAL = "tests/first-release/manual";
const PAGES = ["README.md", "pkg/README.md", ...pagesIn("docs"), ...pagesIn(FIRST_MANUAL)];

function kindOf(language, code) {
  if (/^(podman |docker |kind: Pod$)/m.test(code)) return "container";
  if (/^[←→] /.test(code)) return "transcript";
  if (/^shellvet .* \[-/.test(code)) return "synopsis";
  return language || "sh";
}

/** Every fenced block of the manual, and of the first release's. */
export const EXAMPLES = PAGES.flatMap((page) => {
  const text = readFileSync(join(ROOT, page), "utf8");
  return [...text.matchAll(/^```(\w*)\n(.*?)^```/gms)].map(({ 1: language, 2: code, index }) => ({
    place: `${page}:${text.slice(0, index).split("\n").length}`,
    kind: kindOf(language, code),
    code,
  }));
});

export const examples = (kind) => EXAMPLES.filter((example) => example.kind === kind);
