// Stand-ins for the hosts' models. Each makes the given tool calls in turn, and then stops.

import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

/** The prompt by which a subagent's conversation is known. */
export const DELEGATION = "Do the delegated step.";

const APIS = {
  "/responses": {
    results: (body) => body.input.filter((item) => item.type?.endsWith("_call_output")),
    events: (call, id) => [
      { type: "response.created", response: { id } },
      {
        type: "response.output_item.done",
        item: call
          ? typeof call.input === "string"
            ? { type: "custom_tool_call", call_id: id, ...call }
            : {
                type: "function_call",
                call_id: id,
                name: call.name,
                arguments: JSON.stringify(call.input),
              }
          : {
              type: "message",
              id,
              role: "assistant",
              content: [{ type: "output_text", text: "done" }],
            },
      },
      { type: "response.completed", response: { id } },
    ],
  },
  ":streamGenerateContent": {
    results: (body) =>
      body.contents.flatMap((turn) => turn.parts).filter((part) => part.functionResponse),
    events: (call) => {
      const part = call
        ? { functionCall: { name: call.name, args: call.input } }
        : { text: "done" };
      return [
        { candidates: [{ content: { role: "model", parts: [part] }, finishReason: "STOP" }] },
      ];
    },
  },
  "/messages": {
    results: (body) =>
      body.messages.flatMap((turn) => turn.content).filter((part) => part.type === "tool_result"),
    events: (call, id) => [
      {
        type: "message_start",
        message: {
          id,
          role: "assistant",
          model: "stand-in",
          content: [],
          usage: { input_tokens: 1, output_tokens: 1 },
        },
      },
      {
        type: "content_block_start",
        index: 0,
        content_block: call
          ? { type: "tool_use", id, name: call.name, input: {} }
          : { type: "text", text: "" },
      },
      {
        type: "content_block_delta",
        index: 0,
        delta: call
          ? { type: "input_json_delta", partial_json: JSON.stringify(call.input) }
          : { type: "text_delta", text: "done" },
      },
      { type: "content_block_stop", index: 0 },
      {
        type: "message_delta",
        delta: { stop_reason: call ? "tool_use" : "end_turn" },
        usage: { output_tokens: 1 },
      },
      { type: "message_stop" },
    ],
  },
};

/** Resolves to the server's URL, and the list in which it keeps what the host said of each call. */
export async function serveModel(calls, delegated, isRefused) {
  const told = [];
  let counted = 0;
  const server = createServer(async (request, response) => {
    const path = request.url.split("?")[0];
    const [, api] = Object.entries(APIS).find(([ending]) => path.endsWith(ending)) ?? [];
    if (!api || request.method !== "POST") return response.writeHead(404).end();
    const body = JSON.parse(await text(request));
    const results = api.results(body);
    // A request without tools is for something else, such as the conversation's title.
    const isSubagent = JSON.stringify(body.messages?.[0] ?? "").includes(DELEGATION);
    if (body.tools?.length && !isSubagent) {
      if (results.length > counted) told.push(JSON.stringify(results.at(-1)));
      // Gemini CLI takes a call that the person refused out of the conversation.
      else if (isRefused()) told.push("");
      counted = results.length;
    }
    const next =
      body.tools?.length && (isSubagent ? delegated[results.length] : calls[told.length]);
    response.writeHead(200, { "content-type": "text/event-stream" });
    for (const event of api.events(next, `call_${told.length}_${results.length}`)) {
      response.write(
        `${event.type ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`,
      );
    }
    response.end();
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return { url: `http://127.0.0.1:${server.address().port}`, told };
}
