// `shellvet/card`: elements that show a call to a person, and take their answer.
import type { Call } from "../generated/types.js";
import { ShellvetCard, type AnswerDetail } from "./card.js";
import { ShellvetExcerpt } from "./excerpt.js";
import { ShellvetQuestion } from "./question.js";

export type { AnswerDetail, CardAnswer } from "./card.js";
export type { PublicCheck } from "./obstacles.js";
export type { Question } from "./question.js";
export { ShellvetCard, ShellvetExcerpt, ShellvetQuestion };

for (const [name, definition] of [
  ["shellvet-card", ShellvetCard],
  ["shellvet-excerpt", ShellvetExcerpt],
  ["shellvet-question", ShellvetQuestion],
] as const) {
  if (globalThis.customElements && !customElements.get(name)) {
    customElements.define(name, definition);
  }
}

declare global {
  interface HTMLElementTagNameMap {
    "shellvet-card": ShellvetCard;
    "shellvet-excerpt": ShellvetExcerpt;
    "shellvet-question": ShellvetQuestion;
  }

  interface HTMLElementEventMap {
    answer: CustomEvent<AnswerDetail>;
    askagain: CustomEvent<{ call: Call }>;
    reply: CustomEvent<{ approved: boolean }>;
  }
}
