import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";

import { ROOT, scratch } from "../../pkg/test/support/files.mjs";
import { readOrNull, until } from "../../pkg/test/support/sandbox.mjs";

export const MAIN = join(ROOT, "node-demo/dist/server/main.js");

export function environment(variables) {
  const { PATH, HOME, SHELLVET_BINARY = "" } = process.env;
  return { PATH, HOME, SHELLVET_BINARY, PORT: "0", SANDBOX_TIMEOUT: "120000", ...variables };
}

/** The demo on a new workspace, stopped when the test ends. */
export async function startDemo(t, { files, ...variables } = {}) {
  const workspace = scratch(files);
  const env = environment({ SANDBOX_DIR: workspace, ...variables });
  let server;
  t.after(() => server.kill());

  async function start() {
    server = spawn(process.execPath, [MAIN], { env });
    let printed = "";
    for (const stream of [server.stdout, server.stderr]) {
      stream.on("data", (data) => (printed += data));
    }
    const [url] = await until(() => {
      if (server.exitCode !== null) throw new Error(printed);
      return /http:\S+(?=\n)/.exec(printed);
    });
    env.PORT = new URL(url).port;
    return url;
  }

  const stop = () => Promise.all([once(server, "exit"), server.kill()]);
  const url = await start();
  const post = (route, body) =>
    fetch(`${url}/api/${route}`, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify(body),
    });
  return { url, workspace, start, stop, post, read: (path) => readOrNull(join(workspace, path)) };
}
