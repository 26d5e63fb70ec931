// What every card has: a status, a body, and buttons that can't be hit by accident.
import { element, type Child } from "./dom.js";
import { attachStyledShadow } from "./styles.js";
import { TapGuard } from "./tap-guard.js";

export interface Action {
  id: string;
  label: string;
  act: () => void;
  describedBy?: string;
}

export interface View {
  /** Chooses the colour. */
  tone: string;
  /** The card is hidden without one. */
  status: string;
  note?: string;
  body: Child[];
  actions?: Action[];
  footer?: Child;
  /** What an answer would be about. The buttons are new whenever it changes. */
  subject?: string;
}

export class Frame {
  readonly #root: ShadowRoot;
  readonly #status = element("span", { role: "status", tabindex: "-1", id: "status" });
  readonly #note = element("span", { class: "note" });
  readonly #body = element("div", { class: "body" });
  readonly #card: HTMLElement;
  readonly #guard = new TapGuard();

  constructor(host: HTMLElement) {
    const header = element("header", {}, this.#status, this.#note);
    const attributes = { part: "card", role: "group", "aria-labelledby": "status summary" };
    this.#card = element("div", attributes, header, this.#body, element("slot", {}));
    this.#root = attachStyledShadow(host);
    this.#root.append(this.#card);
  }

  show({ tone, status, note = "", body, actions = [], footer, subject = "" }: View): void {
    const focused = this.#root.activeElement;
    const hadFocus = this.#body.contains(focused);
    const buttons = actions.map((action) => this.#button(action));
    const row = buttons.length > 0 && element("div", { class: "actions" }, buttons);
    this.#card.className = `card ${tone}`;
    this.#card.hidden = !status;
    this.#note.textContent = note;
    if (this.#status.textContent !== status) this.#status.textContent = status;
    this.#body.replaceChildren(...element("div", {}, body, row, footer).childNodes);
    this.#guard.watch(buttons, subject);
    if (!hadFocus) return;
    const again = focused?.id ? this.#root.getElementById(focused.id) : undefined;
    (again ?? this.#status).focus({ preventScroll: true });
  }

  /** Call it when the card leaves the page. */
  rest(): void {
    this.#guard.stop();
  }

  #button({ id, label, act, describedBy }: Action): HTMLElement {
    // Tab reaches these before the folds above them. The order holds within this card only.
    const button = element("button", { type: "button", id, part: "button", tabindex: "1" }, label);
    if (describedBy) button.setAttribute("aria-describedby", describedBy);
    button.addEventListener("click", (event) => this.#guard.accepts(event) && act());
    return button;
  }
}
