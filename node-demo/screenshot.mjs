// Takes docs/demo.png. After ./x build: node node-demo/screenshot.mjs
import { join } from "node:path";

import { launchBrowser, openPage, tap } from "../pkg/test/support/browser.mjs";
import { ROOT } from "../pkg/test/support/files.mjs";
import { startDemo } from "./test/support.mjs";

const endings = [];
const owner = { after: (end) => endings.push(end) };
const browser = await launchBrowser();
try {
  const { url } = await startDemo(owner, { SANDBOX_DIR: undefined });
  const view = { viewport: { width: 1280, height: 900 }, deviceScaleFactor: 1.5 };
  const page = await openPage(owner, browser, url, view);
  const button = (name) => page.getByRole("button", { name });
  await button("cat ~/.ssh/id_rsa").click();
  await page.getByText("Nothing ran").waitFor();
  await tap(button("sed -i"));
  await button("Approve these changes").waitFor();
  await page.screenshot({ path: join(ROOT, "docs/demo.png") });
} finally {
  for (const end of endings.reverse()) await end();
  await browser.close();
}
