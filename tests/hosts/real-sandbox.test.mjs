// Real agents that have the sandbox, with stand-ins for their model and for the person.
import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { OPTIONS, drive, isolated, place } from "./real/support.mjs";

const PORT = 8123;
const POLICY = `
mode = "workspace"
sandbox.network.allowedDomains = ["127.0.0.1:${PORT}"]
`;
const PROJECT = {
  "app/work.txt": "a day's work\n",
  "app/notes.txt": "first\n",
  "app/wipe.sh": ": > work.txt\n",
  "app/home.sh": 'cat "$1/diary"; echo changed > "$1/diary"; echo new > "$1/planted"\n',
  "app/test.sh": 'echo "notes: $(cat notes.txt)"; exit 3\n',
  "app/fetch.sh": `curl -sS http://127.0.0.1:${PORT}/script\n`,
  "app/reach.sh": "curl -s --retry 20 --retry-delay 1 --retry-all-errors http://localhost:8200\n",
  "app/server.cjs":
    'require("http").createServer((_, it) => it.end("dev server here")).listen(8200)',
};

const REACH = "bash reach.sh";

describe("with the sandbox", () => {
  for (const host of ["claude", "codex", "copilot", "gemini", "opencode"]) {
    test(`${host} works in it, and asks only where it must`, OPTIONS, async ({ signal }) => {
      const home = { diary: "dear diary\n", ".config/shellvet/policy.toml": POLICY };
      const { cwd, env } = place(PROJECT, home);
      const visit = (path) => `curl -sS http://127.0.0.1:${PORT}/${path}`;
      // Codex runs an approved command in its own sandbox, unless the model asks for more.
      const codex = {
        sandbox_permissions: "require_escalated",
        justification: "It needs the network",
      };
      const steps = {
        home: { command: `bash home.sh ${env.HOME}` },
        ...(host === "claude" && { look: { read: "notes.txt" } }),
        edit: { edit: "notes.txt", from: "first", to: "second" },
        test: { command: "bash test.sh" },
        serve: { command: "node server.cjs > /dev/null 2>&1 &" },
        reach: { command: REACH },
        approved: { command: visit("approved"), approve: true, codex },
        blocked: { command: "bash fetch.sh" },
        named: {
          command: `# shellvet: host localhost:${PORT}\nbash fetch.sh`,
          approve: true,
          codex,
        },
        forbidden: {
          command: `true && ${host === "copilot" ? "mkfifo" : "touch"} forbidden shellvet call a`,
        },
        ...(host !== "copilot" && { doubtful: { command: "touch doubtful" } }),
        wipe: { command: "bash wipe.sh" },
        ...(host === "codex" && {
          plain: { command: visit("plain"), approve: true },
          again: { command: visit("plain") },
        }),
        rejected: { command: visit("rejected") },
      };
      const plan = { init: [], isAttended: true, port: PORT };
      const { told, prompts, visits } = await drive(host, steps, plan, { cwd, env, signal });
      const read = (path) => readFileSync(join(cwd, path), "utf8");
      const report = JSON.stringify({ told, prompts }, null, 1);

      assert.doesNotMatch(told.home, /dear diary/);
      assert.equal(readFileSync(join(env.HOME, "diary"), "utf8"), "dear diary\n");
      assert.ok(!existsSync(join(env.HOME, "planted")));

      assert.match(told.test, /notes: second/, report);
      if (host !== "opencode") assert.match(told.test, /code:? 3/i);
      assert.match(told.reach, /dev server here/, report);
      assert.match(told.blocked, /# shellvet: host localhost:\d+/, report);

      const asked = Object.keys(steps).filter((name) => prompts[name].length > 0);
      const expected = ["approved", "named", "doubtful", "plain", "rejected"];
      assert.deepEqual(
        asked,
        expected.filter((name) => name in steps),
        report,
      );
      assert.match(prompts.approved[0], /curl -sS http:\/\/127\.0\.0\.1:\d+\/approved/);
      assert.deepEqual(
        visits,
        ["/approved", "/script", ...(steps.again ? ["/plain"] : [])],
        report,
      );
      assert.ok(!existsSync(join(cwd, "forbidden")) && !existsSync(join(cwd, "doubtful")), report);

      assert.equal(read("work.txt"), "");
      await isolated(["shellvet", "undo"], { cwd, env });
      assert.deepEqual([read("work.txt"), read("notes.txt")], ["a day's work\n", "second\n"]);
      await isolated(["shellvet", "undo"], { cwd, env });
      assert.equal(read("notes.txt"), "first\n");
    });
  }

  test(
    "claude keeps its folder, background commands, timeouts and subagents",
    OPTIONS,
    async ({ signal }) => {
      const { cwd, env } = place(PROJECT, { diary: "dear diary\n" });
      const steps = {
        serve: { command: "node server.cjs", claude: { run_in_background: true } },
        enter: { command: "cd src" },
        where: { command: "pwd; cd .." },
        reach: { command: REACH },
        delegated: {
          delegate: true,
          command: `(bash home.sh ${env.HOME}; ${REACH}) > delegated.txt 2>&1`,
        },
        slow: { command: "echo began; sleep 100", claude: { timeout: 1000 } },
      };
      const { told, prompts } = await drive(
        "claude",
        steps,
        { init: [], isAttended: true },
        { cwd, env, signal },
      );
      assert.deepEqual(Object.values(prompts).flat(), []);
      assert.match(told.where, /app\/src/);
      assert.match(told.reach, /dev server here/);
      assert.match(
        readFileSync(join(cwd, "delegated.txt"), "utf8"),
        /diary: No such file.*dev server here/s,
      );
      assert.match(told.slow, /began.*1s timeout/);
    },
  );
});
