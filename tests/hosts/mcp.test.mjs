import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync, readdirSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { describe, test } from "node:test";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { BINARY, scratch } from "../../pkg/test/support/files.mjs";

const YES = { action: "accept", content: { approve: true } };
const RULES = [
  { behavior: "ask", command: "touch" },
  { behavior: "deny", command: "mkdir", message: "no folders", instead: "use files" },
];

/** With `answers`, the client can ask a person, who gives these in turn. */
async function connect(t, mode, { answers, sandbox } = {}) {
  const workspace = scratch({ ".env": "TOKEN=dummy" });
  const policy = JSON.stringify({ mode: "workspace", rules: RULES, sandbox });
  const args = [
    "mcp",
    "--workspace",
    workspace,
    "--policy",
    join(scratch({ "p.json": policy }), "p.json"),
  ];
  const capabilities = answers ? { elicitation: {} } : {};
  const client = new Client(
    { name: "test", version: "1" },
    { capabilities, versionNegotiation: { mode } },
  );
  const questions = [];
  if (answers) {
    client.setRequestHandler(
      "elicitation/create",
      ({ params }) => answers[questions.push(params.message) - 1],
    );
  }
  await client.connect(new StdioClientTransport({ command: BINARY, args }));
  t.after(() => client.close());
  const call = async (name, input, options) => {
    const { content, structuredContent, isError } = await client.callTool(
      { name, arguments: input },
      options,
    );
    return { ...structuredContent, text: content[0].text, isError };
  };
  const run = (command, options) => call("runCommand", { command }, options);
  return { client, call, run, questions, workspace, files: () => readdirSync(workspace).sort() };
}

for (const mode of ["legacy", { pin: "2026-07-28" }]) {
  describe(`MCP, protocol ${mode.pin ?? mode}`, { timeout: 120_000 }, () => {
    test("every tool describes each of its fields", async (t) => {
      const { tools } = await (await connect(t, mode)).client.listTools();
      const fields = Object.fromEntries(
        tools.map((tool) => [tool.name, Object.keys(tool.inputSchema.properties).sort().join(" ")]),
      );
      assert.deepEqual(fields, {
        runCommand: "command description hosts paths runInBackground timeout tty",
        readFile: "length offset path",
        writeFile: "content path",
        editFile: "path replace replaceAll search",
        listDirectory: "path",
        listJobs: "",
        jobOutput: "job quiet wait",
        jobInput: "endInput input job",
        undo: "checkpoint",
        stopJob: "job",
      });
    });

    test("commands and file tools work, inside the sandbox", async (t) => {
      const { call, run, workspace } = await connect(t, mode);
      await call("writeFile", { path: "é.txt", content: "one $(two)" });
      await call("editFile", { path: "é.txt", search: "one", replace: "1" });
      assert.equal((await call("readFile", { path: "é.txt" })).text, "1 $(two)");
      assert.match((await call("listDirectory", { path: "." })).text, /é\.txt/);
      const failed = await run("cat é.txt; exit 3");
      assert.deepEqual(
        [failed.text, failed.exitCode, failed.isError],
        ["1 $(two)\n[Exit code 3.]", 3, true],
      );

      await call("writeFile", { path: "script.sh", content: "cat .env; echo x > new.pem; true" });
      const blocked = await run("bash script.sh");
      assert.doesNotMatch(blocked.text, /dummy/);
      assert.ok(
        blocked.violations.some(
          ({ target, remedy }) => target.endsWith("new.pem") && blocked.text.includes(remedy),
        ),
      );
      assert.equal(readFileSync(join(workspace, ".env"), "utf8"), "TOKEN=dummy");
    });

    test("bad arguments are explained to the model", async (t) => {
      const { call } = await connect(t, mode);
      for (const [name, input, cause] of [
        ["readFile", { path: "a", tool: "runCommand" }, /takes no "tool"/],
        ["runCommand", {}, /needs "command"/],
        ["runCommand", { command: "ls", timeout: "1" }, /timeout/],
        ["jobOutput", { job: "none" }, /none/],
      ]) {
        const { text, isError } = await call(name, input);
        assert.match(text, cause);
        assert.ok(isError);
      }
    });

    test("a client that can't ask gets a refusal", async (t) => {
      const { run, files } = await connect(t, mode);
      assert.equal((await run("touch a")).refusal, "needsApproval");
      assert.match((await run("mkdir a")).text, /no folders[^]*use files/);
      assert.deepEqual(files(), [".env"]);
    });

    test("only a yes runs a call, once, and a no is remembered", async (t) => {
      const answers = [
        YES,
        { action: "cancel" },
        { action: "accept", content: { approve: false } },
        { action: "decline" },
      ];
      const { run, questions, files } = await connect(t, mode, { answers });
      const refusals = [];
      for (const command of [
        "touch a",
        "touch a",
        "touch b",
        "touch c",
        "touch  'b'",
        "mkdir d",
        "ls",
      ]) {
        refusals.push((await run(command)).refusal);
      }
      assert.deepEqual(refusals, [
        undefined,
        "needsApproval",
        "rejected",
        "rejected",
        "rejected",
        "denied",
        undefined,
      ]);
      assert.equal(questions.length, 4);
      assert.match(questions[0], /touch a/);
      assert.deepEqual(files(), [".env", "a"]);
    });

    test("output comes as progress, and cancelling ends the command", async (t) => {
      const { run } = await connect(t, mode);
      const controller = new AbortController();
      const onprogress = ({ message }) => message?.includes("held") && controller.abort();
      await assert.rejects(
        run("flock /tmp/lock sh -c 'echo held; sleep 600'", {
          onprogress,
          signal: controller.signal,
        }),
      );
      assert.ok(controller.signal.aborted);
      assert.equal((await run("flock /tmp/lock echo free")).stdout, "free\n");
    });

    test("a background job is listed, read and stopped", async (t) => {
      const { call } = await connect(t, mode);
      const { job } = await call("runCommand", {
        command: "echo up; sleep 600",
        runInBackground: true,
      });
      assert.equal((await call("jobOutput", { job, wait: 50_000 })).stdout, "up\n");
      await call("stopJob", { job });
      assert.deepEqual(
        (await call("listJobs", {})).jobs.map(({ id, status }) => [id, status]),
        [[job, "cancelled"]],
      );
    });
  });
}

test("a person is asked about a host while the command waits", async (t) => {
  const server = createServer((_, response) => response.end("reached")).listen(0, "127.0.0.1");
  await once(server, "listening");
  t.after(() => server.close());
  const host = `localhost:${server.address().port}`;
  const sandbox = { network: { allowedDomains: [host] } };
  const { call, run, questions } = await connect(t, "legacy", { answers: [YES], sandbox });
  await call("writeFile", { path: "get.sh", content: `curl -sS http://${host}/` });
  assert.equal((await run("bash get.sh")).stdout, "reached");
  assert.deepEqual(questions, [`Let the running command connect to ${host}?`]);
});

test("a person is asked about a protected path, ahead or while the command waits", async (t) => {
  const { call, run, questions, files } = await connect(t, "legacy", { answers: [YES, YES] });
  await call("writeFile", { path: "make.sh", content: 'echo key > "$1.pem"' });
  await run("bash make.sh a");
  await call("runCommand", { command: "bash make.sh b", paths: ["b.pem"] });
  assert.match(questions[0], /^The running command wants to change a\.pem: /);
  assert.match(questions[1], /Approving lets it change b\.pem\./);
  assert.deepEqual(files(), [".env", "a.pem", "b.pem", "make.sh"]);
});
