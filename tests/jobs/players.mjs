// The two places where a job is played. Each has `play(step)` and `close()`.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { text } from "node:stream/consumers";

import { Sandbox } from "shellvet/node";

/** A plain shell. Global installs go to the scratch home, to leave the machine as it is. */
export function outside(home, workspace) {
  const installed = [".local/bin", ".cargo/bin", "go/bin"].map((folder) => join(home, folder));
  const env = {
    ...process.env,
    HOME: home,
    PATH: [process.env.PATH, ...installed].join(":"),
    npm_config_prefix: join(home, ".local"),
  };
  const servers = [];
  return {
    async play({ command, outside = command, background }) {
      const stdio = background ? "ignore" : ["ignore", "pipe", "pipe"];
      const child = spawn("bash", ["-c", outside], { cwd: workspace, env, stdio, detached: true });
      if (background) return { ok: servers.push(child) > 0, stdout: "", stderr: "" };
      const [stdout, stderr, [code]] = await Promise.all([
        text(child.stdout),
        text(child.stderr),
        once(child, "exit"),
      ]);
      return { ok: code === 0, stdout, stderr };
    },
    close: () => servers.forEach((server) => server.exitCode ?? process.kill(-server.pid)),
  };
}

/** The built-in policy in workspace mode, with a person who approves whatever is asked. */
export async function inside(home, workspace) {
  let prompts;
  const approve = (about) => prompts.push(about) > 0;
  const realHome = process.env.HOME;
  // The runner takes its home from this process when it starts.
  process.env.HOME = home;
  const box = await Sandbox.open({
    workspace,
    mode: "workspace",
    onAsk: ({ findings }) => approve(findings[0].rule),
    onHostAsk: () => approve("a host, while running"),
    onPathAsk: ({ paths }) => approve(paths.join(" ")),
  }).finally(() => (process.env.HOME = realHome));
  return {
    async play({ command, background }) {
      prompts = [];
      const result = await box.run({ command, runInBackground: background });
      return { ...result, ok: result.exitCode === 0, prompts };
    },
    close: () => box.close(),
  };
}
