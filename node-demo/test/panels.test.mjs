// The history, the audit trail and the playground.
import assert from "node:assert/strict";
import { text } from "node:stream/consumers";
import { test } from "node:test";

import { Policy } from "shellvet";

import { open, openTab, testAtBothSizes } from "./tab.mjs";

testAtBothSizes("Undo takes back its own change, and never another tab's", async (t, size) => {
  const first = await open(t, { files: { a: "0\n" } }, size);
  const second = await openTab(t, first, size);
  for (const [tab, command] of [
    [first, "echo 1 > a"],
    [second, "echo 2 > a"],
  ]) {
    await tab.setMode("workspace");
    await tab.send(command);
    await tab.see("Changed a");
  }
  await first.click("Undo");
  await first.see("Not undone");
  assert.equal(first.read("a"), "2\n");

  const history = await first.panel("History");
  const latest = history.locator("li", { hasText: "echo 2 > a" });
  await latest.getByRole("button", { name: "Diff" }).click();
  await latest.getByText("+2").waitFor();
  await latest.getByRole("button", { name: "Undo" }).click();
  await latest.getByText("Undone").waitFor();
  assert.equal(first.read("a"), "1\n");
  await first.click("Undo");
  await first.chat.getByText("Undone", { exact: true }).waitFor();
  assert.equal(first.read("a"), "0\n");
  await history.getByRole("button", { name: "Redo" }).click();
  await first.chat.getByRole("button", { name: "Undo" }).waitFor();
  assert.equal(first.read("a"), "1\n");
});

test("the trail starts empty, shows a command as the card does, and pages back", async (t) => {
  const { post, panel } = await open(t);
  await (await panel("Audit trail")).getByText("No calls yet").waitFor();
  for (const command of ["echo a # b\nls \u202ec", ...Array(70).fill("true")]) {
    const messages = [{ id: "1", role: "user", parts: [{ type: "text", text: command }] }];
    await (await post("chat", { messages, metadata: { mode: "workspace" } })).text();
  }
  await panel("Rules");
  const trail = await panel("Audit trail");
  await trail.getByRole("button", { name: "Show older" }).click();
  const oldest = trail.locator(".subject pre", { hasText: "echo a" });
  assert.equal(await oldest.innerText(), "echo a # b\nls U+202Ec");
  assert.equal(await trail.locator(".subject").count(), 71);
});

testAtBothSizes(
  "the playground compares the modes under a policy that you edit",
  async (t, size) => {
    const { page, panel } = await open(t, { SANDBOX_DENIED_DOMAINS: "bad.example.com" }, size);
    const playground = await panel("Playground");
    const policy = playground.getByRole("textbox", { name: "Policy" });
    const verdicts = async () =>
      (await playground.locator(".verdicts b").allTextContents()).join(" ");
    assert.match(await policy.inputValue(), /^deniedDomains = \[ "bad.example.com" \]/m);
    await playground.getByRole("textbox", { name: "Command" }).fill("touch a");
    assert.equal(await verdicts(), "ask deny deny allow allow");
    await playground.getByRole("button", { name: "plan" }).click();
    await playground.getByRole("status").getByText("Denied").waitFor();
    assert.ok(await page.getByRole("radio", { name: "default" }).isChecked());

    const rule = '# Mine\n[[rules]]\nbehavior = "deny"\ncommand = "touch"\n';
    await policy.fill(`${await policy.inputValue()}\n${rule}`);
    assert.equal(await verdicts(), "deny deny deny deny deny");
    for (const bad of ["oops", 'mesage = "no"', 'content = "("']) {
      await policy.fill(`${rule}${bad}\n\n[sandbox]\n`);
      await playground.getByRole("button", { name: "Go to line 5" }).click();
      assert.equal(
        await policy.evaluate((it) => it.value.slice(it.selectionStart, it.selectionEnd)),
        bad,
      );
    }
    await policy.fill(rule);
    await page.reload();
    assert.equal(await policy.inputValue(), rule);
    assert.equal(await verdicts(), "deny deny deny deny deny");

    await playground.getByRole("button", { name: "Start again" }).click();
    await playground.getByText("~/.config/shellvet/").waitFor();
    const [download] = await Promise.all([
      page.waitForEvent("download"),
      playground.getByRole("link", { name: "Download policy.toml" }).click(),
    ]);
    const saved = new Policy(await text(await download.createReadStream()));
    assert.deepEqual(saved.toJSON().sandbox.network.deniedDomains, ["bad.example.com"]);
  },
);
