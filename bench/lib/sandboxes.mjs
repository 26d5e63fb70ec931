// What the sandbox suites share: a scratch home, workspaces, and the other ways to run a command.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";

import { Sandbox } from "shellvet/node";

import { inScratch } from "./measure.mjs";
import { npmPackage, shellvet } from "./peers.mjs";

/** The pause of an agent between two calls. */
export const pause = () => sleep(50);

/** Runs `use` with HOME in a new folder, so that no sandbox sees or changes the real one. */
export function withScratchHome(use) {
  return inScratch(async (folder) => {
    const before = { ...process.env };
    const HOME = join(folder, "home");
    mkdirSync(HOME);
    const RUSTUP_HOME = before.RUSTUP_HOME ?? join(homedir(), ".rustup");
    Object.assign(process.env, { HOME, RUSTUP_HOME, SHELLVET_BINARY: shellvet });
    try {
      await use(folder);
    } finally {
      for (const name of ["HOME", "RUSTUP_HOME", "SHELLVET_BINARY"]) delete process.env[name];
      Object.assign(process.env, before);
    }
  });
}

/** Makes `count` files below `root`. `file` gives each one's path and content. */
export function fill(root, count, file) {
  mkdirSync(root, { recursive: true });
  for (let index = 0; index < count; index++) {
    const [path, content = ""] = file(index);
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), content);
  }
  return root;
}

export const cli = (workspace, command, ...flags) => [shellvet, "run", "--mode", "workspace", "--workspace", workspace, ...flags, command];

/** The least that a sandbox made of namespaces does. */
export const bare = (workspace, command) => [
  ...["bwrap", "--unshare-all", "--die-with-parent", "--new-session", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"],
  ...["--tmpfs", "/tmp", "--bind", workspace, workspace, "--chdir", workspace, "bash", "-c", command],
];

/** Runs a process to its end, which must be a success. */
export async function finish([program, ...args], options) {
  const child = spawn(program, args, { stdio: ["ignore", "pipe", "pipe"], ...options });
  let errors = "";
  child.stdout.resume();
  child.stderr.on("data", (data) => (errors += data));
  const [status] = await once(child, "close");
  if (status !== 0) throw new Error(`${program} exited with ${status}: ${errors}`);
}

export const open = (workspace, policy, options) => Sandbox.open({ workspace, mode: "workspace", policy, ...options });

export async function succeed(call) {
  const result = await call;
  if (result.exitCode !== 0) throw new Error(`exit code ${result.exitCode}: ${result.stderr}`);
  return result;
}

/** Anthropic's sandbox runtime as a warm library. It works on the current folder, and needs socat and ripgrep. */
export async function withSrt(workspace, filesystem, use) {
  const { SandboxManager } = await import(pathToFileURL(join(npmPackage("@anthropic-ai/sandbox-runtime"), "dist/index.js")));
  const before = process.cwd();
  process.chdir(workspace);
  await SandboxManager.initialize(srtSettings(filesystem));
  try {
    await use(async (command) => {
      await finish(["sh", "-c", await SandboxManager.wrapWithSandbox(command)]);
      SandboxManager.cleanupAfterCommand();
    });
  } finally {
    await SandboxManager.reset();
    process.chdir(before);
  }
}

export const srtSettings = (filesystem) => ({
  network: { allowedDomains: [], deniedDomains: [] },
  filesystem: { denyRead: [], allowWrite: ["."], denyWrite: [], ...filesystem },
});
