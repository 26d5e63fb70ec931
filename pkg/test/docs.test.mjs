// Runs the manual's JavaScript. A comment after a line that prints gives what it must print.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { launchBrowser, openPage, serve } from "./support/browser.mjs";
import { ROOT, scratch } from "./support/files.mjs";
import { examples } from "./support/manual.mjs";

/** What the examples leave to the reader. */
const PRELUDE = `
  import { modelThatCalls } from "${new URL("support/ai-sdk-suite.mjs", import.meta.url)}";
  globalThis.model = modelThatCalls("runCommand", { command: "echo hello" });
  globalThis.askPerson = async () => true;`;

function project(files) {
  const folder = scratch(files);
  symlinkSync(join(ROOT, "node_modules"), join(folder, "node_modules"));
  return folder;
}

for (const { place, code } of examples("js")) {
  test(place, () => {
    const folder = project({ "prelude.mjs": PRELUDE, "main.mjs": code });
    const args = ["--import", join(folder, "prelude.mjs"), join(folder, "main.mjs")];
    const printed = execFileSync(process.execPath, args, { cwd: scratch(), encoding: "utf8" });
    assert.deepEqual(printed.trimEnd().split("\n"), code.match(/(?<=\); \/\/ ).*/g));
  });
}

for (const { place, code } of examples("html")) {
  test(`${place}, the card`, async (t) => {
    const imports = { "shellvet/card": "/node_modules/shellvet/pkg/dist/esm/card/index.js" };
    const importMap = `<script type="importmap">${JSON.stringify({ imports })}</script>`;
    const site = project({ "index.html": importMap + code });
    const browser = await launchBrowser();
    const page = await openPage(t, browser, await serve(site));
    t.after(() => browser.close());
    const logged = page.waitForEvent("console", (message) => message.type() === "log");
    await page.getByRole("button", { name: "Approve" }).click();
    assert.equal((await logged).text(), "approve");
  });
}
