import { randomUUID } from "node:crypto";

import type { Config } from "shellvet";
import { Sandbox } from "shellvet/node";

import { Questions } from "./questions.js";

const MAX_CHATS = 16;

export interface Chat {
  box: Sandbox;
  questions: Questions;
  /** Differs when the chat has been opened anew, and so has lost its rules and waiting calls. */
  instance: string;
}

/** A sandbox for each chat, so that no chat shares its mode or its approvals with another. */
export class Chats {
  readonly #open = new Map<string, Promise<Chat>>();

  constructor(
    private readonly workspace: string,
    private readonly policy: Config,
  ) {}

  get(id: string): Promise<Chat> {
    const chat = this.#open.get(id) ?? this.#start();
    // A Map keeps its order, so the first is the one that has been idle for longest.
    this.#open.delete(id);
    this.#open.set(id, chat);
    chat.catch(() => this.#open.delete(id));
    const [idlest] = this.#open;
    if (idlest && this.#open.size > MAX_CHATS) {
      this.#open.delete(idlest[0]);
      idlest[1].then(({ box }) => box.close()).catch(() => {});
    }
    return chat;
  }

  async #start(): Promise<Chat> {
    const questions = new Questions();
    const ask = (
      target: { host: string; port: number } | { paths: string[] },
      { command }: { command?: string | null },
      { signal }: { signal: AbortSignal },
    ) => questions.ask({ ...target, command: command ?? undefined }, signal);
    const { workspace, policy } = this;
    const box = await Sandbox.open({ workspace, policy, onHostAsk: ask, onPathAsk: ask });
    // The server answers only on loopback, so whoever runs it is the one at the page.
    await box.setApprover(process.env.USER ?? "the demo's user");
    return { box, questions, instance: randomUUID() };
  }
}
