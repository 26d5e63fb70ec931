import type { Call, Decision } from "../generated/types.js";

/** The runner counts a decision's spans in bytes, and JavaScript in UTF-16 units. */
export function convertSpans(decision: Decision, call: Call): void {
  const text = call.command ?? call.input ?? call.path ?? "";
  if (Buffer.byteLength(text) === text.length) return;
  const bytes = Buffer.from(text);
  const parts = [...decision.findings, ...decision.commands];
  const units = new Map<number, number>();
  let [done, count] = [0, 0];
  for (const offset of parts.flatMap((part) => part.span).sort((a, b) => a - b)) {
    count += bytes.toString("utf8", done, offset).length;
    done = offset;
    units.set(offset, count);
  }
  for (const part of parts) {
    part.span = [units.get(part.span[0]) ?? 0, units.get(part.span[1]) ?? 0];
  }
}
