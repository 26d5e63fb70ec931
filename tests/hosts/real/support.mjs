// Starts drive.mjs in a scratch project and home.
import { execFile } from "node:child_process";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { BINARY, scratch } from "../../../pkg/test/support/files.mjs";

const run = promisify(execFile);
export const OPTIONS = { timeout: 180_000 };

// Only loopback exists there, and Claude Code won't drop its own prompts for root.
const ISOLATION =
  "--dev-bind / / --unshare-net --unshare-pid --proc /proc --unshare-user --uid 1000 --die-with-parent";
export const isolated = (command, options) =>
  run("bwrap", [...ISOLATION.split(" "), ...command], options);

// Copilot unpacks itself here, which takes seconds.
const XDG_CACHE_HOME = scratch();

export function place(project, home = {}) {
  const cwd = join(scratch({ "app/src/.keep": "", ...project }), "app");
  const PATH = `${dirname(BINARY)}:${process.env.PATH}`;
  return { cwd, env: { HOME: scratch(home), TMPDIR: scratch(), XDG_CACHE_HOME, PATH } };
}

/** Resolves to what the model was told of each named step, and what the person was asked. */
export async function drive(host, steps, plan, options) {
  const script = join(import.meta.dirname, "drive.mjs");
  const text = JSON.stringify({ ...plan, steps: Object.values(steps) });
  const { stdout } = await isolated([process.execPath, script, host, text], options);
  const { told, prompts, visits } = JSON.parse(stdout);
  const named = (list) =>
    Object.fromEntries(Object.keys(steps).map((name, at) => [name, list[at]]));
  return { told: named(told), prompts: named(prompts), visits };
}
