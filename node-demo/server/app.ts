// The HTTP interface. Every route of the API is a POST with a JSON body that names its chat.
import { fileURLToPath } from "node:url";

import express, { type Express } from "express";
import type { Call, Config, Context, RuleConfig } from "shellvet";
import { previewToolCall, recheckToolCall } from "shellvet/ai-sdk";
import type { Checkpoint } from "shellvet/node";
import { z } from "zod";

import type { Chat, Chats } from "./chats.js";
import { converse, type Basis } from "./conversation.js";
import { sameOriginOnly } from "./guard.js";
import { BadRequest, InChat, Mode, parse, sendError } from "./requests.js";
import type { Settings } from "./settings.js";

export interface SessionState {
  instance: string;
  context: Context;
  policy: Config;
  /** Those that Always allow has added. */
  rules: RuleConfig[];
  /** The workspace's, which every chat shares. */
  history: Checkpoint[];
  /** Null when no model is connected. */
  model: string | null;
  sandboxEnabled: boolean;
}

/** The runner checks its fields. */
const passedOn = <Value>() => z.looseObject({}).transform((value) => value as Value);

export function createApp(chats: Chats, settings: Settings): Express {
  const app = express().disable("x-powered-by");
  app.use(sameOriginOnly, express.json({ limit: "16mb" }));
  app.use(express.static(fileURLToPath(new URL("../page", import.meta.url))));
  app.post("/api/chat", converse(chats, settings));

  function route<Shape extends z.ZodRawShape>(
    name: string,
    shape: Shape,
    handle: (chat: Chat, body: z.infer<z.ZodObject<Shape>>) => unknown,
  ): void {
    app.post(`/api/${name}`, async (request, response) => {
      const body = parse(z.object(shape), request);
      response.json((await handle(await chats.get(parse(InChat, request).id), body)) ?? null);
    });
  }

  route("session", { mode: Mode.optional() }, async ({ box, instance }, { mode }) => {
    if (mode) await box.setMode(mode);
    return {
      instance,
      context: box.context,
      policy: box.policy,
      rules: box.addedRules,
      history: await box.history({ all: true }),
      model: settings.model?.name ?? null,
      sandboxEnabled: settings.sandboxEnabled,
    } satisfies SessionState;
  });

  route("recheck", { toolCallId: z.string() }, async ({ box }, { toolCallId }) => {
    const checked = await recheckToolCall(box, toolCallId);
    return checked && ({ checked, policy: box.policy } satisfies Basis);
  });
  route("preview", { toolCallId: z.string() }, async ({ box }, { toolCallId }) => {
    const result = await previewToolCall(box, toolCallId);
    if (!result) throw new BadRequest("no such call is waiting for approval");
    return result;
  });
  route("reply", { question: z.string(), approved: z.boolean() }, ({ questions }, body) => {
    if (!questions.reply(body.question, body.approved)) {
      throw new BadRequest("the command is no longer waiting for that answer");
    }
  });
  route("reconsider", { call: passedOn<Call>() }, ({ box }, { call }) => box.clearRejections(call));
  route("revoke", { rule: passedOn<RuleConfig>() }, ({ box }, { rule }) => box.removeRules([rule]));

  route("log", { limit: z.int().positive() }, ({ box }, { limit }) => box.log({ limit }));
  route("diff", { checkpoint: z.string() }, ({ box }, { checkpoint }) => box.diff(checkpoint));
  route("undo", { checkpoint: z.string() }, ({ box }, { checkpoint }) =>
    box.undo({ checkpoint, only: true, approved: true }),
  );
  route("redo", {}, ({ box }) => box.redo({ approved: true }));

  return app.use(sendError);
}
