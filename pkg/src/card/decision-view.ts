// The call, the reasons for its verdict, and what it will be given.
import type { Call, Config, Context, Decision, Finding } from "../generated/types.js";
import { commandView, isWhole } from "./command-view.js";
import { codes, element, type Child } from "./dom.js";
import type { Folds } from "./folds.js";

const MAX_REASONS = 3;
const MAX_QUOTES = 2;
const MAX_QUOTED_CHARACTERS = 40;
const MAX_DESCRIPTION_UNITS = 200;

const subjectOf = (call: Call): string => call.command ?? call.input ?? call.path ?? "";

/** The findings that explain the verdict. What would merely ask doesn't matter to a denial. */
export function reasons({ verdict, findings }: Decision): Finding[] {
  return findings.filter((finding) => verdict !== "allow" && finding.verdict === verdict);
}

export function callView(
  call: Call,
  { cwd, workspace }: Context,
  findings: Finding[],
  folds: Folds,
): Child[] {
  const name = [call.tool, call.job, call.checkpoint].filter(Boolean).join(" ");
  const tool = call.command == null && element("span", { class: "tool" }, `${name} `);
  const isElsewhere = call.command != null && cwd && cwd !== workspace;
  const subject = commandView(subjectOf(call), findings, folds);
  const said = call.description?.slice(0, MAX_DESCRIPTION_UNITS);
  const quote = said && element("q", {}, said, said !== call.description && "…");
  return [
    element("pre", { class: "command", part: "command" }, tool, subject),
    isElsewhere && element("p", { class: "note", id: "cwd" }, "In ", element("code", {}, cwd)),
    quote && element("p", { class: "note" }, "The agent says: ", quote),
  ];
}

function quote(text: string, [start, end]: Finding["span"]): string {
  const characters = Array.from(text.slice(start, Math.min(end, start + 200)));
  const isCut = characters.length > MAX_QUOTED_CHARACTERS;
  return characters.slice(0, MAX_QUOTED_CHARACTERS).join("") + (isCut ? "…" : "");
}

/** Findings that say the same thing. Their `instead` is advice for the model, so it is left out. */
function reasonView(text: string, alike: [Finding, ...Finding[]]): Child {
  const [{ verdict, message, rule, source }] = alike;
  const partial = alike.filter((finding) => !isWhole(finding, text));
  const quotes = [...new Set(partial.map(({ span }) => quote(text, span)))].filter(Boolean);
  const words = [...codes(quotes.slice(0, MAX_QUOTES)), quotes.length > MAX_QUOTES && " and more"];
  // shellvet's own messages say what the words do. The policy's are shown as written.
  const isApart = source === "policy" || quotes.length > 1;
  const lead = quotes.length > 0 ? [...words, isApart ? ": " : " "] : [!isApart && "This "];
  const name = element("span", { class: "rule" }, rule);
  return element("li", { class: verdict }, lead, `${message} `, name);
}

export function findingsView(call: Call, findings: Finding[], folds: Folds): Child {
  const groups = new Map<string, [Finding, ...Finding[]]>();
  for (const finding of findings) {
    const key = `${finding.rule} ${finding.message}`;
    if (!groups.get(key)?.push(finding)) groups.set(key, [finding]);
  }
  const items = folds.list("reasons", [...groups.values()], [MAX_REASONS, "reason"], (alike) =>
    reasonView(subjectOf(call), alike),
  );
  return items.length > 0 && element("ul", { class: "findings", "aria-label": "Reasons" }, items);
}

/** `unconfined` is the decision on the same call without the sandbox. */
export function whyAllowedView(
  { findings }: Decision,
  unconfined: Decision,
  mode: string,
  config: Config,
): Child {
  const names = [...new Set(findings.map(({ rule }) => rule))].map((name) => {
    const rule = config.rules?.find((_, index) => `rules[${index}]` === name);
    return [rule?.command ?? name].flat().join(" | ");
  });
  const rules = names.length === 1 ? "the rule " : "the rules ";
  const outside = unconfined.verdict === "ask" ? "need approval" : "be denied";
  return element(
    "p",
    { id: "why" },
    names.length > 0 ? ["Allowed by ", rules, ...codes(names)] : `Allowed by ${mode} mode`,
    unconfined.verdict === "allow"
      ? "."
      : `, only because it runs in the sandbox. Outside, it would ${outside}.`,
  );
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
    ...(grant.credentials ?? []).map(({ name, host, requests = [] }) =>
      host
        ? row("Can use", ...codes([name]), " at ", ...codes([host]), " for ", ...codes(requests))
        : row("Is handed", ...codes([name])),
    ),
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
