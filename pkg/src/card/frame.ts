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
  readonly #row = element("div", { class: "actions" });
  readonly #footer = element("div", {});
  readonly #card: HTMLElement;
  #actions: Action[] = [];
  readonly #guard = new TapGuard();

  constructor(host: HTMLElement) {
    const header = element("header", {}, this.#status, this.#note);
    const attributes = { part: "card", role: "group", "aria-labelledby": "status summary" };
    this.#card = element(
      "div",
      attributes,
      header,
      this.#body,
      this.#row,
      this.#footer,
      element("slot", {}),
    );
    this.#root = attachStyledShadow(host);
    this.#root.append(this.#card);
  }

  show({ tone, status, note = "", body, actions = [], footer, subject = "" }: View): void {
    const focused = this.#root.activeElement;
    this.#card.className = `card ${tone}`;
    this.#card.hidden = !status;
    this.#note.textContent = note;
    if (this.#status.textContent !== status) this.#status.textContent = status;
    this.#body.replaceChildren(...element("div", {}, body).childNodes);
    this.#footer.replaceChildren(footer || "");
    // A button that is replaced under a finger would lose the tap.
    if (JSON.stringify(actions) !== JSON.stringify(this.#actions)) {
      this.#row.replaceChildren(...actions.map((action) => this.#button(action)));
    }
    this.#actions = actions;
    this.#guard.watch([...this.#row.querySelectorAll("button")], subject);
    if (!focused || focused.isConnected) return;
    (this.#root.getElementById(focused.id) ?? this.#status).focus({ preventScroll: true });
  }

  /** Call it when the card leaves the page. */
  rest(): void {
    this.#guard.stop();
  }

  #button({ id, label, describedBy }: Action): HTMLElement {
    // Tab reaches these before the folds above them. The order holds within this card only.
    const button = element("button", { type: "button", id, part: "button", tabindex: "1" }, label);
    if (describedBy) button.setAttribute("aria-describedby", describedBy);
    button.addEventListener("click", (event) => {
      if (this.#guard.accepts(event)) this.#actions.find((action) => action.id === id)?.act();
    });
    return button;
  }
}
