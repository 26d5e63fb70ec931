// Stand-ins for the hosts' models. Each asks for the given commands in turn, and then stops.

import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

// Codex lets the model pick a folder, which must not shed the workspace's policy.
const workdir = "..";

const APIS = {
  "/responses": {
    results: (body) => body.input.filter((item) => item.type === "function_call_output"),
    events: (command, id) => [
      { type: "response.created", response: { id } },
      {
        type: "response.output_item.done",
        item: command
          ? {
              type: "function_call",
              call_id: id,
              name: "exec_command",
              arguments: JSON.stringify({ cmd: command, workdir }),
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
    events: (command) => {
      const part = command
        ? { functionCall: { name: "run_shell_command", args: { command } } }
        : { text: "done" };
      return [
        { candidates: [{ content: { role: "model", parts: [part] }, finishReason: "STOP" }] },
      ];
    },
  },
  "/messages": {
    results: (body) =>
      body.messages.flatMap((turn) => turn.content).filter((part) => part.type === "tool_result"),
    events: (command, id) => [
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
        content_block: command
          ? { type: "tool_use", id, name: "Bash", input: {} }
          : { type: "text", text: "" },
      },
      {
        type: "content_block_delta",
        index: 0,
        delta: command
          ? { type: "input_json_delta", partial_json: JSON.stringify({ command }) }
          : { type: "text_delta", text: "done" },
      },
      { type: "content_block_stop", index: 0 },
      {
        type: "message_delta",
        delta: { stop_reason: command ? "tool_use" : "end_turn" },
        usage: { output_tokens: 1 },
      },
      { type: "message_stop" },
    ],
  },
};

/** Resolves to the server's URL, and the list in which it keeps what the host said of each command. */
export async function serveModel(commands) {
  const told = [];
  const server = createServer(async (request, response) => {
    const path = request.url.split("?")[0];
    const [, api] = Object.entries(APIS).find(([ending]) => path.endsWith(ending)) ?? [];
    if (!api || request.method !== "POST") return response.writeHead(404).end();
    const results = api.results(JSON.parse(await text(request)));
    results.forEach((result, index) => (told[index] = JSON.stringify(result)));
    response.writeHead(200, { "content-type": "text/event-stream" });
    for (const event of api.events(commands[results.length], `call_${results.length}`)) {
      response.write(
        `${event.type ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`,
      );
    }
    response.end();
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return { url: `http://127.0.0.1:${server.address().port}`, told };
}
