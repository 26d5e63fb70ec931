// `shellvet/node`: runs calls in the sandbox.

export { ShellvetError } from "../errors.js";
export type {
  AuditEntry,
  AuditRecord,
  Capabilities,
  Change,
  Changed,
  Checked,
  Checkpoint,
  Diff,
  Entry,
  Job,
  JobOutput,
  Preview,
  RunResult,
  TerminalSize,
  Violation,
} from "../generated/types.js";
export type {
  Answer,
  OpenOptions,
  PreviewOptions,
  RunEvent,
  RunOptions,
  StreamEvent,
} from "./options.js";
export { Sandbox } from "./sandbox.js";
