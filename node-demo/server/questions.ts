import { randomUUID } from "node:crypto";
import { EventEmitter } from "node:events";

import type { Question } from "shellvet/card";

export interface OpenQuestion {
  id: string;
  question: Question;
}

/** The hosts and paths that a chat's running commands are waiting for. */
export class Questions extends EventEmitter<{ change: [OpenQuestion[]] }> {
  readonly #open = new Map<string, { question: Question; settle: (approved: boolean) => void }>();

  /** `signal` aborts when the command has ended. */
  ask(question: Question, signal: AbortSignal): Promise<boolean> {
    const id = randomUUID();
    signal.addEventListener("abort", () => this.reply(id, false), { once: true });
    return new Promise((settle) => {
      this.#open.set(id, { question, settle });
      this.#announce();
    });
  }

  /** Says whether the question was still open. */
  reply(id: string, approved: boolean): boolean {
    this.#open.get(id)?.settle(approved);
    const wasOpen = this.#open.delete(id);
    if (wasOpen) this.#announce();
    return wasOpen;
  }

  #announce(): void {
    this.emit(
      "change",
      Array.from(this.#open, ([id, { question }]) => ({ id, question })),
    );
  }
}
