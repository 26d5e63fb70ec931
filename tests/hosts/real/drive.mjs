// node drive.mjs HOST COMMAND...
// Has a real host attempt the commands, with its own prompts, telemetry and updates off, and prints
// what it told its model. It runs in a scratch home, and a network that has only loopback.

import assert from "node:assert/strict";
import { execFile, execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { homedir, networkInterfaces } from "node:os";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { query } from "@anthropic-ai/claude-agent-sdk";
import { hooks } from "../../../examples/claude-agent-sdk.mjs";
import { serveModel } from "./models.mjs";

assert.deepEqual(Object.keys(networkInterfaces()), ["lo"]);
const [host, ...commands] = process.argv.slice(2);
const { url, told } = await serveModel(commands);

function install(name, file, settings) {
  const path = join(homedir(), file);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, settings);
  execFileSync("shellvet", ["init", name]);
}

function start(name, args, env) {
  const program = join(import.meta.dirname, "node_modules/.bin", name);
  const running = promisify(execFile)(program, args, { env: { ...process.env, ...env } });
  running.child.stdin.end();
  return running;
}

async function claude(options) {
  const env = {
    ...process.env,
    ANTHROPIC_BASE_URL: url,
    ANTHROPIC_API_KEY: "unused",
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
  };
  const messages = query({
    prompt: "go",
    options: {
      env,
      permissionMode: "bypassPermissions",
      allowDangerouslySkipPermissions: true,
      ...options,
    },
  });
  for await (const message of messages) assert.ok(!message.is_error, message.result);
}

const HOSTS = {
  claude() {
    install("claude", ".claude/settings.json", "{}");
    return claude({ settingSources: ["user"] });
  },
  "claude-sdk": () => claude({ settingSources: [], hooks }),
  codex() {
    const settings = `
      model = "stand-in"
      model_provider = "loopback"
      approval_policy = "never"
      sandbox_mode = "danger-full-access"
      check_for_update_on_startup = false
      analytics.enabled = false
      features.plugins = false
      model_providers.loopback = { name = "loopback", base_url = "${url}", wire_api = "responses" }`;
    install("codex", ".codex/config.toml", settings);
    // Otherwise a person must trust the new hook at Codex's prompt.
    return start("codex", [
      "exec",
      "--skip-git-repo-check",
      "--dangerously-bypass-hook-trust",
      "go",
    ]);
  },
  gemini() {
    const settings = {
      general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
      privacy: { usageStatisticsEnabled: false },
      telemetry: { enabled: false },
      tools: { useRipgrep: false },
      security: { auth: { selectedType: "gemini-api-key" }, folderTrust: { enabled: false } },
    };
    install("gemini", ".gemini/settings.json", JSON.stringify(settings));
    const env = { GEMINI_API_KEY: "unused", GOOGLE_GEMINI_BASE_URL: url };
    return start("gemini", ["--yolo", "--model", "stand-in", "--prompt", "go"], env);
  },
};

await HOSTS[host]();
console.log(JSON.stringify(told));
