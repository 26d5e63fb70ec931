// A command, with the words that decide it marked. A long one is folded around those words.
import type { Finding } from "../generated/types.js";
import { counted, element, type Child } from "./dom.js";
import type { Folds } from "./folds.js";

type Range = [start: number, end: number];

const WHOLE = { lines: 10, units: 500 };
const HEAD = { lines: 3, units: 160 };
/** What is kept around a finding, and of the end. */
const EXCERPT_UNITS = 80;
const MAX_EXCERPTS = 3;
const MARK_CLASSES = ["", "ask mode", "deny mode", "ask", "deny"];

/** A mode's finding covers a whole command, so it yields to a rule's, which is about its words. */
function weight({ source, verdict }: Finding): number {
  return (source === "mode" ? 0 : 2) + (verdict === "deny" ? 2 : 1);
}

export const isWhole = ({ span }: Finding, text: string): boolean =>
  span[1] - span[0] >= text.length;

/** For each unit of the text, the weight of the weightiest finding that covers it. */
function weigh(text: string, findings: Finding[]): Uint8Array {
  const weights = new Uint8Array(text.length);
  for (const finding of [...findings].sort((a, b) => weight(a) - weight(b))) {
    const saysNothing = isWhole(finding, text) && ["mode", "unreadable"].includes(finding.source);
    if (!saysNothing) weights.fill(weight(finding), ...finding.span);
  }
  return weights;
}

function marked(text: string, weights: Uint8Array, [from, to]: Range): Child[] {
  const pieces: Child[] = [];
  for (let start = from, end = from + 1; start < to; end++) {
    if (end < to && weights[end] === weights[start]) continue;
    const name = MARK_CLASSES[weights[start] ?? 0];
    const piece = text.slice(start, end);
    pieces.push(name ? element("mark", { class: name }, piece) : piece);
    start = end;
  }
  return pieces;
}

const headLength = (text: string, { lines, units }: typeof HEAD): number =>
  text.slice(0, units).split("\n").slice(0, lines).join("\n").length;

/** The start, the end, and the first words of each of the first findings, in order. */
function excerpts(text: string, findings: Finding[]): Range[] {
  const around = (at: number): Range => {
    const lineStart = text.slice(0, at).lastIndexOf("\n") + 1;
    const length = headLength(text.slice(at), { lines: 1, units: EXCERPT_UNITS });
    return [Math.max(lineStart, at - EXCERPT_UNITS / 2), at + length];
  };
  const firsts = findings.filter((it, at) => findings.findIndex((x) => x.rule === it.rule) === at);
  const places = firsts.slice(0, MAX_EXCERPTS).map(({ span }) => span[0]);
  const ranges = [...places, text.trimEnd().length].map(around).sort((a, b) => a[0] - b[0]);
  const merged: Range[] = [[0, headLength(text, HEAD)]];
  for (const [start, end] of ranges) {
    const last = merged.at(-1);
    if (last && start <= last[1] + 1) last[1] = Math.max(last[1], end);
    else merged.push([start, end]);
  }
  // No cut goes through a surrogate pair.
  const whole = (at: number): number => at + Number(/[\udc00-\udfff]/.test(text.charAt(at)));
  return merged.map(([start, end]) => [whole(start), whole(end)]);
}

export function commandView(text: string, findings: Finding[], folds: Folds): Child[] {
  const weights = weigh(text, findings);
  if (headLength(text, WHOLE) === text.length || folds.isOpen("command")) {
    return marked(text, weights, [0, text.length]);
  }
  return excerpts(text, findings).flatMap((range, index, all) => {
    const hidden = text.slice(range[1], all[index + 1]?.[0] ?? range[1]);
    const lines = hidden.split("\n").length - 2;
    const amount =
      lines > 1 ? counted(lines, "more line") : counted(hidden.length, "more character");
    const fold = hidden !== "" && folds.button("command", `Show ${amount}`);
    return [...marked(text, weights, range), fold];
  });
}
