import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { serve } from "../../pkg/test/support/browser.mjs";
import { scratch } from "../../pkg/test/support/files.mjs";
import { isRunning, longTime, until } from "../../pkg/test/support/sandbox.mjs";
import { open, testAtBothSizes } from "./tab.mjs";

test("a denied command shows why, in any mode", async (t) => {
  const { send, see, setMode, read } = await open(t);
  await setMode("yolo");
  await send("touch file; git push --force");
  await see("Denied");
  await see("Nothing ran");
  assert.equal(read("file"), null);
});

test("a mode switched during approval wins, on the card and on the server", async (t) => {
  const { page, send, see, click, setMode, read } = await open(t);
  await send("touch file");
  await see("Needs approval");
  await setMode("plan");
  await see("Denied");
  assert.equal(await page.getByRole("button", { name: "Approve" }).count(), 0);

  // As if the click had raced the switch: the card still asks, but the request says plan.
  await setMode("default");
  await page.route("**/api/chat", (route) =>
    route.continue({ postData: { ...route.request().postDataJSON(), metadata: { mode: "plan" } } }),
  );
  await click("Approve");
  await see("Not completed");
  await see("Nothing ran");
  assert.equal(read("file"), null);
});

test("output streams, violations show, and Stop ends the command", async (t) => {
  const files = { "make.sh": "echo x > .env", ".env": "dummy" };
  const { page, workspace, send, see, click, setMode } = await open(t, { files });
  await setMode("workspace");
  await send("echo $((6 * 7)); until [ -e go ]; do sleep 0.01; done; sh make.sh");
  await page.locator(".stdout", { hasText: "42" }).waitFor();
  await see("Running…");
  writeFileSync(join(workspace, "go"), "");
  await see("Blocked.");

  const time = longTime();
  await send(`sleep ${time}`);
  await until(() => isRunning(time));
  await click("Stop");
  await until(() => !isRunning(time));
  await send("echo after");
  await page.locator(".stdout", { hasText: "after" }).waitFor();
});

test("with the sandbox off, a command says so and runs outside it", async (t) => {
  const outside = join(scratch({ note: "from outside" }), "note");
  const { send, see, click } = await open(t, { SANDBOX_ENABLED: "false" });
  await send(`cat ${outside}`);
  await see("Not confined");
  await click("Approve");
  await see("from outside");
});

test("sed -i and editFile show their diff, which approving applies and Undo takes back", async (t) => {
  const { page, send, see, click, read } = await open(t, { files: { "a.txt": "one\nkept\n" } });
  const edit = JSON.stringify({ path: "a.txt", search: "one", replace: "two" });
  for (const message of ["sed -i s/one/two/ a.txt", `editFile ${edit}`]) {
    await send(message);
    await page.getByRole("button", { name: "Approve these changes" }).waitFor();
    const diff = page.locator(".diff").last().locator("del, ins");
    assert.deepEqual(await diff.allTextContents(), ["-one", "+two"]);
    assert.equal(read("a.txt"), "one\nkept\n");
    await click("Approve these changes");
    // The first round's words are still on the page in the second.
    await until(() => read("a.txt") === "two\nkept\n");
    await see("Applied to 1 path");
    await click("Undo");
    await until(() => read("a.txt") === "one\nkept\n");
  }
});

test("a script is previewed only on request, and then doesn't run again", async (t) => {
  const script = "cat /proc/sys/kernel/random/uuid > id; mv old new; chmod 755 fix.sh; echo done";
  const { page, send, see, click, read } = await open(t, { files: { "fix.sh": script, old: "x" } });
  await send("sh fix.sh");
  await click("Preview changes");
  await see("Preview: 3 changes");
  for (const shown of ["Created id", "Renamed old → new", /Permissions fix\.sh \d+ → 755/])
    await see(shown);
  assert.equal(await page.getByRole("region", { name: "Output" }).textContent(), "done");
  const line = await page.locator("ins").textContent();
  assert.equal(read("id"), null);
  await click("Approve these changes");
  await see("Applied to");
  assert.deepEqual([`+${read("id")}`, read("old"), read("new")], [`${line}\n`, null, "x"]);
});

testAtBothSizes(
  "a rejected call runs nothing, says so when repeated, and can be asked again",
  async (t, size) => {
    const { page, send, see, click, read, panel } = await open(t, {}, size);
    await send("touch file");
    await click("Reject");
    await send("touch  'file'");
    await see("Rejected earlier");
    assert.equal(read("file"), null);
    await click("Ask again");
    await click("Approve");
    await see("Created file");
    assert.equal(read("file"), "");
    const trail = await panel("Audit trail");
    await trail.getByText("approved by").waitFor();
    assert.deepEqual(await trail.locator("li b").allTextContents(), [
      "ran",
      "rejected",
      "rejected",
    ]);
    assert.equal(
      await page.evaluate(() => document.documentElement.scrollWidth),
      page.viewportSize().width,
    );
  },
);

test("an edit that fails has no Approve, and a changed mode renews the request", async (t) => {
  const { chat, send, see, click, setMode, read } = await open(t, { files: { a: "one" } });
  await send(`editFile ${JSON.stringify({ path: "a", search: "absent", replace: "two" })}`);
  await see("This edit fails");
  assert.equal(await chat.getByRole("button", { name: /Approve/ }).count(), 0);
  await click("Dismiss");
  await send("touch file");
  await see("Needs approval");
  await setMode("yolo");
  await see("Any public host");
  await click("Approve");
  await see("Exit 0");
  assert.equal(read("file"), "");
});

testAtBothSizes(
  "output follows its newest line in colour, and a new card comes into view",
  async (t, size) => {
    const { page, chat, send, see, click, setMode } = await open(t, {}, size);
    const isInView = (locator) =>
      locator.evaluate(
        (element) =>
          new Promise((resolve) => {
            new IntersectionObserver(([seen]) => resolve(seen.intersectionRatio > 0.9)).observe(
              element,
            );
          }),
      );
    await setMode("workspace");
    await send(
      String.raw`seq 200; sleep 0.2; seq 200; printf '0%%\r\033[31mnew''est\033[0m'; sleep 999`,
    );
    const newest = chat.locator(".stdout span", { hasText: /^newest$/ });
    await until(() => isInView(newest));
    const colours = await chat
      .locator(".stdout span")
      .evaluateAll((all) => all.map((it) => getComputedStyle(it).color));
    assert.notEqual(colours.at(-1), colours[0]);
    assert.doesNotMatch(await chat.locator(".stdout").textContent(), /0%|\[31m/);
    await click("Stop");
    await see("Stopped");
    await setMode("default");
    await chat.getByText("No model is connected").scrollIntoViewIfNeeded();
    await send("touch file");
    await until(() => isInView(page.locator("#approve")));
  },
);

test("a card decides in the folder that the shell has moved to", async (t) => {
  const { send, see, click, read } = await open(t, { files: { "sub/a": "" } });
  await send("cd sub");
  await click("Approve");
  await see("Exit 0");
  await send("touch b");
  await see("Changes sub/b");
  await click("Approve");
  await see("Created sub/b");
  assert.equal(read("sub/b"), "");
});

test("a timeout names its limit", async (t) => {
  const { send, see, setMode } = await open(t, { SANDBOX_TIMEOUT: "200" });
  await setMode("workspace");
  await send("sleep 999");
  await see("Timed out after 0.2 s, the limit that SANDBOX_TIMEOUT sets");
});

testAtBothSizes("a running command asks for a host and for a path", async (t, size) => {
  const host = `localhost:${new URL(await serve((_, response) => response.send("hello"))).port}`;
  const files = { "get.sh": `curl -fsS ${host}`, "make.sh": "echo x > a.key" };
  const variables = { files, SANDBOX_ALLOWED_DOMAINS: host };
  const { chat, send, see, click, setMode, read } = await open(t, variables, size);
  await setMode("workspace");
  await send("sh get.sh");
  await see(host);
  await click("Allow for this call");
  await chat.locator(".stdout", { hasText: "hello" }).waitFor();
  await send("sh make.sh");
  await see("A command wants a path");
  await click("Refuse");
  await see("Blocked.");
  assert.equal(read("a.key"), null);
});
