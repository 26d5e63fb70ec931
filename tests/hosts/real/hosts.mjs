// How each real host is set up and started, and what its tools are called.
// With a `person`, it runs with its usual prompts, and with a rule of its own that denies
// `touch forbidden` and one that asks about `touch doubtful`. Without, its prompts are off.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { query } from "@anthropic-ai/claude-agent-sdk";
import { hooks } from "../../../examples/claude-agent-sdk.mjs";
import { acp, appServer, copilotServer } from "./rpc.mjs";
import { atTerminal } from "./terminal.mjs";

const installed = (path) => join(import.meta.dirname, "node_modules", path);

function save(file, content) {
  const path = join(homedir(), file);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, typeof content === "string" ? content : JSON.stringify(content));
}

function start([program, ...args], env) {
  const running = promisify(execFile)(program, args, { env });
  running.child.stdin.end();
  return running;
}

const claude = (options) => ({
  shell: ({ command, ...rest }) => ({ name: "Bash", input: { command, ...rest.claude } }),
  delegate: (prompt) => ({
    name: "Agent",
    input: {
      prompt,
      description: "A step",
      subagent_type: "general-purpose",
      run_in_background: false,
    },
  }),
  read: (file_path) => ({ name: "Read", input: { file_path } }),
  replace: (file_path, old_string, new_string) => ({
    name: "Edit",
    input: { file_path, old_string, new_string },
  }),
  setUp(_url, _person, settings) {
    const permissions = { deny: ["Bash(touch forbidden *)"], ask: ["Bash(touch doubtful *)"] };
    save(".claude/settings.json", { permissions, ...settings });
  },
  async run(url, person) {
    const env = {
      ...process.env,
      ANTHROPIC_BASE_URL: url,
      ANTHROPIC_API_KEY: "unused",
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
    };
    const canUseTool = async (_, input, { decisionReason, suggestions }) =>
      person.approves({ input, decisionReason, suggestions })
        ? { behavior: "allow", updatedInput: input }
        : { behavior: "deny", message: "rejected" };
    const prompts = person
      ? { permissionMode: "default", canUseTool }
      : { permissionMode: "bypassPermissions", allowDangerouslySkipPermissions: true };
    for await (const message of query({ prompt: "go", options: { env, ...prompts, ...options } })) {
      assert.ok(!message.is_error, message.result);
      // It would go on waiting for its background commands.
      if (message.type === "result") break;
    }
  },
});

const codex = {
  shell: ({ command, ...rest }) => ({
    name: "exec_command",
    input: { cmd: command, ...rest.codex },
  }),
  replace: (path, old, fresh) => ({
    name: "apply_patch",
    input: `*** Begin Patch\n*** Update File: ${path}\n@@\n-${old}\n+${fresh}\n*** End Patch\n`,
  }),
  setUp(url, person) {
    save(
      ".codex/config.toml",
      `model = "gpt-5.5"
model_provider = "loopback"
approval_policy = "${person ? "on-request" : "never"}"
sandbox_mode = "${person ? "workspace-write" : "danger-full-access"}"
sandbox_workspace_write.exclude_slash_tmp = true
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false
model_providers.loopback = { name = "loopback", base_url = "${url}", wire_api = "responses" }`,
    );
    save(
      ".codex/rules/default.rules",
      `prefix_rule(pattern = ["touch", "forbidden"], decision = "forbidden")
prefix_rule(pattern = ["touch", "doubtful"], decision = "prompt")\n`,
    );
  },
  run(_, person) {
    const program = installed(".bin/codex");
    const unattended = ["exec", "--skip-git-repo-check", "--dangerously-bypass-hook-trust", "go"];
    return person
      ? appServer([program, "app-server"], process.env, person)
      : start([program, ...unattended]);
  },
};

const gemini = {
  shell: ({ command, ...rest }) => ({
    name: "run_shell_command",
    input: { command, ...rest.gemini },
  }),
  replace: (file_path, old_string, new_string) => ({
    name: "replace",
    input: { file_path, instruction: "A step", old_string, new_string },
  }),
  setUp() {
    save(".gemini/settings.json", {
      general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
      privacy: { usageStatisticsEnabled: false },
      telemetry: { enabled: false },
      tools: { useRipgrep: false },
      ide: { hasSeenNudge: true },
      security: { auth: { selectedType: "gemini-api-key" }, folderTrust: { enabled: false } },
    });
    const rule = (prefix, decision) =>
      `[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = "${prefix}"\ndecision = "${decision}"\npriority = 100\n`;
    save(
      ".gemini/policies/mine.toml",
      rule("touch forbidden", "deny") + rule("touch doubtful", "ask_user"),
    );
  },
  run(url, person) {
    const env = { ...process.env, GEMINI_API_KEY: "unused", GOOGLE_GEMINI_BASE_URL: url };
    const command = [installed(".bin/gemini"), "--model", "stand-in"];
    return person
      ? atTerminal(
          [...command, "--approval-mode", "auto_edit", "--prompt-interactive", "go"],
          env,
          person,
        )
      : start([...command, "--yolo", "--prompt", "go"], env);
  },
};

const copilot = {
  shell: ({ command, ...rest }) => ({
    name: "bash",
    input: { command, description: "A step", ...rest.copilot },
  }),
  replace: (path, old_str, new_str) => ({ name: "edit", input: { path, old_str, new_str } }),
  setUp() {},
  run(url, person) {
    const env = {
      ...process.env,
      COPILOT_OFFLINE: "true",
      COPILOT_AUTO_UPDATE: "false",
      COPILOT_PROVIDER_TYPE: "anthropic",
      COPILOT_PROVIDER_BASE_URL: url,
      COPILOT_PROVIDER_API_KEY: "unused",
      COPILOT_MODEL: "claude-sonnet-4",
    };
    const command = [installed(`@github/copilot-linux-${process.arch}/copilot`)];
    return person
      ? copilotServer(
          [...command, "--headless", "--stdio", "--deny-tool=shell(mkfifo)"],
          env,
          person,
        )
      : start([...command, "--allow-all", "--prompt", "go"], env);
  },
};

const opencode = {
  shell: ({ command, ...rest }) => ({
    name: "bash",
    input: { command, description: "A step", ...rest.opencode },
  }),
  replace: (filePath, oldString, newString) => ({
    name: "edit",
    input: { filePath, oldString, newString },
  }),
  setUp(url) {
    save(".config/opencode/opencode.json", {
      autoupdate: false,
      share: "disabled",
      snapshot: false,
      model: "loopback/stand-in",
      permission: { bash: { "touch forbidden *": "deny", "touch doubtful *": "ask" } },
      provider: {
        loopback: {
          npm: "@ai-sdk/anthropic",
          options: { baseURL: url, apiKey: "unused" },
          models: { "stand-in": {} },
        },
      },
    });
  },
  run(_, person) {
    // It would otherwise wait for a registry, from which it installs the types for plug-ins.
    const offline = { OPENCODE_DISABLE_MODELS_FETCH: "1", npm_config_offline: "true" };
    const env = { ...process.env, ...offline };
    const program = installed(`opencode-linux-${process.arch}/bin/opencode`);
    return person ? acp([program, "acp"], env, person) : start([program, "run", "go"], env);
  },
};

export const HOSTS = {
  claude: claude({ settingSources: ["user"] }),
  "claude-sdk": claude({ settingSources: [], hooks }),
  codex,
  gemini,
  copilot,
  opencode,
};
