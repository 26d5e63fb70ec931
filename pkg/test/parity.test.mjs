// The wasm and the binary give identical decisions. These commands are only classified.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { Policy } from "shellvet";

import { largeCommand, largeForms } from "../../bench/lib/commands.mjs";
import { BINARY, ROOT } from "./support/files.mjs";

const MODES = ["default", "plan", "auto", "workspace", "yolo"];
const policy = new Policy();

function readCalls(path) {
  const lines = readFileSync(path, "utf8")
    .split("\n")
    .filter((line) => line.trim());
  return lines.map((line) => JSON.parse(line)).map(({ call, command }) => call ?? { command });
}

function inUtf16(decision, call) {
  const text = call.command ?? call.path ?? "";
  const bytes = Buffer.from(text);
  if (bytes.length === text.length) return decision;
  for (const part of [...decision.findings, ...decision.commands]) {
    part.span = part.span.map((offset) => bytes.toString("utf8", 0, offset).length);
  }
  return decision;
}

function compare(calls, mode, sandboxed) {
  assert.ok(calls.length > 0);
  const flags = ["--mode", mode, "--workspace", "/app", ...(sandboxed ? ["--sandboxed"] : [])];
  const output = execFileSync(BINARY, ["check", "--batch", ...flags], {
    input: calls.map((call) => JSON.stringify(call) + "\n").join(""),
    env: { HOME: "/home/agent" },
    encoding: "utf8",
    maxBuffer: Infinity,
  });
  const native = output
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));
  assert.equal(native.length, calls.length);
  const context = { mode, workspace: "/app", home: "/home/agent", sandboxed };
  calls.forEach((call, index) => {
    if (native[index].error) {
      assert.throws(() => policy.check(call, context), { code: "invalid" });
    } else {
      const decision = policy.check(call, context);
      assert.deepEqual({ call, decision }, { call, decision: inUtf16(native[index], call) });
    }
  });
}

const cases = join(ROOT, "tests/cases");
for (const name of readdirSync(cases).filter((name) => name.endsWith(".jsonl"))) {
  test(`${name}, in every mode`, () => {
    const calls = readCalls(join(cases, name));
    for (const mode of MODES) compare(calls, mode, mode === "workspace");
  });
}

test("text outside ASCII, and numbers past 32 bits", () => {
  const odd = ["é", "😀", "\u00a0", "\u2003", "\u0085", "\u202e", "\u{e0100}", "\ufeff", "١", "İ"];
  const numbers = ["4294967296", "4294967297", "18446744073709551617"];
  const commands = [
    ...odd.flatMap((c) => [`echo ${c} && sudo ls ${c}`, `ls${c}-l`, `echo {1..${c}}`, `${c}=1 ls`]),
    ...numbers.flatMap((n) => [`echo {1..${n}}`, `echo {1..9..${n}}`, `ls ${n}>f`, `ls >&${n}`]),
  ];
  compare(
    commands.map((command) => ({ command })),
    "workspace",
    true,
  );
});

function random(seed) {
  const below = (bound) => (seed = (seed * 48271) % 2147483647) % bound;
  return { below, pick: (choices) => choices[below(choices.length)] };
}

test("damaged commands, none of which makes the wasm trap", () => {
  const { below, pick } = random(2);
  const scraps = [..."'\"`\\\n(){}[]<>|;&#$= \r\0é\u{e0100}\ufdd0", "$(", "${", "((", "<<", ".."];
  const calls = readCalls(join(cases, "shell.jsonl"));
  const damaged = Array.from({ length: 6000 }, () => {
    const characters = [...pick(calls).command];
    for (let edits = 1 + below(3); edits > 0; edits--) {
      characters.splice(below(characters.length + 1), below(3), pick(scraps));
    }
    return { command: characters.join("") };
  });
  compare(damaged, "auto", false);
});

test("large commands, which 32-bit sizes and a small stack must not change", () => {
  const large = (bytes) => largeForms().map((form) => ({ command: largeCommand(form, bytes) }));
  compare([...large(600), ...large(60_000)], "workspace", true);
});

test("compound commands, sound and broken", () => {
  const { below, pick } = random(1);
  const forms = [
    ...["@ ; @", "@ \n @", "@ & @", "@ && @", "@ || @", "@ | @", "@ |& @", "! @", "time @"],
    ...["( @ )", "( @ & )", "{ @ ; }", "{ @ & }", "{ @ ; } >f", "echo $( @ )", "coproc { @ ; }"],
    ...["if @ ; then @ ; fi", "if @ ; then @ ; elif @ ; then @ ; else @ ; fi"],
    ...["while @ ; do @ ; done", "until @ ; do @ ; done <f", "for a in b ; do @ ; done"],
    ...["for ((;;)) ; do @ ; done", "for a ; { @ ; }", "select a in b ; do @ ; done"],
    ...["case a in esac", "case a in b|c) @ ;; (d) @ ;& e) ;;& *) @ ; esac"],
    ...["f ( ) { @ ; }", "f ( ) ( @ )", "function f { @ ; }", "f ( ) if @ ; then @ ; fi"],
  ];
  const simple = ["ls", "touch a", "a=b", "[[ a ]]", "((1))"];
  const script = (depth) =>
    depth === 0 ? pick(simple) : pick(forms).replaceAll("@", () => script(below(depth)));
  const commands = Array.from({ length: 6000 }, (_, count) => {
    const words = script(4).split(" ");
    if (count % 3 === 0) words.splice(below(words.length), below(2), pick(pick(forms).split(" ")));
    return { command: words.join(" ") };
  });
  compare(commands, "workspace", true);
});

if (process.env.SHELLVET_CORPUS) {
  test("the corpus in SHELLVET_CORPUS", () => {
    const calls = readCalls(process.env.SHELLVET_CORPUS);
    compare(calls, "auto", false);
    compare(calls, "workspace", true);
  });
}
