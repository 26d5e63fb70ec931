import { randomBytes } from "node:crypto";

import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { stepCountIs, ToolLoopAgent, type LanguageModel } from "ai";
import { createTools, type ToolOptions, type Tools } from "shellvet/ai-sdk";
import type { Sandbox } from "shellvet/node";

import type { Settings } from "./settings.js";
import { standInModel } from "./stand-in-model.js";

const MAX_STEPS = 20;

/** Lets the SDK refuse an approval that this server never requested. */
const approvalSecret = randomBytes(32);

function connectModel({ model }: Settings): LanguageModel {
  if (!model) return standInModel;
  const { baseURL, apiKey, name } = model;
  return createOpenAICompatible({ name: "openai-compatible", baseURL, apiKey })(name);
}

export function createAgent(
  box: Sandbox,
  settings: Settings,
  onChecked: ToolOptions["onChecked"],
): ToolLoopAgent<never, Tools> {
  const readable = settings.policy.sandbox?.filesystem?.allowRead ?? [];
  return new ToolLoopAgent({
    model: connectModel(settings),
    instructions: [
      `You are a coding agent. Your workspace is ${box.context.workspace}.`,
      ...readable.map((folder) => `You may read, but not change, ${folder}.`),
      "A person may have to approve a call. If one is rejected or denied, say so and stop.",
    ].join(" "),
    tools: createTools(box, {
      backgroundJobs: true,
      unsandboxed: !settings.sandboxEnabled,
      onChecked,
    }),
    stopWhen: stepCountIs(MAX_STEPS),
    experimental_toolApprovalSecret: approvalSecret,
  });
}
