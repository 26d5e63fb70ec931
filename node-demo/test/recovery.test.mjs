// Restarts, failed requests, reloads and Stop.
import assert from "node:assert/strict";
import { test } from "node:test";

import { isRunning, longTime, until } from "../../pkg/test/support/sandbox.mjs";
import { open, openTab, testAtBothSizes } from "./tab.mjs";

testAtBothSizes(
  "an answer that a restarted server can't use says so, and the chat goes on",
  async (t, size) => {
    const { chat, send, see, click, stop, start, read } = await open(t, {}, size);
    await send("touch file");
    await see("Needs approval");
    await stop();
    await start();
    await click("Approve");
    await see(/The server restarted .* nothing ran/);
    assert.deepEqual(await chat.getByRole("status").allTextContents(), ["Not completed"]);
    assert.equal(read("file"), null);
    await click("Ask again");
    await click("Approve");
    await see("Exit 0");
    assert.equal(read("file"), "");
  },
);

test("an answer that reaches no server says so, and the chat goes on", async (t) => {
  const { send, see, click, stop, start } = await open(t);
  await send("touch file");
  await see("Needs approval");
  await stop();
  await click("Approve");
  await see("The connection to the server failed");
  await start();
  await send("echo after");
  await click("Approve");
  await see("Exit 0");
});

testAtBothSizes(
  "a rule survives Stop and a reload, with the chat, until it is revoked",
  async (t, size) => {
    const { page, chat, send, see, click, setMode, panel, read } = await open(t, {}, size);
    const time = longTime();
    await setMode("plan");
    await send(`sleep ${time}`);
    await click("Always allow");
    await until(() => isRunning(time));
    await click("Stop");
    await (await panel("Rules")).getByText("sleep").waitFor();
    await page.reload();
    await see("Always allowed");
    assert.ok(await page.getByRole("radio", { name: "plan" }).isChecked());
    await (await panel("Audit trail")).getByText("stopped after").waitFor();

    // It runs unasked, and a reload ends it.
    await send(`sleep ${time}`);
    await see("Running…");
    await page.reload();
    await see("Reloading the page cut this call short");
    await until(() => !isRunning(time));

    const rules = await panel("Rules");
    await rules.getByRole("button", { name: "Revoke" }).click();
    await rules.getByText("No rules yet").waitFor();
    await setMode("default");
    await send("sleep 0; touch file");
    await chat.getByText("sleep 0", { exact: true }).last().waitFor();
    await see("Needs approval");
    await page.reload();
    await click("Approve");
    await see("Exit 0");
    assert.equal(read("file"), "");
  },
);

test("reloads evict no other tab", async (t) => {
  const first = await open(t);
  await first.send("touch file");
  await first.see("Needs approval");
  const { page } = await openTab(t, first);
  const ids = new Set();
  page.on("request", (sent) => sent.url().endsWith("/session") && ids.add(sent.postDataJSON().id));
  for (let count = 0; count < 3; count++) {
    await page.reload();
    await page.getByLabel("Message").waitFor();
  }
  assert.equal(ids.size, 1);
  await first.click("Approve");
  await first.see("Exit 0");
});
