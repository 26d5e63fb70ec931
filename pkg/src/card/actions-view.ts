// The buttons of a card that waits for an answer.

import type { Decision } from "../generated/types.js";
import { alwaysAllowView } from "./decision-view.js";
import { element, type Child } from "./dom.js";

/** `dismiss` closes the card of a call that can't be approved. */
export type CardAnswer = "approve" | "always" | "reject" | "dismiss";

export type PreviewState = "offered" | "running" | "shown";

interface Actions {
  preview: PreviewState | undefined;
  onAnswer: (answer: CardAnswer) => void;
  onPreview: () => void;
}

function button(id: string, label: string, act: () => void): HTMLButtonElement {
  const result = element("button", { type: "button", id, part: "button" }, label);
  result.addEventListener("click", act);
  return result;
}

const row = (...buttons: Child[]): HTMLElement => element("div", { class: "actions" }, buttons);

/** There is no `decision` for a call that can't be decided. */
export function actionsView(decision: Decision | undefined, actions: Actions): Child[] {
  const { preview, onAnswer, onPreview } = actions;
  const answering = (answer: CardAnswer, label: string) =>
    button(answer, label, () => onAnswer(answer));

  if (!decision || decision.verdict === "deny") return [row(answering("dismiss", "Dismiss"))];
  const reject = answering("reject", "Reject");
  if (preview === "running") return [row(reject)];
  const approve = answering("approve", preview === "shown" ? "Approve these changes" : "Approve");
  const always = Boolean(decision.alwaysAllow?.length) && answering("always", "Always allow");
  if (always) always.setAttribute("aria-describedby", "covers");
  const offer = preview === "offered" && button("preview", "Preview changes", onPreview);
  return [row(approve, reject, always, offer), always && alwaysAllowView(decision)];
}
