import { withEngine } from "./engine.js";
import { Policy as WasmPolicy } from "./generated/bindings.js";
import type { Call, Config, Context, Decision, Mode, Verdict } from "./generated/types.js";
import { clipped, requireObject, requirePlainData, toJson, withCommandApart } from "./json.js";

/** A checked policy. It decides calls, and runs nothing. */
export class Policy {
  readonly #json: string;
  #handle: { policy: WasmPolicy; generation: number } | undefined;

  /**
   * @param config The settings, as an object or as the text of a TOML or JSON file.
   * @throws {ShellvetError} if the policy is malformed, or a rule's examples fail.
   */
  constructor(config: Config | string = {}) {
    if (typeof config !== "string") {
      requireObject(config, "policy");
      requirePlainData(config, "policy");
      this.#json = toJson(config);
    } else if (config.trimStart().startsWith("{")) {
      this.#json = config;
    } else {
      this.#json = withEngine(() => WasmPolicy.tomlToJson(config));
    }
    withEngine((generation) => this.#policy(generation));
  }

  /**
   * Decides a call. Spans count UTF-16 units, as `String.prototype.slice` does.
   *
   * @throws {ShellvetError} if the call or the context is malformed.
   */
  check(call: Call, context: Context = {}): Decision {
    requireObject(call, "call");
    requireObject(context, "context");
    const [callJson, command] = withCommandApart(clipped(call));
    const contextJson = toJson(context);
    return withEngine(
      (generation) => this.#policy(generation).check(callJson, command, contextJson) as Decision,
    );
  }

  /** A copy of the settings. */
  toJSON(): Config {
    return JSON.parse(this.#json.trimStart()) as Config;
  }

  #policy(generation: number): WasmPolicy {
    if (this.#handle?.generation !== generation) {
      this.#handle = { policy: new WasmPolicy(this.#json), generation };
    }
    return this.#handle.policy;
  }
}

const OWN_TOOLS = new Set(["runCommand", "readFile", "writeFile", "editFile", "listDirectory"]);

let builtIn: Policy | undefined;

/**
 * The built-in policy's verdict on one use of a tool. The input of shellvet's own tools is read
 * strictly. Any other tool may have any input, of which only `path` is judged.
 */
export function checkPermission(
  tool: string,
  input: unknown,
  mode: Mode = "default",
  context: Omit<Context, "mode"> = {},
): Verdict {
  let call: Call;
  if (OWN_TOOLS.has(tool)) {
    requireObject(input, "call");
    call = { ...input, tool };
  } else {
    call = { tool, path: (input as Call | null | undefined)?.path };
  }
  builtIn ??= new Policy();
  return builtIn.check(call, { ...context, mode }).verdict;
}
