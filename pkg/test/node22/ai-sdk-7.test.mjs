import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { buffer, text } from "node:stream/consumers";
import { test } from "node:test";

import * as sdk from "ai-v7";
import { createSandboxSession, createToolApproval, createTools } from "shellvet/ai-sdk";
import { z } from "zod";

import { modelThatCalls, requester, testAiSdk } from "../support/ai-sdk-suite.mjs";
import { isRunning, longTime, openSandbox, until } from "../support/sandbox.mjs";

testAiSdk(sdk);

test("a toolApproval that skips the person runs nothing that asks", async (t) => {
  const { box, read } = await openSandbox(t, { mode: "default" });
  for (const status of [undefined, "approved"]) {
    const model = modelThatCalls("runCommand", { command: "touch made" });
    const request = requester(sdk, "generateText", box, model, { toolApproval: () => status });
    assert.equal((await request()).output.value.status, "refused");
  }
  assert.equal(read("made"), null);
});

test("createToolApproval asks without needsApproval, and leaves other tools alone", async (t) => {
  const { box, read } = await openSandbox(t, { mode: "default" });
  const runCommand = { ...createTools(box).runCommand, needsApproval: undefined };
  const tools = { runCommand, other: sdk.tool({ inputSchema: z.object({}) }) };
  const toolApproval = createToolApproval(tools);
  assert.deepEqual(Object.keys(toolApproval), ["runCommand"]);
  const model = modelThatCalls("runCommand", { command: "echo x >> log" });
  const request = requester(sdk, "streamText", box, model, { tools, toolApproval });
  const first = await request();
  assert.deepEqual([first.asked, read("log")], [true, null]);
  await request(first.answered(true));
  await box.setMode("workspace");
  assert.deepEqual([(await request()).asked, read("log")], [false, "x\nx\n"]);
});

test("where the host asks about an allowed call, approving runs it once", async (t) => {
  for (const onAsk of [undefined, () => false]) {
    const { box } = await openSandbox(t, { files: { a: "" }, onAsk });
    const model = modelThatCalls("runCommand", { command: "ls" });
    const settings = { toolApproval: { runCommand: "user-approval" } };
    const request = requester(sdk, "generateText", box, model, settings);
    const approved = (await request()).answered(true);
    assert.equal((await request(approved)).output.value.stdout, "a\n");
    assert.equal((await request(approved)).output.value.status, "refused");
  }
});

test("a tool of the host's runs in the session, under the policy", async (t) => {
  const { box, read } = await openSandbox(t, { mode: "auto", files: { "sub/a": "text" } });
  const shell = sdk.tool({
    inputSchema: z.object({ command: z.string() }),
    execute: ({ command }, options) =>
      options.experimental_sandbox.run({ command, workingDirectory: "sub" }),
  });
  const settings = { tools: { shell }, experimental_sandbox: createSandboxSession(box) };
  const run = async (command) =>
    (await requester(sdk, "generateText", box, modelThatCalls("shell", { command }), settings)())
      .output.value;
  assert.deepEqual(await run("cat a"), { exitCode: 0, stdout: "text", stderr: "" });
  const { exitCode, stderr } = await run("touch made");
  assert.deepEqual([exitCode, read("sub/made")], [126, null]);
  assert.match(stderr, /auto/);
});

test("the session's processes", async (t) => {
  const session = createSandboxSession((await openSandbox(t)).box);
  const command = "yes | head -c 100000";
  assert.equal((await session.run({ command })).stdout.length, 100_000);
  const { stdout, stdoutLength } = await session.run({ command, maxOutputLength: 3 });
  assert.deepEqual([stdout, stdoutLength], ["y\ny", 100_000]);

  const child = await session.spawn({ command: 'echo "$A"; echo b >&2; exit 3', env: { A: "a" } });
  assert.deepEqual(await child.wait(), { exitCode: 3 });
  assert.deepEqual([await text(child.stdout), await text(child.stderr)], ["a\n", "b\n"]);

  const binary = await session.spawn({ command: String.raw`printf '\xff\0'` });
  assert.deepEqual([...(await buffer(binary.stdout))], [255, 0]);

  const time = longTime();
  const sleeper = await session.spawn({ command: `sleep ${time}` });
  await until(() => isRunning(time));
  await sleeper.kill();
  assert.deepEqual(await sleeper.wait(), { exitCode: 137 });
  await until(() => !isRunning(time));

  const controller = new AbortController();
  const aborted = await session.spawn({ command: "sleep 9999", abortSignal: controller.signal });
  controller.abort(new Error("enough"));
  await assert.rejects(aborted.wait(), /enough/);
});

test("the session's files", async (t) => {
  const big = randomBytes(1_500_000);
  const policy = { rules: [{ behavior: "deny", path: "kept$" }] };
  const { box, workspace, read } = await openSandbox(t, { policy, files: { big, kept: "" } });
  const session = createSandboxSession(box);
  assert.ok(big.equals(await session.readBinaryFile({ path: "big" })));

  const bytes = Uint8Array.of(0, 255, 128);
  await session.writeFile({ path: "d/bytes", content: ReadableStream.from([bytes, bytes]) });
  assert.deepEqual([...(await session.readBinaryFile({ path: "d/bytes" }))], [...bytes, ...bytes]);
  const path = "d/it's $(here)";
  await session.writeTextFile({ path, content: "1\né\n3\n", encoding: "latin1" });
  const lines = { encoding: "latin1", startLine: 2, endLine: 3 };
  assert.equal(await session.readTextFile({ path, ...lines }), "é\n3");

  symlinkSync("bytes", join(workspace, "d/link"));
  assert.deepEqual(await session.stat({ path: "d/link" }), { type: "file", size: 6 });
  assert.equal((await session.stat({ path: "d" })).type, "directory");
  assert.equal(await session.deleteFile({ path }), true);
  assert.equal(await session.deleteFile({ path }), false);
  assert.deepEqual(await session.listDirectory({ path: "d" }), [
    { name: "bytes", type: "file" },
    { name: "link", type: "symlink" },
  ]);
  for (const method of ["readFile", "readBinaryFile", "readTextFile", "stat", "listDirectory"]) {
    assert.equal(await session[method]({ path: "absent" }), null, method);
  }
  await assert.rejects(session.deleteFile({ path: "d" }), /directory/);
  await assert.rejects(session.deleteFile({ path: "kept" }), /policy/);
  await assert.rejects(session.writeTextFile({ path: ".env", content: "x" }));
  assert.deepEqual([read("kept"), read(".env")], ["", null]);
});
