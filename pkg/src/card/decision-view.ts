// The call, the reasons for its verdict, and what it will be given.

import type { Call, Config, Context, Decision, Finding } from "../generated/types.js";
import { element, type Child } from "./dom.js";

/** A mode's finding covers a whole command, so it yields to a rule's, which is about its words. */
function weight({ source, verdict }: Finding): number {
  return (source === "mode" ? 0 : 2) + (verdict === "deny" ? 2 : 1);
}

const MARK_CLASSES = ["", "ask mode", "deny mode", "ask", "deny"];

const isWhole = ({ span }: Finding, text: string): boolean => span[1] - span[0] >= text.length;

/** The findings that explain the verdict. What would merely ask doesn't matter to a denial. */
export function reasons({ verdict, findings }: Decision): Finding[] {
  return findings.filter((finding) => verdict !== "allow" && finding.verdict === verdict);
}

/** The text, with each stretch marked by the weightiest finding that covers it. */
function marked(text: string, findings: Finding[]): Child[] {
  const weights = new Uint8Array(text.length);
  for (const finding of [...findings].sort((a, b) => weight(a) - weight(b))) {
    if (finding.source === "mode" && isWhole(finding, text)) continue;
    weights.fill(weight(finding), ...finding.span);
  }
  const pieces: Child[] = [];
  for (let start = 0, end = 1; start < text.length; end++) {
    if (weights[end] === weights[start]) continue;
    const name = MARK_CLASSES[weights[start] ?? 0];
    const piece = text.slice(start, end);
    pieces.push(name ? element("mark", { class: name }, piece) : piece);
    start = end;
  }
  return pieces;
}

/** It is never cut short or scrolled: all of it stands between the heading and the buttons. */
export function callView(call: Call, findings: Finding[]): Child[] {
  const subject = marked(call.command ?? call.path ?? "", findings);
  const tool = call.command == null && element("span", { class: "tool" }, `${call.tool} `);
  return [
    element("pre", { class: "command", part: "command" }, tool, subject),
    call.description &&
      element("p", { class: "note" }, "The agent says: ", element("q", {}, call.description)),
  ];
}

export function findingsView(call: Call, findings: Finding[]): Child {
  const text = call.command ?? call.path ?? "";
  const items = findings.map((finding) => {
    const { verdict, message, rule, source, span, instead } = finding;
    const words = Array.from(text.slice(span[0], Math.min(span[1], span[0] + 200)));
    const quoted = words.slice(0, 40).join("") + (words.length > 40 ? "…" : "");
    const part = quoted !== "" && !isWhole(finding, text) && element("code", {}, quoted);
    // shellvet's own messages say what the words do. The policy's are shown as written.
    const lead = source === "policy" ? [part, part && ": "] : [part || "This", " "];
    return element(
      "li",
      { class: verdict },
      ...lead,
      `${message} `,
      element("span", { class: "rule" }, rule),
      instead && element("div", { class: "note" }, `Instead: ${instead}`),
    );
  });
  return items.length > 0 && element("ul", { class: "findings", "aria-label": "Reasons" }, items);
}

function codes(values: string[]): Child[] {
  return values.flatMap((value, index) => [index > 0 && ", ", element("code", {}, value)]);
}

function reach(hosts: string[], config: Config): Child[] {
  if (hosts.length === 0) return ["No network"];
  const { allowedDomains = ["*"], deniedDomains = [] } = config.sandbox?.network ?? {};
  const reachable = hosts.includes("*") ? allowedDomains : hosts;
  const except = deniedDomains.length > 0 ? [", except ", ...codes(deniedDomains)] : [];
  return [...(reachable.includes("*") ? ["Any public host"] : codes(reachable)), ...except];
}

export function grantView({ grant }: Decision, context: Context, config: Config): Child {
  const row = (term: string, ...value: Child[]) =>
    element("div", {}, element("dt", {}, term), element("dd", {}, value));
  if (grant.unsandboxed || !context.sandboxed) {
    const warning = "Runs outside the sandbox, with all of your access";
    return element("dl", { class: "grant open" }, row("Not confined", warning));
  }
  const workspace = context.workspace ? element("code", {}, context.workspace) : "The workspace";
  const others = config.sandbox?.filesystem?.allowWrite ?? [];
  const writable = [workspace, others.length > 0 && ", ", ...codes(others)];
  return element(
    "dl",
    { class: "grant" },
    row("Can change", ...(grant.write ? writable : ["Nothing but its scratchpad"])),
    grant.paths && row("If you approve", ...codes(grant.paths)),
    row("Can reach", ...reach(grant.hosts, config)),
  );
}

/** The engine offers a `content` only for a command's exact text, and a `path` only to confine. */
export function alwaysAllowView({ alwaysAllow = [] }: Decision): Child {
  const rules = alwaysAllow.flatMap(({ tool, command, content, path }, index): Child[] => [
    index > 0 && ", ",
    ...(content ? ["a command exactly as written here"] : codes([command ?? tool ?? ""].flat())),
    path && " inside the workspace",
  ]);
  const title = JSON.stringify(alwaysAllow);
  return element("p", { class: "note", id: "covers", title }, "Always allow covers ", rules, ".");
}
