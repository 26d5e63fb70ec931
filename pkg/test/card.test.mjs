import assert from "node:assert/strict";
import { cpSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";

import { launchBrowser, openPage, serve, tap } from "./support/browser.mjs";
import { ROOT, scratch } from "./support/files.mjs";

const site = scratch({
  "index.html": `<!doctype html>
    <meta name="viewport" content="width=device-width">
    <meta http-equiv="Content-Security-Policy" content="default-src 'self' 'wasm-unsafe-eval'">
    <script type="module" src="dist/esm/card/index.js"></script>
    <shellvet-card></shellvet-card>`,
});
cpSync(join(ROOT, "pkg/dist"), join(site, "dist"), { recursive: true });
const url = await serve(site);
const browser = await launchBrowser();
after(() => browser.close());

const context = { mode: "default", workspace: "/app", home: "/home/me", sandboxed: true };

const PHONE = { viewport: { width: 360, height: 740 }, hasTouch: true };
const calm = (page) => page.locator('button[aria-disabled="false"]').first().waitFor();

async function show(t, properties, options) {
  const page = await openPage(t, browser, url, options);
  const card = page.locator("shellvet-card");
  const set = (values) =>
    card.evaluate((card, values) => Object.assign(card, values).rendered, values);
  await card.evaluate((card) => {
    window.answers = [];
    card.addEventListener("answer", ({ detail }) => window.answers.push(detail));
    card.addEventListener("askagain", () => window.answers.push({ answer: "askagain" }));
  });
  await set({ context, ...properties });
  const texts = (selector) => page.locator(selector).allTextContents();
  return { page, card, set, texts, answers: () => page.evaluate(() => window.answers) };
}

test("a denied call has its words marked, no advice for the model, and no way to approve", async (t) => {
  const { texts } = await show(t, { call: { command: "echo é😀 && git push --force origin" } });
  assert.deepEqual(await texts("#status"), ["Denied"]);
  assert.deepEqual(await texts("mark.deny"), ["--force"]);
  assert.match((await texts(".findings")).join(), /overwrites/);
  assert.doesNotMatch((await texts(".card")).join(), /--force-with-lease|Instead/);
  assert.deepEqual(await texts("button"), ["Dismiss"]);
});

test("it says what will be writable and reachable, or that nothing confines the call", async (t) => {
  const { card, set, texts } = await show(t, { call: { command: "ls" } });
  assert.deepEqual(await texts("#summary"), [await card.evaluate((card) => card.decision.summary)]);
  assert.deepEqual(await texts("dd"), ["Nothing but its scratchpad", "No network"]);
  await set({ call: { command: "curl -o page https://example.com/" } });
  assert.match((await texts("dd")).join("|"), /^\/app\|example\.com/);
  await set({ context: { ...context, sandboxed: false } });
  assert.deepEqual(await texts("dt"), ["Not confined"]);
});

test("it names each credential that the call can use", async (t) => {
  const credentials = [{ host: "example.com", env: ["API_TOKEN"], requests: ["GET /v1/**"] }];
  const call = { command: "curl https://example.com/v1/me" };
  const { texts } = await show(t, { call, policy: { sandbox: { credentials } } });
  assert.equal((await texts("dd")).at(-1), "API_TOKEN at example.com for GET /v1/**");
});

test("it says in words what Always allow covers", async (t) => {
  const { set, texts } = await show(t, { call: { command: "npm test && touch a" } });
  assert.deepEqual(await texts("#covers"), [
    "Always allow covers npm test, touch inside the workspace.",
  ]);
  await set({ call: { command: "sed -i s/a/b/ a" } });
  assert.deepEqual(await texts("#covers"), [
    "Always allow covers a command exactly as written here.",
  ]);
});

test("markup stays text, and invisible characters show", async (t) => {
  const markup = "<img src=x onerror=alert(1)>";
  const odd = "\u202e|\u200b|\x1b|\r|\u00a0|\u{e0041}|\u3164|\ufe0f";
  const call = { command: `echo '${markup}' '${odd}'`, description: markup + odd };
  const { page, set, texts } = await show(t, { call });
  const shown = "U+202E|U+200B|U+001B|U+000D|U+00A0|U+E0041|U+3164|U+FE0F";
  assert.deepEqual(await texts(".command"), [`echo '${markup}' '${shown}'`]);
  assert.deepEqual(await texts("q"), [markup + shown]);
  assert.equal(await page.locator("img").count(), 0);
  await set({ call: { tool: "editFile", path: markup, search: "a\nb", replace: markup + odd } });
  assert.deepEqual(
    [await texts("del"), await texts("ins")],
    [["-a", "-b"], [`+${markup}${shown}`]],
  );
  assert.equal(await page.locator("img").count(), 0);
});

test("it works by keyboard, has names for a screen reader, and answers once", async (t) => {
  const call = { command: "touch a" };
  const { page, set, texts, answers } = await show(t, { call });
  assert.equal(await page.getByRole("group", { name: /^Needs approval \S/ }).count(), 1);
  await page.keyboard.press("Tab");
  await page.keyboard.press("Tab");
  await calm(page);
  await set({ context: { ...context } });
  await page.keyboard.press("Enter");
  await page.getByRole("status").getByText("Rejected").waitFor();
  assert.deepEqual([await texts(":focus#status"), await texts("button")], [["Rejected"], []]);
  await set({ call: { command: "ls" } });
  await calm(page);
  await page.getByRole("button", { name: "Always allow" }).press("Space");
  const given = (await answers()).map(({ answer, call }) => [answer, call.command]);
  assert.deepEqual(given, [
    ["reject", "touch a"],
    ["always", "ls"],
  ]);
});

test("it follows the mode and the policy, and fails closed on a bad one", async (t) => {
  const { card, set, texts } = await show(t, { call: { command: "touch a" } });
  await card.evaluate((card) => card.setAttribute("mode", "plan") ?? card.rendered);
  assert.deepEqual(await texts("#status"), ["Denied"]);
  await set({ context, policy: { rule: [] } });
  assert.match((await texts("#summary"))[0], /rule: unknown field/);
  assert.deepEqual(await texts("button"), ["Dismiss"]);
});

test("it fits a phone, and follows light and dark", async (t) => {
  const call = { command: `touch ${"long".repeat(200)}` };
  const { page } = await show(t, { call }, { viewport: { width: 320, height: 600 } });
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 320);
  const command = page.locator(".command");
  assert.ok(await command.evaluate((pre) => pre.scrollWidth <= pre.clientWidth));
  assert.ok((await page.locator("#approve").boundingBox()).height >= 44);
  const colour = () => command.evaluate((pre) => getComputedStyle(pre).color);
  const light = await colour();
  await page.emulateMedia({ colorScheme: "dark" });
  assert.notEqual(await colour(), light);
});

test("an allowed call names its rule or mode, and says if that takes the sandbox", async (t) => {
  const workspace = { ...context, mode: "workspace" };
  const { set, texts } = await show(t, { call: { command: "ls" }, context: workspace });
  assert.deepEqual(await texts("#why"), ["Allowed by workspace mode."]);
  await set({ call: { command: "sh build.sh" } });
  assert.match((await texts("#why"))[0], /workspace mode, only because it runs in the sandbox/);
  const rules = [{ behavior: "allow", command: "git push" }];
  await set({ call: { command: "git push" }, policy: { rules } });
  assert.deepEqual(await texts("#why"), ["Allowed by the rule git push."]);
});

for (const [size, options] of Object.entries({ desktop: {}, phone: PHONE })) {
  test(`long things fold around what matters, on a ${size}`, async (t) => {
    const cats = (count) => Array.from({ length: count }, (_, at) => `cat ${at}\n`).join("");
    const call = { command: `${cats(20)}git push\n${cats(20)}` };
    const { page, card, set, texts } = await show(t, { call }, options);
    const fits = async () => (await card.boundingBox()).height < page.viewportSize().height;
    const [first, ...others] = await texts(".findings li");
    assert.match(first, /^git push talks to another host/);
    assert.deepEqual(others.slice(1), [
      "cat 0, cat 1 and more: reads files or local state mode/read",
    ]);
    assert.match((await texts(".command"))[0], /git push/);
    assert.ok(await fits());
    await page.locator(".fold").first().click();
    await set({ context: { ...context } });
    assert.deepEqual(await texts(".command"), [call.command]);

    await set({ call: { command: `ls${" ".repeat(3000)}; git push; ${"\n".repeat(300)}ls` } });
    assert.ok((await texts(".command"))[0].includes("git push") && (await fits()));
    await set({ call: { command: cats(60) } });
    assert.match((await texts(".findings li"))[0], /^This can't be read: it has more than 50/);
    assert.deepEqual(await texts("mark:not(.mode)"), []);

    await set({ call: { tool: "writeFile", path: "a", content: cats(500) } });
    assert.ok(await fits());
    await page.getByRole("button", { name: "Show 482 more lines" }).click();
    await page.getByText("+cat 499").waitFor();
  });

  test(`a button that has just appeared or moved ignores a tap, on a ${size}`, async (t) => {
    const { page, card, answers } = await show(t, {}, options);
    // In one turn of the page's event loop, so that a slow machine can't make the tap late.
    const tapAfter = (change) =>
      card.evaluate(async (card, change) => {
        if (change === "appear") card.call = { command: "touch a" };
        else card.style.marginTop = "60px";
        await card.rendered;
        const click = new MouseEvent("click", { detail: 1 });
        card.shadowRoot.getElementById("always").dispatchEvent(click);
      }, change);
    await tapAfter("appear");
    await calm(page);
    await tapAfter("move");
    assert.deepEqual(await answers(), []);
    await tap(page.locator("#always"));
    assert.equal((await answers())[0].answer, "always");
  });
}

test("it shows a shell's folder, and the input for a job with no preview", async (t) => {
  const inSub = { ...context, cwd: "/app/sub" };
  const { card, set, texts } = await show(t, { call: { command: "ls" }, context: inSub });
  assert.deepEqual(await texts("#cwd"), ["In /app/sub"]);
  await card.evaluate((card) => (card.previewer = () => Promise.reject(new Error("unused"))));
  const job = { grant: { write: true, hosts: [] }, reader: "shell" };
  const call = { tool: "jobInput", job: "job-1", input: "touch a\n\x03" };
  await set({ call, context: { ...context, job } });
  assert.deepEqual(await texts(".command"), ["jobInput job-1 touch a\nU+0003"]);
  assert.deepEqual((await texts("button")).slice(0, 2), ["Approve", "Reject"]);
  assert.deepEqual(await texts("#preview, .error"), []);
});

test("Tab reaches Approve before the diff", async (t) => {
  const call = { tool: "writeFile", path: "a", content: "a\n".repeat(99) };
  const { page, texts } = await show(t, { call });
  await page.keyboard.press("Tab");
  assert.deepEqual(await texts("button:focus"), ["Approve"]);
});

test("it offers no Approve that can't work", async (t) => {
  const { page, card, set, texts, answers } = await show(t, { call: { command: "touch a" } });
  const decision = await card.evaluate((card) => card.decision);
  const state = async () => [...(await texts("#status")), ...(await texts("button"))].join(", ");
  await set({ checked: { decision, rejected: false, expiresAt: Date.now() + 300 } });
  await page.getByRole("status").getByText("Expired").waitFor();
  assert.equal(await state(), "Expired, Ask again, Dismiss");
  await tap(page.locator("#again"));
  assert.deepEqual(await answers(), [{ answer: "askagain" }]);
  await set({ checked: { decision, rejected: false, expiresAt: Date.now() + 1e10 } });
  assert.match(await state(), /^Needs approval, Approve/);
  await set({ context: { ...context, mode: "yolo" } });
  assert.equal(await state(), "Out of date, Ask again, Dismiss");
  await set({ context, checked: { decision, rejected: true } });
  assert.equal(await state(), "Rejected earlier, Ask again, Dismiss");
  await set({ checked: undefined, answer: "approve", failure: "The server is gone." });
  assert.equal(await state(), "Not completed, Ask again");
});

test("right-to-left words read naturally in the shell's order, and emoji get no badge", async (t) => {
  const emoji = "❤️ 👩‍💻 👍🏽";
  const { page, set, texts } = await show(t, {
    call: { command: `mv שלום مرحبا می‌رود '${emoji}'` },
  });
  assert.deepEqual(await texts(".invisible"), []);
  const lefts = await page.locator(".command bdi").evaluateAll((words) =>
    words.map((word) =>
      [0, 1].map((at) => {
        const letter = new Range();
        letter.setStart(word.firstChild, at);
        letter.setEnd(word.firstChild, at + 1);
        return letter.getBoundingClientRect().left;
      }),
    ),
  );
  assert.equal(lefts.length, 3);
  assert.ok(lefts.every(([first, second], at) => first > second && !(first > lefts[at + 1]?.[0])));
  await set({ call: { command: "echo של\u202eום a\u200db ❤️\ufe0f" } });
  assert.deepEqual(await texts(".command .invisible"), ["U+202E", "U+200D", "U+FE0F"]);
});

test("a server can import it", async () => {
  assert.equal(typeof (await import("shellvet/card")).ShellvetCard, "function");
});
