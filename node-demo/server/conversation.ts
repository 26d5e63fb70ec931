// POST /api/chat: one turn of the agent, as a stream.
import { convertToModelMessages, createUIMessageStream, validateUIMessages } from "ai";
import { pipeUIMessageStreamToResponse, type UIMessage } from "ai";
import type { RequestHandler } from "express";
import type { Config, Context } from "shellvet";
import { recordRejections, type PublicCheck } from "shellvet/ai-sdk";
import { z } from "zod";

import { createAgent } from "./agent.js";
import type { Chats } from "./chats.js";
import type { OpenQuestion } from "./questions.js";
import { BadRequest, InChat, messageOf, Mode, parse } from "./requests.js";
import type { Settings } from "./settings.js";

/** All that a card needs to show a call as the runner decided it. */
export interface Basis {
  checked: PublicCheck;
  policy: Config;
}

/** A `basis` part has the id of its tool call. */
export type Message = UIMessage<unknown, { basis: Basis; questions: OpenQuestion[] }>;

const Turn = InChat.extend({
  messages: z.array(z.unknown()).min(1),
  metadata: z.object({ mode: Mode.optional() }).optional(),
});

export function converse(chats: Chats, settings: Settings): RequestHandler {
  return async (request, response) => {
    const body = parse(Turn, request);
    const history = await validateUIMessages<Message>({ messages: body.messages }).catch(
      (error) => {
        throw new BadRequest(`messages: ${messageOf(error).slice(0, 500)}`);
      },
    );
    const onMessage = Mode.optional().safeParse((history.at(-1)?.metadata as Context)?.mode);
    if (onMessage.error) throw new BadRequest(`metadata.mode: ${z.prettifyError(onMessage.error)}`);

    const { box, questions } = await chats.get(body.id);
    await box.setMode(body.metadata?.mode ?? onMessage.data ?? "default");
    const messages = await convertToModelMessages(history, { ignoreIncompleteToolCalls: true });
    await recordRejections(box, messages);

    const gone = new AbortController();
    response.on("close", () => gone.abort());
    const stream = createUIMessageStream<Message>({
      originalMessages: history,
      onError: messageOf,
      async execute({ writer }) {
        const announce = (data: OpenQuestion[]): void =>
          writer.write({ type: "data-questions", data, transient: true });
        questions.on("change", announce);
        response.on("close", () => questions.off("change", announce));
        const agent = createAgent(box, settings, (id, checked) =>
          writer.write({ type: "data-basis", id, data: { checked, policy: box.policy } }),
        );
        const result = await agent.stream({ messages, abortSignal: gone.signal });
        writer.merge(result.toUIMessageStream({ originalMessages: history, onError: messageOf }));
      },
    });
    void pipeUIMessageStreamToResponse({ response, stream });
  };
}
