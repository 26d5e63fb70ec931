import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { test } from "node:test";
import { gzipSync } from "node:zlib";

import { checkPermission, Policy, ShellvetError } from "shellvet";

const require = createRequire(import.meta.url);
const policy = new Policy();
const invalid = (message) => ({ name: "ShellvetError", code: "invalid", message });

test("CommonJS decides as ESM does", () => {
  const call = { command: "git status" };
  assert.deepEqual(new (require("shellvet").Policy)().check(call), policy.check(call));
});

test("a malformed call or context is an error that names the place", () => {
  const ls = { command: "ls" };
  assert.throws(
    () => policy.check({ ...ls, sandboxed: true }),
    invalid(/^call\.sandboxed: unknown/),
  );
  assert.throws(() => policy.check({ ...ls, hosts: ["a", 1] }), invalid(/^call\.hosts\[1\]: /));
  assert.throws(() => policy.check(ls, { mood: "yolo" }), invalid(/^context\.mood: unknown/));
  assert.throws(() => policy.check(ls, { mode: "YOLO" }), invalid(/^context\.mode: .*yolo/));
  assert.throws(() => policy.check(ls, "yolo"), invalid("context: expected an object"));
  for (const call of ["ls", null, undefined, ["runCommand", "ls"]]) {
    assert.throws(() => policy.check(call), invalid("call: expected an object"));
  }
});

test("a malformed policy is an error that names the place", () => {
  const rule = { behavior: "deny", content: "x" };
  const bad = (config, message) => assert.throws(() => new Policy(config), invalid(message));
  bad({ rules: [rule, { ...rule, comand: "x" }] }, /^rules\[1\]\.comand: unknown field/);
  bad({ sandbox: { network: { allowDomains: [] } } }, /^sandbox\.network\.allowDomains: /);
  bad({ rules: [{ ...rule, content: /x/ }] }, /^policy\.rules\[0\]\.content: .*RegExp/);
  bad({ overrides: new Map([["a", "off"]]) }, /^policy\.overrides: .*Map/);
  bad('mode = "auto"\nmdoe = 1', /^mdoe: unknown field/);
  bad("mode = auto", /^line 1, column 8: /);
  bad('{"mode": "auto",}', "line 1, column 17: trailing comma");
  bad("[]", /^line 1, column \d: /);
  bad([], "policy: expected an object");
  bad({ sandbox: { filesystem: { denyRead: ["$PWD/a"] } } }, /^sandbox\.filesystem\.denyRead: /);
  assert.throws(() => new Policy(null), ShellvetError);
});

test("a policy may be TOML or JSON text, with a BOM and CRLF", () => {
  const expected = new Policy({ mode: "auto", tools: { search: "network" } }).toJSON();
  assert.equal(expected.mode, "auto");
  const json = '\ufeff\r\n{"mode": "auto",\r\n"tools": {"search": "network"}}\r\n';
  assert.deepEqual(new Policy(json).toJSON(), expected);
  const toml = '\ufeff# Mine\r\nmode = "auto"\r\n\r\n[tools]\r\nsearch = "network"\r\n';
  assert.deepEqual(new Policy(toml).toJSON(), expected);
  assert.equal(new Policy(toml).check({ command: "touch a" }).verdict, "deny");
  assert.deepEqual(new Policy(expected).toJSON(), expected);
});

test("a lone surrogate is read as the U+FFFD that a shell would get", () => {
  const check = (odd) => policy.check({ command: `echo ${odd} '\\ud800'; sudo ls` });
  assert.deepEqual(check("\ud800"), check("\ufffd"));
  assert.deepEqual(check("\udc00"), check("\ufffd"));
});

test("a call is read as its JSON is", () => {
  const call = { command: '\ufeffls "é\\\n😀"\0; rm a', hosts: ["example.com"] };
  const wrapped = { command: "ls", toJSON: () => call };
  assert.deepEqual(policy.check(call), policy.check(wrapped));
  assert.throws(() => policy.check({ command: 1 }), invalid(/^call\.command: /));
  assert.throws(() => policy.check({ tool: "readFile", ...call }), invalid(/^call\.command is/));
});

test("checkPermission reads its own tools' input strictly, and any other's freely", () => {
  assert.throws(() => checkPermission("readFile", { file: "a" }, "auto"), invalid(/^call\.file/));
  for (const input of [{ query: "x", command: 1 }, "text", null, undefined, [1]]) {
    assert.equal(checkPermission("webSearch", input, "default"), "ask");
  }
});

test("checkPermission follows the mode and the path", () => {
  const verdicts = (tool, input) =>
    ["default", "plan", "auto", "workspace", "yolo"]
      .map((mode) => checkPermission(tool, input, mode))
      .join(" ");
  assert.equal(verdicts("editFile", { path: "src/a.js" }), "ask deny deny allow allow");
  assert.equal(verdicts("runCommand", { command: "ls" }), "ask ask allow allow allow");
  assert.equal(verdicts("lookUp", { word: "x" }), "ask ask allow ask allow");
  assert.equal(
    verdicts("lookUp", { word: "x", path: "~/.ssh/id_rsa" }),
    "deny deny deny deny deny",
  );
});

test("an oversized call is denied", () => {
  const command = "ls " + "a".repeat(100 << 20);
  assert.equal(policy.check({ command }, { mode: "yolo" }).verdict, "deny");
});

test("the deepest nesting neither traps nor hides a denied command", () => {
  for (const [open, close] of [
    ["$(", ")"],
    ["( ", " )"],
    ["{ ", "; }"],
    ["${a:-", "}"],
    ["eval ", ""],
    ["if ", "; then :; fi"],
  ]) {
    for (const depth of [39, 500, 5000]) {
      const command = open.repeat(depth) + "sudo ls" + close.repeat(depth);
      const { verdict } = policy.check({ command }, { mode: "yolo" });
      if (open !== "${a:-" || depth > 39) assert.equal(verdict, "deny", `${depth} of ${open}`);
    }
  }
});

test("a trap decides nothing, and the next call gets a sound instance", () => {
  const call = { command: "echo $(echo $(echo $(sudo ls)))" };
  const expected = policy.check(call, { mode: "yolo" });
  const outcomes = [];
  // On the way back from the end of the stack, each frame has a little more room than the last.
  const dive = () => {
    try {
      if (dive()) return true;
    } catch {
      // The stack ended.
    }
    try {
      outcomes.push(policy.check(call, { mode: "yolo" }));
      return true;
    } catch (error) {
      outcomes.push(error);
      return false;
    }
  };
  dive();
  assert.ok(outcomes.length > 1);
  assert.deepEqual(outcomes.at(-1), expected);

  const { decode } = TextDecoder.prototype;
  TextDecoder.prototype.decode = () => {
    throw new WebAssembly.RuntimeError("unreachable");
  };
  try {
    assert.throws(() => policy.check(call), { code: "internal" });
  } finally {
    TextDecoder.prototype.decode = decode;
  }
  assert.deepEqual(policy.check(call, { mode: "yolo" }), expected);
});

test("the wasm is at most 650 KB gzipped", () => {
  assert.ok(gzipSync(readFileSync(require.resolve("shellvet/shellvet.wasm"))).length <= 650_000);
});
