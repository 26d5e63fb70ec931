import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { chmodSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { test } from "node:test";

import { Policy, ShellvetError } from "shellvet";
import { Sandbox } from "shellvet/node";

import { ROOT, scratch } from "./support/files.mjs";
import { children, isRunning, longTime, openSandbox, until } from "./support/sandbox.mjs";

test("run gives the output and the true status", async (t) => {
  const { box } = await openSandbox(t);
  const command = 'cat; echo "$WORD" >&2; exit 7';
  const result = await box.run({ command }, { stdin: "in\u2028put", env: { WORD: "err" } });
  const { status, exitCode, stdout, stderr, violations } = result;
  assert.deepEqual(
    { status, exitCode, stdout, stderr, violations },
    { status: "exited", exitCode: 7, stdout: "in\u2028put", stderr: "err\n", violations: [] },
  );
});

test("the capabilities name the back end, and what it lacks is refused", async (t) => {
  const { box } = await openSandbox(t, { policy: { sandbox: { backend: "landlock" } } });
  assert.deepEqual([box.capabilities.backend, box.capabilities.previews], ["landlock", false]);
  assert.equal((await box.run({ command: "echo hi" })).stdout, "hi\n");
  await assert.rejects(box.preview({ command: "touch a" }), { code: "previewUnavailable" });
});

test("a denied call is a result that says why, and runs nothing", async (t) => {
  const { box, read } = await openSandbox(t, { mode: "plan" });
  const result = await box.run({ command: "touch made" });
  assert.deepEqual([result.status, result.refusal, result.exitCode], ["refused", "denied", 126]);
  assert.match(result.stderr, /plan/);
  assert.equal(read("made"), null);
});

test("the runner decides as the wasm does on its context and policy, in UTF-16", async (t) => {
  const policy = { rules: [{ behavior: "ask", command: "touch" }] };
  const { box } = await openSandbox(t, { policy });
  const call = { command: "echo 'é😀\ud800' && touch ü" };
  const expected = new Policy(box.policy).check(call, box.context);
  assert.equal(call.command.slice(...expected.commands[1].span), "touch ü");
  assert.deepEqual((await box.check(call)).decision, expected);
  assert.deepEqual((await box.run(call)).decision, expected);
});

test("a stream gives output before the command ends, and never splits a character", async (t) => {
  const { box } = await openSandbox(t);
  const command = String.raw`printf 'a\xf0\x9f'; until [ -e go ]; do sleep 0.01; done; printf '\x98\x80b'`;
  const events = [];
  for await (const event of box.stream({ command })) {
    events.push(event.data ?? event.type);
    if (event.data === "a") await box.writeFile("go", "");
  }
  assert.deepEqual(events, ["started", "a", "😀b", "result"]);
});

test("a stream that isn't read pauses its own command, and no other", async (t) => {
  const { box, read } = await openSandbox(t);
  const size = 40_000_000;
  const events = box.stream({ command: `yes | head -c ${size}; touch done` });
  await events.next();
  assert.equal((await box.run({ command: "sleep 1; echo other" })).stdout, "other\n");
  assert.equal(read("done"), null);
  let length = 0;
  for await (const event of events) length += event.data?.length ?? 0;
  assert.deepEqual([length, read("done")], [size, ""]);
});

test("leaving a stream early ends the command", async (t) => {
  const { box } = await openSandbox(t);
  const time = longTime();
  for await (const event of box.stream({ command: `sleep ${time} & yes` })) {
    if (event.type === "stdout" && (await until(() => isRunning(time)))) break;
  }
  await until(() => !isRunning(time));
});

test("a signal ends the command, or stops it from starting", async (t) => {
  const { box, read } = await openSandbox(t);
  const [time, controller, reason] = [longTime(), new AbortController(), new Error("enough")];
  const running = box.run({ command: `sleep ${time}` }, { signal: controller.signal });
  await until(() => isRunning(time));
  controller.abort(reason);
  await assert.rejects(running, reason);
  await until(() => !isRunning(time));
  await assert.rejects(box.run({ command: "touch made" }, { signal: controller.signal }), reason);
  assert.equal(read("made"), null);
});

test("a timeout is a result", async (t) => {
  const { box } = await openSandbox(t);
  const { status, exitCode } = await box.run({ command: "sleep 9999", timeout: 50 });
  assert.deepEqual([status, exitCode], ["timedOut", 124]);
});

test("what the sandbox blocks is a violation", async (t) => {
  const { box, read } = await openSandbox(t, { files: { "make.sh": "echo x > .env; exit 0" } });
  const { exitCode, violations } = await box.run({ command: "sh make.sh" });
  assert.deepEqual([exitCode, violations[0]?.kind, read(".env")], [0, "protected", null]);
});

test("file tools", async (t) => {
  const { box, read } = await openSandbox(t);
  assert.equal((await box.writeFile("a/b.txt", "one two two")).exitCode, 0);
  assert.equal((await box.editFile("a/b.txt", "two", "2")).exitCode, 1);
  await box.editFile("a/b.txt", "two", "2", { replaceAll: true });
  assert.equal(read("a/b.txt"), "one 2 2");
  const { stdout, file } = await box.readFile("a/b.txt", { offset: 1, length: 2 });
  assert.deepEqual([stdout, file.nextOffset], ["ne", 3]);
  const { entries } = (await box.listDirectory("a")).file;
  assert.deepEqual(entries, [{ name: "b.txt", kind: "file", size: 7 }]);
  assert.equal((await box.writeFile(".env", "x")).refusal, "needsApproval");
});

test("background jobs have output, stop, and end with the sandbox", async (t) => {
  const { box } = await openSandbox(t);
  const [first, second] = [longTime(), longTime()];
  const { job } = await box.run({ command: `echo up; sleep ${first}`, runInBackground: true });
  await box.run({ command: `sleep ${second}`, runInBackground: true });
  assert.equal((await box.jobOutput(job, { wait: 60_000 })).stdout, "up\n");
  await until(() => isRunning(first) && isRunning(second));
  assert.equal((await box.stopJob(job)).job.status, "cancelled");
  assert.deepEqual(
    (await box.jobs()).map(({ status }) => status),
    ["cancelled", "running"],
  );
  await assert.rejects(box.stopJob("none"), { code: "notFound" });
  await box.close();
  await until(() => !isRunning(first) && !isRunning(second));
  await assert.rejects(box.run({ command: "true" }), { code: "closed" });
});

test("sandboxes in one process keep their own workspace and policy", async (t) => {
  const rules = [{ behavior: "deny", command: "cat" }];
  const opened = await Promise.all([
    openSandbox(t, { files: { name: "a" } }),
    openSandbox(t, { files: { name: "b" }, policy: new Policy({ rules }) }),
    openSandbox(t, { files: { name: "c" } }),
  ]);
  const calls = Array.from({ length: 30 }, (_, n) =>
    opened[n % 3].box.run({ command: "cat name" }),
  );
  const outcomes = (await Promise.all(calls)).map(({ stdout, refusal }) => refusal ?? stdout);
  assert.deepEqual(outcomes, Array(10).fill(["a", "denied", "c"]).flat());
});

test("setMode takes effect in the order of the calls", async (t) => {
  const { box } = await openSandbox(t);
  const [, result] = await Promise.all([box.setMode("plan"), box.run({ command: "touch a" })]);
  assert.equal(result.refusal, "denied");
  await assert.rejects(box.setMode("YOLO"), { code: "invalid" });
  assert.equal(box.context.mode, "plan");
});

test("when the runner dies, the call says so and the next restarts it as it was", async (t) => {
  const before = children();
  const { box } = await openSandbox(t, { mode: "yolo" });
  const [runner] = children().filter((pid) => !before.includes(pid));
  await box.setMode("auto");
  await box.addRules([{ behavior: "deny", command: "whoami" }]);
  const time = longTime();
  const running = box.run({ command: `sleep ${time}` });
  await until(() => isRunning(time));
  process.kill(runner, "SIGKILL");
  await assert.rejects(running, { code: "runnerDied", message: /SIGKILL/ });
  await until(() => !isRunning(time));
  assert.equal((await box.run({ command: "echo back" })).stdout, "back\n");
  assert.equal((await box.run({ command: "touch a" })).refusal, "denied");
  assert.equal((await box.run({ command: "whoami" })).refusal, "denied");
});

test("a runner that is missing, or is another program, is a clear error", async (t) => {
  const { SHELLVET_BINARY } = process.env;
  t.after(() => (process.env.SHELLVET_BINARY = SHELLVET_BINARY ?? ""));
  const folder = scratch({
    fails: "#!/bin/sh\necho no luck >&2; exit 3",
    talks: "#!/bin/sh\necho hi; exec cat",
  });
  for (const name of ["fails", "talks"]) chmodSync(join(folder, name), 0o755);
  for (const [name, code, message] of [
    ["absent", "runnerMissing", /absent.*ENOENT/],
    ["fails", "runnerDied", /status 3: no luck/],
    ["talks", "runnerDied", /doesn't speak/],
  ]) {
    process.env.SHELLVET_BINARY = join(folder, name);
    await assert.rejects(Sandbox.open({ workspace: folder }), { code, message });
  }
});

test("on another system, open says that it needs Linux", async (t) => {
  t.after(() => Object.defineProperty(process, "platform", { value: "linux" }));
  Object.defineProperty(process, "platform", { value: "darwin" });
  await assert.rejects(Sandbox.open(), { code: "unsupportedPlatform", message: /needs Linux/ });
});

test("bad input is an error that names the place, and the sandbox goes on", async (t) => {
  const { box, workspace } = await openSandbox(t);
  const invalid = (promise, message) => assert.rejects(promise, { code: "invalid", message });
  await invalid(Sandbox.open({ workspace, polcy: {} }), /options\.polcy/);
  await invalid(Sandbox.open({ workspace, policy: { rule: [] } }), /rule/);
  await assert.rejects(Sandbox.open({ workspace: join(workspace, "absent") }), /absent/);
  await invalid(box.run({ command: "ls", mode: "yolo" }), /mode/);
  await invalid(box.run({ command: "ls" }, { timeLimit: 1 }), /options\.timeLimit/);
  await invalid(Sandbox.open({ workspace: "" }), /options\.workspace/);
  await invalid(
    Sandbox.open({ workspace, policy: { sandbox: { timeout: "1" } } }),
    /^sandbox\.timeout: /,
  );
  await invalid(box.run({ command: "ls", timeout: -1 }), /^call\.timeout: /);
  await invalid(box.check({ command: 1 }), /^call\.command: /);
  await invalid(box.run("ls"), /call: expected an object/);
  await invalid(box.run({ command: "cat" }, { stdin: "x".repeat(17 << 20) }), /16 MiB/);
  await assert.rejects(box.stream({ comand: "ls" }).next(), ShellvetError);
  assert.equal((await box.run({ command: "#".repeat(50 << 20) })).refusal, "denied");
  assert.equal((await box.run({ command: "echo fine" })).stdout, "fine\n");
});

test("CommonJS runs too, and throws the class that it exports", async () => {
  const require = createRequire(import.meta.url);
  const box = await require("shellvet/node").Sandbox.open({ workspace: scratch(), mode: "auto" });
  assert.equal((await box.run({ command: "echo hi" })).stdout, "hi\n");
  await box.close();
  await assert.rejects(box.jobs(), require("shellvet").ShellvetError);
});

test("a host that forgets to close still exits, and its jobs end", async () => {
  const time = longTime();
  const script = `
    import { Sandbox } from "shellvet/node";
    const box = await Sandbox.open({ workspace: process.argv[1], mode: "workspace" });
    const call = { command: "sleep " + process.argv[2], runInBackground: true };
    console.log((await box.run(call)).status);`;
  const args = ["--input-type=module", "--eval", script, scratch(), time];
  assert.equal(execFileSync(process.execPath, args, { cwd: ROOT, encoding: "utf8" }), "running\n");
  await until(() => !isRunning(time));
});

test("a shell's context lets the wasm decide as the runner does", async (t) => {
  const { Policy } = await import("shellvet");
  const { box } = await openSandbox(t, { files: { "app/a": "" }, onAsk: () => true });
  await box.run({ command: "cd app; ls() { curl example.com; }" }, { shell: "main" });
  const call = { command: "ls > out" };
  const { decision, context } = await box.check(call, { shell: "main" });
  assert.deepEqual(decision.grant.hosts, ["example.com"]);
  assert.deepEqual(new Policy(box.policy).check(call, context), decision);
});

test("raw output arrives whole, whatever it holds", async (t) => {
  const { box } = await openSandbox(t);
  const line = '{"id":1,"type":"stdout","bytes":5} é😀\\';
  let text = "";
  for await (const event of box.stream({ command: `yes '${line}' | head -n 50000` })) {
    if (event.type === "stdout") text += event.data;
  }
  assert.ok(text === `${line}\n`.repeat(50_000));
});

test("a process of the AI SDK's session has a standard input", async (t) => {
  const { createSandboxSession } = await import("shellvet/ai-sdk");
  const { box } = await openSandbox(t);
  const process = await createSandboxSession(box).spawn({ command: "tr a-z A-Z", stdin: true });
  const writer = process.stdin.getWriter();
  for (const byte of Buffer.from("café\n")) await writer.write(Uint8Array.of(byte));
  await writer.close();
  assert.equal(await new Response(process.stdout).text(), "CAFé\n");
  assert.deepEqual(await process.wait(), { exitCode: 0 });
});
