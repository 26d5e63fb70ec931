// Diffs: what an edit proposes, and what a preview found.

import type { Call, Change, RunResult } from "../generated/types.js";
import { counted, element, type Child } from "./dom.js";
import type { Folds } from "./folds.js";

/** More files than this start folded. */
const MAX_OPEN_FILES = 3;
const MAX_LISTED_FILES = 8;
/** The open files share them. */
const MAX_DIFF_LINES = 18;
const MAX_LINE_UNITS = 300;

const KINDS: Record<Change["kind"], string> = {
  created: "Created",
  changed: "Changed",
  deleted: "Deleted",
  renamed: "Renamed",
  mode: "Permissions",
};

const LINE_TAGS: Record<string, "ins" | "del" | undefined> = { "+": "ins", "-": "del" };

const linesOf = (text: string): string[] => (text ? text.replace(/\n$/, "").split("\n") : []);

function diffView(key: string, lines: string[], limit: number, folds: Folds): HTMLElement {
  const rows = folds.list(`diff ${key}`, lines, [limit, "line"], (line) => {
    const excess = folds.isOpen(`diff ${key}`) ? 0 : line.length - MAX_LINE_UNITS;
    return element(
      LINE_TAGS[line.charAt(0)] ?? "samp",
      line.startsWith("@") ? { class: "hunk" } : {},
      excess > 0 ? line.slice(0, MAX_LINE_UNITS) : line,
      excess > 0 && folds.button(`diff ${key}`, `Show ${counted(excess, "more character")}`),
    );
  });
  return element("pre", { class: "diff" }, rows);
}

/** What `editFile` or `writeFile` carries, which is all that is known without a preview. */
export function proposalView(call: Call, folds: Folds): Child {
  const { tool, search, replace, replaceAll, content } = call;
  if (tool !== "editFile" && tool !== "writeFile") return undefined;
  const removed = linesOf(search ?? "").map((line) => `-${line}`);
  const added = linesOf(replace ?? content ?? "").map((line) => `+${line}`);
  const title = tool === "writeFile" ? "New content" : replaceAll ? "Every match" : "One match";
  const summary = element("summary", {}, title);
  const diff = diffView("", [...removed, ...added], MAX_DIFF_LINES, folds);
  return element("details", { class: "file", open: "" }, summary, diff);
}

function changeView(change: Change, diffCount: number, folds: Folds): HTMLElement {
  const { kind, path, fileKind, from, oldMode, newMode, diff, summary } = change;
  const modes = oldMode && newMode && oldMode !== newMode && `${oldMode} → ${newMode}`;
  const heading = [
    element("b", { class: kind }, KINDS[kind]),
    " ",
    from && element("code", {}, from),
    from && " → ",
    element("code", {}, fileKind === "directory" ? `${path}/` : path),
    element(
      "span",
      { class: "note" },
      [modes, summary].map((note) => note && ` ${note}`),
    ),
  ];
  if (!diff) return element("div", { class: "file" }, element("div", {}, heading));
  const details = element("details", { class: "file" }, element("summary", {}, heading));
  const isFew = diffCount <= MAX_OPEN_FILES;
  const open = isFew || folds.isOpen(`diff ${path}`);
  const limit = isFew ? Math.floor(MAX_DIFF_LINES / diffCount) : MAX_DIFF_LINES;
  const show = (): void => details.append(diffView(path, linesOf(diff), limit, folds));
  if (open) show();
  else details.addEventListener("toggle", show, { once: true });
  details.open = open;
  return details;
}

export function changesView(changes: Change[], folds: Folds): Child[] {
  const diffCount = changes.filter(({ diff }) => diff).length;
  return folds.list("changes", changes, [MAX_LISTED_FILES, "change"], (change) =>
    changeView(change, diffCount, folds),
  );
}

export function previewView(result: RunResult, folds: Folds): Child {
  const { preview, stdout, stderr, exitCode, violations } = result;
  const changes = preview?.changes ?? [];
  const count = `${changes.length || "no"} ${changes.length === 1 ? "change" : "changes"}`;
  const failed = exitCode !== 0 ? `, and it exited with status ${exitCode}` : "";
  const output = (stdout + stderr).trimEnd();
  return element(
    "section",
    { class: "preview", part: "preview", "aria-label": "Preview" },
    element("strong", {}, preview ? `Preview: ${count}${failed}` : "The preview didn't finish"),
    changesView(changes, folds),
    preview?.refusal &&
      element(
        "p",
        { class: "error" },
        `This preview can't be applied, so approving runs the call itself. ${preview.refusal}`,
      ),
    violations.map(({ message }) => element("p", { class: "error" }, `Blocked: ${message}`)),
    output &&
      element(
        "pre",
        { class: "output", tabindex: "0", role: "region", "aria-label": "Output" },
        output,
      ),
  );
}
