// Keeps a runner going: one that has died is replaced, and told what the host had set.

import { isDeepStrictEqual as same } from "node:util";
import { ShellvetError } from "../errors.js";
import type {
  Capabilities,
  Config,
  Context,
  Mode,
  OpenParams,
  RuleConfig,
} from "../generated/types.js";
import { Connection, type Method, type Params, type Reply } from "./connection.js";

const PROTOCOL = 1;

export class Session {
  context: Context = {};
  policy: Config = {};
  /** Set once the runner has opened. */
  capabilities!: Capabilities;
  readonly #binary: string;
  readonly #params: OpenParams;
  readonly #addedRules: RuleConfig[] = [];
  #approver: string | undefined;
  #current: { connection: Connection; opened: Promise<Connection> } | undefined;
  #closing: Promise<void> | undefined;

  constructor(binary: string, params: OpenParams) {
    this.#binary = binary;
    this.#params = { ...params, protocol: PROTOCOL, rawOutput: true };
  }

  /** Callers go on in the order in which they came, so their requests keep that order. */
  connect(): Promise<Connection> {
    if (this.#closing) return Promise.reject(new ShellvetError("closed", "the sandbox is closed"));
    if (!this.#current || this.#current.connection.ended) {
      const connection = new Connection(this.#binary);
      this.#current = { connection, opened: this.#open(connection) };
    }
    return this.#current.opened;
  }

  async request<M extends Method>(method: M, params: Params<M>): Promise<Reply<M>> {
    return (await this.connect()).request(method, params);
  }

  async setMode(mode: Mode): Promise<void> {
    await this.#change("setMode", { mode });
    this.#params.mode = mode;
    this.context = { ...this.context, mode };
  }

  async addRules(rules: RuleConfig[]): Promise<void> {
    await this.#change("addRules", { rules });
    this.#addedRules.push(...rules);
    this.#showRules(rules);
  }

  async removeRules(rules: RuleConfig[]): Promise<void> {
    await this.#change("removeRules", { rules });
    const own = this.policy.rules?.slice(0, this.policy.rules.length - this.#addedRules.length);
    const kept = this.#addedRules.filter((added) => !rules.some((it) => same(it, added)));
    this.#addedRules.splice(0, Infinity, ...kept);
    this.policy = { ...this.policy, rules: [...(own ?? []), ...kept] };
  }

  get addedRules(): RuleConfig[] {
    return structuredClone(this.#addedRules);
  }

  async setApprover(name: string | undefined): Promise<void> {
    await this.#change("setApprover", { name });
    this.#approver = name;
  }

  close(): Promise<void> {
    return (this.#closing ??= this.#current?.connection.close() ?? Promise.resolve());
  }

  /** A change may tighten the session, so it must not be lost with a runner that just died. */
  async #change<M extends Method>(method: M, params: Params<M>): Promise<void> {
    try {
      await this.request(method, params);
    } catch (error) {
      if (!(error instanceof ShellvetError && error.code === "runnerDied")) throw error;
      await this.request(method, params);
    }
  }

  #showRules(rules: RuleConfig[]): void {
    this.policy = { ...this.policy, rules: [...(this.policy.rules ?? []), ...rules] };
  }

  async #open(connection: Connection): Promise<Connection> {
    try {
      const opened = await connection.request("open", this.#params);
      this.context = opened.context;
      this.policy = opened.policy;
      this.capabilities = opened.capabilities;
      if (this.#approver) await connection.request("setApprover", { name: this.#approver });
      if (this.#addedRules.length > 0) {
        await connection.request("addRules", { rules: this.#addedRules });
        this.#showRules(this.#addedRules);
      }
      return connection;
    } catch (error) {
      await connection.close();
      throw error;
    }
  }
}
