// JavaScript values as the JSON that the Rust side reads.

import { ShellvetError } from "./errors.js";

/** Well past the largest call that is read, so a clipped call is still denied for its size. */
const CLIP_UNITS = 1 << 21;

export function requireObject(value: unknown, place: string): asserts value is object {
  if (typeof value !== "object" || value === null || Array.isArray(value)) {
    throw new ShellvetError("invalid", `${place}: expected an object`);
  }
}

/** A lone surrogate becomes U+FFFD, as it does on its way to a shell or a file. */
export function toJson(value: object): string {
  const json = JSON.stringify(value);
  if (!json.includes("\\ud")) return json;
  return JSON.stringify(value, (_, item: unknown) =>
    typeof item === "string" ? item.toWellFormed() : item,
  );
}

/** A call's JSON, and beside it the command, which would be slow to escape and to read back. */
export function withCommandApart(call: object): [json: string, command?: string] {
  const rest: { command?: unknown } = { ...call };
  const { command } = rest;
  if (typeof command !== "string" || "toJSON" in call) return [toJson(call)];
  rest.command = undefined;
  return [toJson(rest), command];
}

/** Spares an oversized call from being copied whole, only to be denied. */
export function clipped<Call extends object>(call: Call): Call {
  let result = call;
  for (const key in call) {
    const value = call[key];
    if (typeof value === "string" && value.length > CLIP_UNITS) {
      result = { ...result, [key]: value.slice(0, CLIP_UNITS) };
    }
  }
  return result;
}

/** Refuses what JSON would drop in silence, such as a Map or a function. */
export function requirePlainData(value: unknown, place: string): void {
  const kind = Object.prototype.toString.call(value).slice("[object ".length, -1);
  if (kind === "Object" || kind === "Array") {
    for (const [key, item] of Object.entries(value as object)) {
      requirePlainData(item, kind === "Array" ? `${place}[${key}]` : `${place}.${key}`);
    }
  } else if (!["String", "Number", "Boolean", "Null", "Undefined"].includes(kind)) {
    throw new ShellvetError("invalid", `${place}: expected plain JSON data, not a ${kind}`);
  }
}
