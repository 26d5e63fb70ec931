import { execFileSync } from "node:child_process";
import { once } from "node:events";

import express from "express";
import { chromium } from "playwright-core";

/** Chromium from `PATH`, or the one that `CHROMIUM` names. */
export function launchBrowser() {
  const lookUp = ["-c", 'command -v "${CHROMIUM:-chromium}"'];
  const executablePath = execFileSync("sh", lookUp, { encoding: "utf8" }).trim();
  const args = ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];
  return chromium.launch({ executablePath, args });
}

/** A page that fails its test on any uncaught error. */
export async function openPage(t, browser, url, options) {
  const page = await browser.newPage(options);
  const errors = [];
  page.on("pageerror", (error) => errors.push(error));
  page.setDefaultTimeout(60_000);
  t.after(async () => {
    await page.close();
    if (errors.length > 0) throw errors[0];
  });
  await page.goto(url);
  return page;
}

/** Clicks a card's button as a person would: once it has been in view, and still, for a moment. */
export async function tap(button) {
  await button.scrollIntoViewIfNeeded();
  // Playwright's own wait for an enabled button ends with another scroll, which is a move.
  await button.evaluate(async (element) => {
    do await new Promise((resolve) => setTimeout(resolve, 120));
    while (element.isConnected && element.ariaDisabled === "true");
  });
  await button.click();
}

/** Serves a folder or a handler on loopback, without keeping Node alive. */
export async function serve(what) {
  const handler = typeof what === "string" ? express.static(what) : what;
  const server = express().use(handler).listen(0, "127.0.0.1").unref();
  await once(server, "listening");
  return `http://127.0.0.1:${server.address().port}`;
}
