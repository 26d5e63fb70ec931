// What must hold on every version of the AI SDK.

import assert from "node:assert/strict";
import { describe, test } from "node:test";

import { createTools, previewToolCall, recheckToolCall, recordRejections } from "shellvet/ai-sdk";

import { openSandbox } from "./sandbox.mjs";

const append = { command: "echo x >> log" };

/** A model that answers a user's message with this call, and anything else with nothing. */
export function modelThatCalls(toolName, input) {
  const usage = { inputTokens: { total: 0 }, outputTokens: { total: 0 } };
  const seen = [];
  function respond(options) {
    seen.push(options);
    const calls = options.prompt.at(-1).role === "user";
    const call = {
      type: "tool-call",
      toolCallId: "call_0",
      toolName,
      input: JSON.stringify(input),
    };
    const finishReason = { unified: calls ? "tool-calls" : "stop" };
    return { content: calls ? [call] : [], finishReason, usage, warnings: [] };
  }
  return {
    seen,
    specificationVersion: "v3",
    provider: "test",
    modelId: "test",
    supportedUrls: {},
    doGenerate: async (options) => respond(options),
    async doStream(options) {
      const { content, finishReason } = respond(options);
      return { stream: ReadableStream.from([...content, { type: "finish", finishReason, usage }]) };
    },
  };
}

/** One request, with tools of its own as an HTTP handler would make them. */
export function requester(sdk, method, box, model, settings = {}) {
  return async (messages = [{ role: "user", content: "go" }]) => {
    const options = { model, messages, tools: createTools(box), stopWhen: sdk.stepCountIs(3) };
    const result = await sdk[method]({ ...options, ...settings });
    const added = (await result.responseMessages) ?? (await result.response).messages;
    const history = JSON.parse(JSON.stringify([...messages, ...added]));
    const parts = added.flatMap(({ content }) => content);
    const request = parts.find(({ type }) => type === "tool-approval-request");
    const response = { type: "tool-approval-response", approvalId: request?.approvalId };
    return {
      asked: Boolean(request),
      output: parts.find(({ type }) => type === "tool-result")?.output,
      answered: (approved, reason) => [
        ...history,
        { role: "tool", content: [{ ...response, approved, reason }] },
      ],
    };
  };
}

export function testAiSdk(sdk) {
  globalThis.AI_SDK_LOG_WARNINGS = false;

  test("the schemas that the model sees are strict, and hold no internal field", async (t) => {
    const { box, read } = await openSandbox(t);
    const model = modelThatCalls("runCommand", { ...append, mode: "yolo" });
    const { output } = await requester(sdk, "generateText", box, model)();
    assert.deepEqual([output.type, read("log")], ["error-text", null]);
    const fields = model.seen[0].tools.map(({ name, description, inputSchema }) => {
      assert.ok(description);
      assert.equal(inputSchema.additionalProperties, false);
      return `${name}: ${Object.keys(inputSchema.properties).join(" ")}`;
    });
    assert.deepEqual(fields, [
      "runCommand: command description timeout hosts paths",
      "readFile: path offset length",
      "writeFile: path content",
      "editFile: path search replace replaceAll",
      "listDirectory: path",
      "undo: checkpoint",
    ]);
  });

  test("file and job tools", async (t) => {
    const { box } = await openSandbox(t);
    const settings = { tools: createTools(box, { backgroundJobs: true }) };
    const use = async (name, input) =>
      (await requester(sdk, "generateText", box, modelThatCalls(name, input), settings)()).output
        .value;
    await use("writeFile", { path: "a.txt", content: "one" });
    await use("editFile", { path: "a.txt", search: "one", replace: "two" });
    assert.equal((await use("readFile", { path: "a.txt" })).stdout, "two");
    assert.match((await use("listDirectory", { path: "." })).stdout, /a\.txt/);
    const { job } = await use("runCommand", {
      command: "echo up; sleep 9999",
      runInBackground: true,
    });
    assert.equal((await use("jobOutput", { job, wait: 60_000 })).stdout, "up\n");
    assert.equal((await use("stopJob", { job })).job.status, "cancelled");
  });

  test("output streams, and the model sees all of it", async (t) => {
    const { box } = await openSandbox(t);
    const command = "echo one; until [ -e go ]; do sleep 0.01; done; echo two";
    const model = modelThatCalls("runCommand", { command });
    const options = { model, prompt: "go", tools: createTools(box), stopWhen: sdk.stepCountIs(2) };
    for await (const { output } of sdk.streamText(options).fullStream) {
      if (output?.status === "running" && output.stdout === "one\n") await box.writeFile("go", "");
    }
    const { value } = model.seen[1].prompt.at(-1).content[0].output;
    assert.deepEqual(value, { status: "exited", exitCode: 0, stdout: "one\ntwo\n", stderr: "" });
  });

  for (const method of ["generateText", "streamText"]) {
    describe(method, () => {
      async function start(t, options, input = append) {
        const opened = await openSandbox(t, { mode: "default", ...options });
        const request = requester(sdk, method, opened.box, modelThatCalls("runCommand", input));
        return { ...opened, request, first: await request() };
      }

      test("an allowed call runs, and a denied one tells the model why", async (t) => {
        const allowed = await start(t, { mode: "workspace" });
        assert.deepEqual([allowed.first.asked, allowed.read("log")], [false, "x\n"]);
        const denied = await start(t, { mode: "plan" });
        assert.deepEqual([denied.first.asked, denied.read("log")], [false, null]);
        assert.match(denied.first.output.value.stderr, /plan/);
      });

      test("onAsk, where there is one, is asked instead of the SDK", async (t) => {
        const { first, read } = await start(t, { onAsk: () => true });
        assert.deepEqual([first.asked, read("log")], [false, "x\n"]);
      });

      test("an approval runs the call once, and a replay runs nothing in any mode", async (t) => {
        const { box, read, request, first } = await start(t);
        assert.deepEqual([first.asked, read("log")], [true, null]);
        assert.equal((await request(first.answered(true))).output.value.exitCode, 0);
        for (const mode of ["default", "yolo"]) {
          await box.setMode(mode);
          assert.equal((await request(first.answered(true))).output.value.status, "refused");
        }
        assert.equal(read("log"), "x\n");
      });

      test("an approval from another sandbox, or for an edited call, runs nothing", async (t) => {
        const { read, request, first } = await start(t);
        const edited = JSON.stringify(first.answered(true)).replace("echo x", "echo y");
        const other = await openSandbox(t, { mode: "default" });
        const forged = requester(sdk, method, other.box, modelThatCalls("runCommand", append));
        for (let attempt = 0; attempt < 2; attempt++) {
          assert.equal((await request(JSON.parse(edited))).output.value.status, "refused");
          assert.equal((await forged(first.answered(true))).output.value.status, "refused");
        }
        assert.deepEqual([read("log"), other.read("log")], [null, null]);
      });

      test("a mode switched while the card is open wins", async (t) => {
        for (const [mode, log] of [
          ["plan", null],
          ["workspace", "x\n"],
          ["yolo", "x\n"],
        ]) {
          const { box, read, request, first } = await start(t);
          await box.setMode(mode);
          await request(first.answered(true));
          assert.equal(read("log"), log, mode);
        }
      });

      test("a rejected call can't be approved later, and is not asked again", async (t) => {
        const { box, read, request, first } = await start(t);
        await recordRejections(box, first.answered(false));
        await request(first.answered(false));
        assert.equal((await request(first.answered(true))).output.value.status, "refused");
        const again = await request();
        assert.deepEqual([again.asked, again.output.value.status], [false, "refused"]);
        assert.equal(read("log"), null);
      });

      test("a call whose token is void can be checked again, and is one entry in the log", async (t) => {
        const { box, read, request, first } = await start(t);
        await box.addRules([{ behavior: "deny", command: "date" }]);
        const checked = await recheckToolCall(box, "call_0");
        assert.deepEqual([checked.token, checked.expiresAt > Date.now()], [undefined, true]);
        await request(first.answered(true));
        assert.equal(read("log"), "x\n");
        assert.equal(await recheckToolCall(box, "call_0"), undefined);
        const calls = (await box.log()).filter(({ subject }) => subject);
        assert.deepEqual(
          calls.map(({ outcome }) => outcome),
          ["ran"],
        );
      });

      test("where a preview can't be applied, approving runs the call", async (t) => {
        const { box, read, request, first } = await start(t, {}, { command: "git init -q" });
        assert.match((await previewToolCall(box, "call_0")).preview.refusal, /\.git/);
        await request(first.answered(true));
        assert.match(read(".git/HEAD"), /^ref:/);
      });

      test("a dismissed call is asked again, and one always allowed is not", async (t) => {
        const { box, request, first } = await start(t, {}, { command: "ls" });
        await recordRejections(box, first.answered(false, "dismiss"));
        const second = await request();
        assert.equal(second.asked, true);
        await request(second.answered(true, "always"));
        const third = await request();
        assert.deepEqual([third.asked, third.output.value.exitCode], [false, 0]);
      });
    });
  }
}
