import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";

import { openSandbox } from "./support/sandbox.mjs";

const append = { command: "echo x >> log" };

test("onAsk approves one call once", async (t) => {
  const asked = [];
  const onAsk = (decision, call) => asked.push([decision.verdict, call.command]) > 0;
  const { box, read } = await openSandbox(t, { mode: "default", onAsk });
  await box.run(append);
  await box.run(append);
  assert.deepEqual(asked, Array(2).fill(["ask", append.command]));
  assert.equal(read("log"), "x\nx\n");
});

test("only true approves", async (t) => {
  const { box, read } = await openSandbox(t, { mode: "default" });
  assert.equal((await box.run(append)).refusal, "needsApproval");
  for (const answer of [undefined, null, "no", 1, {}]) {
    assert.equal((await box.run(append, { onAsk: () => answer })).refusal, "needsApproval");
  }
  const error = new Error("no terminal");
  await assert.rejects(box.run(append, { onAsk: () => Promise.reject(error) }), error);
  assert.equal(read("log"), null);
});

test("a rejected call is not asked again, however it is written, until it is cleared", async (t) => {
  let asked = 0;
  const { box } = await openSandbox(t, { mode: "default", onAsk: () => ++asked > 1 });
  assert.equal((await box.run({ command: "touch a" })).refusal, "rejected");
  assert.equal((await box.run({ command: "touch   'a'" })).refusal, "rejected");
  assert.equal(asked, 1);
  await box.clearRejections();
  assert.equal((await box.run({ command: "touch a" })).exitCode, 0);
});

test('"always" runs the call, and stops it from asking', async (t) => {
  let asked = 0;
  const { box } = await openSandbox(t, { mode: "default", onAsk: () => ++asked && "always" });
  assert.equal((await box.run({ command: "ls" })).exitCode, 0);
  assert.equal((await box.run({ command: "ls" })).exitCode, 0);
  assert.equal(asked, 1);
  assert.equal(box.policy.rules.length, 1);
});

test("a mode switched during the question wins", async (t) => {
  const { box, read } = await openSandbox(t, { mode: "default" });
  const onAsk = () => box.setMode("plan").then(() => true);
  assert.equal((await box.run(append, { onAsk })).refusal, "denied");
  assert.equal(read("log"), null);
});

test("aborting during the question withdraws it", async (t) => {
  const { box, read } = await openSandbox(t, { mode: "default" });
  const controller = new AbortController();
  let answered;
  const onAsk = (_, __, { signal }) => {
    controller.abort();
    return (answered = once(signal, "abort").then(() => true));
  };
  await assert.rejects(box.run(append, { onAsk, signal: controller.signal }), {
    name: "AbortError",
  });
  await answered;
  await box.jobs();
  assert.equal(read("log"), null);
});

test("a token approves across two requests: once, and only its own call", async (t) => {
  const { box, read } = await openSandbox(t, { mode: "default", files: { "sub/a": "" } });
  const token = async () => (await box.check(append)).token;
  const refusal = async (call, options) => (await box.run(call, options)).refusal;
  const approval = await token();
  assert.equal(await refusal(append, { approval }), undefined);
  assert.equal(await refusal(append, { approval }), "approvalInvalid");
  assert.equal(await refusal(append, { approval: "forged" }), "approvalInvalid");
  const edited = { command: "echo y >> log" };
  assert.equal(await refusal(edited, { approval: await token() }), "approvalInvalid");
  assert.equal(await refusal(append, { approval: await token(), cwd: "sub" }), "approvalInvalid");
  const voided = await token();
  await box.reject(append);
  assert.ok(await refusal(append, { approval: voided }));
  assert.equal((await box.check(append)).rejected, true);
  assert.deepEqual([read("log"), read("sub/log")], ["x\n", null]);
  const events = new Set((await box.audit()).map(({ event }) => event));
  for (const event of ["decision", "approval", "refusal", "exit"]) assert.ok(events.has(event));
});

test("onPathAsk is asked about a protected path that a script meets", async (t) => {
  const asked = [];
  const onPathAsk = ({ paths }, call) => asked.push([paths, call.command]) && paths[0] === ".env";
  const files = { "setup.sh": "echo A=1 > .env; echo {} > .mcp.json" };
  const { box, read } = await openSandbox(t, { files, onPathAsk });
  const { violations } = await box.run({ command: "bash setup.sh" });
  assert.deepEqual(asked, [
    [[".env"], "bash setup.sh"],
    [[".mcp.json"], "bash setup.sh"],
  ]);
  assert.deepEqual([read(".env"), read(".mcp.json")], ["A=1\n", null]);
  assert.equal(violations[0].target, ".mcp.json");
});
