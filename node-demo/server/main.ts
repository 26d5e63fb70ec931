import { once } from "node:events";
import type { AddressInfo } from "node:net";

import { createApp } from "./app.js";
import { Chats } from "./chats.js";
import { createSampleWorkspace } from "./sample.js";
import { readSettings } from "./settings.js";

async function start(): Promise<void> {
  const settings = readSettings(process.env);
  const workspace = settings.workspace ?? (await createSampleWorkspace());
  const chats = new Chats(workspace, settings.policy);
  // A machine that can't build the sandbox says so now, not at the first message.
  await chats.get("default");

  const server = createApp(chats, settings).listen(settings.port, "127.0.0.1");
  await once(server, "listening").catch((error: Error) => {
    throw new Error(`PORT: ${error.message}`);
  });
  const noModel = "none connected, so what you type is proposed as the command";
  console.log(`Workspace  ${workspace}`);
  console.log(`Model      ${settings.model?.name ?? noModel}`);
  if (!settings.sandboxEnabled) console.log("Sandbox    off: approved commands have your access");
  console.log(`Open       http://127.0.0.1:${(server.address() as AddressInfo).port}`);
}

start().catch((error: Error) => {
  console.error(error.message);
  process.exit(1);
});
