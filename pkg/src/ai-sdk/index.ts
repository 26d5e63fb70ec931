// `shellvet/ai-sdk`: tools and a sandbox session for the Vercel AI SDK.

export { previewToolCall, recheckToolCall, recordRejections } from "./approvals.js";
export type { PublicCheck } from "./approvals.js";
export type { ToolOutput } from "./output.js";
export { createSandboxSession, type SandboxSession } from "./sandbox-session.js";
export { createToolApproval, createTools, type ToolOptions, type Tools } from "./tools.js";
