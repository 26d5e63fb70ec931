// The demo behind an HTTP server on loopback that speaks OpenAI's streaming chat protocol.
import assert from "node:assert/strict";
import { json } from "node:stream/consumers";

import { serve, tap } from "../../pkg/test/support/browser.mjs";
import { open, testAtBothSizes } from "./tab.mjs";

const COMMANDS = ["echo $((6 * 7)) | tee first", "touch second", "ls -d .", "git push --force"];
const REPLY = [
  "It printed **42**.\n\n- `first` exists\n\n",
  "<img src=x onerror=alert(1)> ![leak](/leak) [bad](javascript:alert(1)) [good](https://example.com/)",
];

/** As a real server does, it sends the calls' arguments in pieces. */
function* callDeltas() {
  for (const [index, command] of COMMANDS.entries()) {
    const input = JSON.stringify({ command });
    const start = { name: "runCommand", arguments: input.slice(0, 5) };
    yield { tool_calls: [{ index, id: `call_${index}`, type: "function", function: start }] };
    yield { tool_calls: [{ index, function: { arguments: input.slice(5) } }] };
  }
}

testAtBothSizes(
  "a model's parallel calls are each answered, and its Markdown is safe",
  async (t, size) => {
    const requests = [];
    let speak;
    const maySpeak = new Promise((resolve) => (speak = resolve));
    const endpoint = await serve(async (request, response) => {
      const body = await json(request);
      requests.push({ ...body, url: request.url, key: request.headers.authorization });
      await maySpeak;
      const send = (choice) =>
        response.write(`data: ${JSON.stringify({ choices: [{ index: 0, ...choice }] })}\n\n`);
      const isFirst = requests.length === 1;
      response.type("text/event-stream");
      for (const delta of isFirst ? callDeltas() : REPLY.map((content) => ({ content })))
        send({ delta });
      send({ delta: {}, finish_reason: isFirst ? "tool_calls" : "stop" });
      response.end("data: [DONE]\n\n");
    });
    const variables = {
      OPENAI_BASE_URL: `${endpoint}/v1`,
      OPENAI_MODEL: "m",
      OPENAI_API_KEY: "dummy",
    };
    const { chat, send, see, read, panel } = await open(t, variables, size);
    await see("Connected to m.");
    await send("Work out the answer");
    await see("Thinking…");
    speak();
    for (const [index, name] of ["Approve", "Reject", "Always allow"].entries()) {
      await tap(
        chat.locator("shellvet-card").nth(index).getByRole("button", { name, exact: true }),
      );
    }
    await chat.locator(".markdown a").waitFor();
    assert.deepEqual([read("first"), read("second")], ["42\n", null]);

    const [{ url, key, model, tools }, { messages }] = requests;
    assert.deepEqual([url, key, model], ["/v1/chat/completions", "Bearer dummy", "m"]);
    assert.equal(tools[0].function.name, "runCommand");
    const results = messages.filter(({ role }) => role === "tool");
    const resultOf = (index) => results.find((it) => it.tool_call_id === `call_${index}`).content;
    assert.equal(results.length, COMMANDS.length);
    [/"stdout":"42/, /reject/, /"stdout":"\./, /Denied/].forEach((it, at) =>
      assert.match(resultOf(at), it),
    );

    const drawn = (selector) => chat.locator(`.markdown ${selector}`).allTextContents();
    assert.deepEqual(await Promise.all(["strong", "li code", "a", "img"].map(drawn)), [
      ["42"],
      ["first"],
      ["good"],
      [],
    ]);
    await see("<img src=x onerror=alert(1)>");
    await (await panel("Rules")).getByText("ls", { exact: true }).waitFor();
  },
);
