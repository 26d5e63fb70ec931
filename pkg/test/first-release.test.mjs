// The first release's policy files still mean what its manual said. The docs tests run its programs.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { Policy } from "shellvet";

import { ROOT } from "./support/files.mjs";
import { examples, FIRST_MANUAL } from "./support/manual.mjs";
import { openSandbox } from "./support/sandbox.mjs";

const STARTER = readFileSync(join(ROOT, "tests/first-release/starter.toml"), "utf8");

const policyWith = (text) =>
  examples("toml").find(({ place, code }) => place.startsWith(FIRST_MANUAL) && code.includes(text))
    .code;

function assertVerdicts(policy, expected, context = {}) {
  const rules = new Policy(policy);
  const verdict = (command) => rules.check({ command }, { workspace: "/app", ...context }).verdict;
  const found = Object.keys(expected).map((command) => [command, verdict(command)]);
  assert.deepEqual(Object.fromEntries(found), expected);
}

test("the starter policy", () => {
  for (const sandboxed of [false, true]) {
    const expected = {
      "git status": "allow",
      "mkdir build": "allow",
      "rm -r build": "ask",
      "curl https://example.com/": "ask",
      "git push --force": "deny",
    };
    assertVerdicts(STARTER, expected, { sandboxed });
  }
});

test("rules, overrides and the ceiling", () => {
  const expected = {
    "mkdir build": "allow",
    "rm -r build": "ask",
    "terraform  destroy": "deny",
    "npm --tag next publish": "ask",
    "npm run publish-docs": "allow",
    "curl https://docs.example.com/": "ask",
    "curl https://example.org/": "deny",
  };
  assertVerdicts(policyWith("no-publish"), expected, { sandboxed: true });
});

test("a program's spec", () => {
  const expected = {
    "report -v --format json data.csv": "allow",
    "report -o out.txt data.csv": "deny",
  };
  assertVerdicts(policyWith("[programs.report]"), expected, { mode: "auto" });
});

test("hosts", () => {
  const expected = { "curl https://example.com/": "ask", "curl https://a.example.org/": "deny" };
  assertVerdicts(policyWith("deniedDomains"), expected, { mode: "workspace", sandboxed: true });
});

test("files in the sandbox", async (t) => {
  const files = {
    ".env.test": "shown",
    "data.sqlite": "hidden",
    "migrations/1.sql": "kept",
    "test/fixtures/a.pem": "old",
    "try.sh": "cat .env.test data.sqlite; printf new | tee migrations/1.sql test/fixtures/a.pem",
  };
  const { box, read } = await openSandbox(t, { files, policy: policyWith("denyRead") });
  assert.equal((await box.run({ command: "sh try.sh" })).stdout, "shownnew");
  assert.deepEqual([read("migrations/1.sql"), read("test/fixtures/a.pem")], ["kept", "new"]);
});
