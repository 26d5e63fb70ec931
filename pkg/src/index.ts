// `shellvet` in Node, where it is ready on import.

import { createRequire } from "node:module";

import type { WasmSource } from "./api.js";
import { markLoaded } from "./engine.js";
import { initSync } from "./generated/bindings.js";

export * from "./api.js";

// Importing node:fs as a module would load its streams and promises too, which takes milliseconds.
// Node has `getBuiltinModule` from 20.16.
const loadBuiltin =
  "getBuiltinModule" in process
    ? process.getBuiltinModule.bind(process)
    : createRequire(import.meta.url);
const { readFileSync } = loadBuiltin("node:fs") as typeof import("node:fs");

initSync({ module: readFileSync(new URL("../shellvet.wasm", import.meta.url)) });
markLoaded();

/** Does nothing in Node. It is here so that the same code runs in a browser. */
export const init: (source?: WasmSource) => Promise<void> = () => Promise.resolve();

export default init;
