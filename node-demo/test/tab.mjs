// The demo in Chromium.
import { after, test } from "node:test";

import { launchBrowser, openPage, tap } from "../../pkg/test/support/browser.mjs";
import { startDemo } from "./support.mjs";

const PHONE = { viewport: { width: 360, height: 740 }, hasTouch: true };

const browser = await launchBrowser();
after(() => browser.close());

export async function openTab(t, demo, size) {
  const page = await openPage(t, browser, demo.url, size);
  const chat = page.getByRole("region", { name: "Chat" });
  return {
    ...demo,
    page,
    chat,
    see: (text) => chat.getByText(text).last().waitFor(),
    click: (name) => tap(chat.getByRole("button", { name, exact: true }).last()),
    setMode: (name) => page.getByRole("radio", { name }).check(),
    async send(text) {
      await page.getByLabel("Message").fill(text);
      await chat.getByRole("button", { name: "Send" }).click();
    },
    async panel(name) {
      await page.getByRole("radio", { name }).check();
      return page.getByRole("region", { name });
    },
  };
}

export const open = async (t, variables, size) => openTab(t, await startDemo(t, variables), size);

export function testAtBothSizes(name, flow) {
  test(name, (t) => flow(t, undefined));
  test(`${name}, on a phone`, (t) => flow(t, PHONE));
}
