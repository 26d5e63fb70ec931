// Written by `shellvet init opencode`, which replaces it. It hands each tool call to shellvet.
/* global Bun */
import { spawnSync } from "node:child_process";
import { realpathSync } from "node:fs";

const HOOK = [];

const hasSandbox = HOOK.includes("--sandbox");

/** Has OpenCode prompt for the calls that shellvet marks. The last rule that matches decides. */
function addRules(settings) {
  const asTable = (rules) => (typeof rules === "string" ? { "*": rules } : { ...rules });
  const permission = asTable(settings.permission);
  if (permission.bash === "deny" || (!permission.bash && permission["*"] === "deny")) return;
  const program = realpathSync(Bun.which(HOOK[0]));
  const own = {
    [`${program} call *`]: "allow",
    [`'${program}' call *`]: "allow",
    exit: "allow",
    "shellvet-asks-*": "ask",
  };
  settings.permission = { ...permission, bash: { ...asTable(permission.bash), ...own } };
}

export const Shellvet = async ({ directory: cwd }) => {
  // Any failure throws, which stops the call.
  const send = (hook_event_name, session_id, tool_name, tool_input) => {
    const input = JSON.stringify({ hook_event_name, session_id, cwd, tool_name, tool_input });
    const options = { cwd, input, encoding: "utf8", maxBuffer: Infinity };
    const { error, status, stdout, stderr } = spawnSync(HOOK[0], HOOK.slice(1), options);
    if (error || status !== 0) throw error ?? new Error(stderr);
    const reply = JSON.parse(stdout || "{}");
    if (reply.error) throw new Error(reply.error);
    return reply;
  };
  const hooks = {
    "tool.execute.before": async ({ tool, sessionID }, { args }) => {
      Object.assign(args, send("tool.execute.before", sessionID, tool, args).args);
    },
  };
  const withSandbox = {
    async config(settings) {
      const agents = Object.values(settings.agent ?? {});
      [settings, ...agents.filter((agent) => agent?.permission?.bash)].forEach(addRules);
    },
    async event({ event: { type, properties } }) {
      if (type === "permission.asked" && properties.permission === "bash") {
        send(type, properties.sessionID, "bash", properties.metadata);
      }
    },
    "tool.execute.after": async ({ tool, sessionID, args }) => {
      if (["write", "edit", "apply_patch"].includes(tool)) {
        send("tool.execute.after", sessionID, tool, args);
      }
    },
  };
  return hasSandbox ? { ...hooks, ...withSandbox } : hooks;
};
