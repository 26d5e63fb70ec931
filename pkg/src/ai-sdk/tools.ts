import type { ModelMessage, Tool } from "ai";
import type { z } from "zod/v4";

import { ShellvetError } from "../errors.js";
import type { Call, RunResult } from "../generated/types.js";
import type { Sandbox } from "../node/index.js";
import { ALWAYS_ALLOW, find, propose, recordRejections, responseTo, take } from "./approvals.js";
import { withoutToken, type PublicCheck } from "./approvals.js";
import { live, refused, toOutput, type ToolOutput } from "./output.js";
import { commandSchema, SCHEMAS } from "./schemas.js";

export interface ToolOptions {
  /** Lets the model start background jobs, and adds `jobOutput`, `jobInput` and `stopJob`. */
  backgroundJobs?: boolean;
  /** The shell that commands share: `"main"` by default. With false, each starts afresh. */
  shell?: string | false;
  /** Marks every command `dangerouslyDisableSandbox`. The policy must set `allowUnsandboxed`. */
  unsandboxed?: boolean;
  /** Hears the decision on each call that the model makes: what a card takes as `checked`. */
  onChecked?: (toolCallId: string, checked: PublicCheck) => void;
}

type Input<Schema extends z.ZodType> = z.infer<Schema>;

export type Tools = {
  runCommand: Tool<
    { command: string; description?: string; timeout?: number; hosts?: string[]; paths?: string[] },
    ToolOutput
  >;
  readFile: Tool<{ path: string; offset?: number; length?: number }, ToolOutput>;
  writeFile: Tool<{ path: string; content: string }, ToolOutput>;
  editFile: Tool<
    { path: string; search: string; replace: string; replaceAll?: boolean },
    ToolOutput
  >;
  listDirectory: Tool<{ path: string }, ToolOutput>;
  undo: Tool<{ checkpoint?: string }, ToolOutput>;
};

interface Invocation {
  toolCallId: string;
  messages: ModelMessage[];
  abortSignal?: AbortSignal;
}

type Asks = (input: object, invocation: Invocation) => Promise<boolean>;

/** Where a tool keeps the function that says whether its call needs a person. */
const ASKS = Symbol("asks");

const NOT_WAITING =
  "Nothing ran: this approval is for no call that is waiting. " +
  "It was used already, or the call was rejected or edited.";

async function applyPreview(box: Sandbox, result: RunResult, id: string): Promise<ToolOutput> {
  try {
    const { paths, checkpoint } = await box.apply(id, { approved: true });
    const changes = result.preview?.changes.map((change) => ({ ...change, diff: undefined }));
    return { ...toOutput({ ...result, checkpoint, changes }), applied: paths };
  } catch (error) {
    if (!(error instanceof ShellvetError)) throw error;
    if (!["denied", "conflict", "notFound"].includes(error.code)) throw error;
    return refused(`Nothing was changed: ${error.message}`);
  }
}

async function* execute(
  box: Sandbox,
  call: Call,
  shell: string | undefined,
  { toolCallId, messages, abortSignal: signal }: Invocation,
): AsyncGenerator<ToolOutput, void, void> {
  const waiting = take(box, toolCallId, call);
  const response = responseTo(toolCallId, messages);
  if (!response) return yield* live((onEvent) => box.run(call, { shell, signal, onEvent }));

  const checked = await waiting?.checked;
  if (!response.approved || !checked) {
    yield refused(NOT_WAITING);
    return;
  }
  // Afterwards, since new rules void the tokens of calls that were approved together with this.
  async function thenAddRules<Result extends { status: string }>(work: Promise<Result>) {
    const rules = (response?.reason === ALWAYS_ALLOW && checked?.decision.alwaysAllow) || [];
    // The person's answer stands even if the call is stopped.
    const result = await work.catch(() => undefined);
    if (rules.length > 0 && result?.status !== "refused") await box.addRules(rules);
    return work;
  }

  const previewed = waiting?.previewed;
  if (previewed?.preview && !previewed.preview.refusal) {
    yield await thenAddRules(applyPreview(box, previewed, previewed.preview.id));
    return;
  }
  // There is no token where the host asked about a call that the policy allows.
  const approval = checked.token ?? undefined;
  yield* live((onEvent) => thenAddRules(box.run(call, { shell, approval, signal, onEvent })));
}

function sandboxed<Schema extends z.ZodType<object>>(
  box: Sandbox,
  fixed: Call,
  inputSchema: Schema,
  { onChecked, shell: shellName = "main" }: ToolOptions,
): Tool<Input<Schema>, ToolOutput> {
  // The file tools start from the workspace, wherever the shell is.
  const shell = (fixed.tool === "runCommand" && shellName) || undefined;
  const toCall = (input: object): Call => ({ ...input, ...fixed });
  const asks: Asks = async (input, { toolCallId, messages }) => {
    if (box.asksByCallback) return false;
    // Version 6 drops an approved call that no longer asks. The runner is the one to decide.
    if (responseTo(toolCallId, messages)) return true;
    const call = toCall(input);
    const checking = find(box, toolCallId, call)?.checked ?? box.check(call, { shell });
    return checking.then(
      ({ token }) => Boolean(token),
      () => false,
    );
  };
  const tool: Tool<object, ToolOutput> & { [ASKS]: Asks } = {
    description: inputSchema.description,
    inputSchema,
    // Unlike `asks`, this hears only the model's own calls, never a client's copy.
    async onInputAvailable({ input, toolCallId, messages }) {
      await recordRejections(box, messages);
      // A malformed call is reported to the model by `execute`.
      const checked = await propose(box, toolCallId, toCall(input), shell).catch(() => undefined);
      if (checked) onChecked?.(toolCallId, withoutToken(checked));
    },
    [ASKS]: asks,
    // Version 6 has nothing else. Version 7 falls back on it where `toolApproval` is silent.
    needsApproval: asks,
    execute: (input, invocation) => execute(box, toCall(input), shell, invocation),
  };
  return tool as Tool<Input<Schema>, ToolOutput>;
}

function jobTools(box: Sandbox, options: ToolOptions): Record<string, Tool> {
  const jobOutput: Tool<Input<typeof SCHEMAS.jobOutput>> = {
    description: SCHEMAS.jobOutput.description,
    inputSchema: SCHEMAS.jobOutput,
    execute: ({ job, wait, quiet }) => box.jobOutput(job, { wait, quiet }),
  };
  const stopJob: Tool<Input<typeof SCHEMAS.stopJob>> = {
    description: SCHEMAS.stopJob.description,
    inputSchema: SCHEMAS.stopJob,
    execute: ({ job }) => box.stopJob(job),
  };
  const jobInput = sandboxed(box, { tool: "jobInput" }, SCHEMAS.jobInput, options);
  return { jobOutput, jobInput, stopJob };
}

/**
 * The shell and file tools, for versions 6 and 7 of the AI SDK. A call that asks goes to the
 * sandbox's `onAsk` if it has one, and otherwise becomes one of the SDK's approval requests.
 */
export function createTools(box: Sandbox, options: ToolOptions = {}): Tools {
  const { backgroundJobs = false, unsandboxed = false } = options;
  const mayLeaveSandbox = !unsandboxed && box.policy.sandbox?.allowUnsandboxed === true;
  const command = { tool: "runCommand", ...(unsandboxed && { dangerouslyDisableSandbox: true }) };
  return {
    runCommand: sandboxed(
      box,
      command,
      commandSchema({ backgroundJobs, mayLeaveSandbox, hasShell: options.shell !== false }),
      options,
    ),
    readFile: sandboxed(box, { tool: "readFile" }, SCHEMAS.readFile, options),
    writeFile: sandboxed(box, { tool: "writeFile" }, SCHEMAS.writeFile, options),
    editFile: sandboxed(box, { tool: "editFile" }, SCHEMAS.editFile, options),
    listDirectory: sandboxed(box, { tool: "listDirectory" }, SCHEMAS.listDirectory, options),
    undo: sandboxed(box, { tool: "undo" }, SCHEMAS.undo, options),
    ...(backgroundJobs && jobTools(box, options)),
  };
}

type ToolApproval = (input: object, options: Invocation) => Promise<"user-approval" | undefined>;

/** Version 7's `toolApproval` for those of `tools` that came from `createTools`. */
export function createToolApproval(tools: Record<string, object>): Record<string, ToolApproval> {
  const approvals: Record<string, ToolApproval> = {};
  for (const [name, tool] of Object.entries<{ [ASKS]?: Asks }>(tools)) {
    const asks = tool[ASKS];
    if (asks)
      approvals[name] = async (...call) => ((await asks(...call)) ? "user-approval" : undefined);
  }
  return approvals;
}
