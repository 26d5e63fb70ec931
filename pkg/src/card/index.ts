// `shellvet/card`: the <shellvet-card> element, which shows a call and takes a person's answer.

import { init, Policy } from "../browser.js";
import type { Call, Config, Context, Decision, RunResult } from "../generated/types.js";
import { actionsView, type CardAnswer, type PreviewState } from "./actions-view.js";
import { previewView, proposalView } from "./changes-view.js";
import { callView, findingsView, grantView, reasons } from "./decision-view.js";
import { element, type Child } from "./dom.js";
import { isPlainEdit, isPreviewable } from "./previewable.js";
import { STYLES } from "./styles.js";

export type { CardAnswer };

export interface AnswerDetail {
  answer: CardAnswer;
  call: Call;
  /** The id of the preview that was on the card: approving means applying it. */
  preview?: string;
}

const VERDICTS = { allow: "Allowed", ask: "Needs approval", deny: "Denied" };
const ANSWERS: Record<CardAnswer, string> = {
  approve: "Approved",
  always: "Always allowed",
  reject: "Rejected",
  dismiss: "Dismissed",
};

const messageOf = (error: unknown): string =>
  error instanceof Error ? error.message : String(error);
const same = (a: unknown, b: unknown): boolean => JSON.stringify(a) === JSON.stringify(b);

/** Lets a server-side render import this module. */
const Base = globalThis.HTMLElement ?? class {};

let styleSheet: CSSStyleSheet | undefined;

export class ShellvetCard extends Base {
  static readonly observedAttributes = ["command", "mode", "readonly"];

  readonly #status = element("span", { role: "status", tabindex: "-1", id: "status" });
  readonly #mode = element("span", { class: "note" });
  readonly #body = element("div", { class: "body" });
  readonly #frame: HTMLElement;
  #call: Call | undefined;
  #context: Context = {};
  #policy: Policy | Config | string | undefined;
  #checked: { policy: Policy; config: Config } | undefined;
  #decision: Decision | undefined;
  #answer: CardAnswer | undefined;
  #previewer: ((call: Call) => Promise<RunResult>) | undefined;
  #preview: RunResult | "running" | { error: string } | undefined;
  #rendered: Promise<void> = Promise.resolve();
  #isStale = false;

  constructor() {
    super();
    const root = this.attachShadow({ mode: "open" });
    // A constructed sheet passes a Content-Security-Policy that forbids inline styles.
    if (!styleSheet) (styleSheet = new CSSStyleSheet()).replaceSync(STYLES);
    root.adoptedStyleSheets = [styleSheet];
    const header = element("header", {}, this.#status, this.#mode);
    const attributes = { part: "card", role: "group", "aria-labelledby": "status summary" };
    this.#frame = element("div", attributes, header, this.#body, element("slot", {}));
    root.append(this.#frame);
  }

  /** Setting a different call clears the answer and the preview. */
  get call(): Call | undefined {
    return this.#call;
  }
  set call(call: Call | undefined) {
    if (same(call, this.#call)) return;
    // A copy, so that the answer is about what was shown.
    this.#call = call && (JSON.parse(JSON.stringify(call)) as Call);
    this.#answer = this.#preview = undefined;
    this.#update();
  }

  /** Give it the sandbox's `context`. */
  get context(): Context {
    return this.#context;
  }
  set context(context: Context | undefined) {
    this.#context = context ?? {};
    this.#update();
  }

  /** Give it the sandbox's `policy`. By default, the built-in one. */
  get policy(): Policy | Config | string | undefined {
    return this.#policy;
  }
  set policy(policy: Policy | Config | string | undefined) {
    this.#policy = policy;
    this.#checked = undefined;
    this.#update();
  }

  /** Fetches `box.preview(call)` from the server. With it, the card offers previews. */
  get previewer(): ((call: Call) => Promise<RunResult>) | undefined {
    return this.#previewer;
  }
  set previewer(previewer: ((call: Call) => Promise<RunResult>) | undefined) {
    const changesButtons = !previewer !== !this.#previewer;
    this.#previewer = previewer;
    if (changesButtons) this.#update();
  }

  /** What the person answered. Set it to show an earlier answer, or to undefined to ask again. */
  get answer(): CardAnswer | undefined {
    return this.#answer;
  }
  set answer(answer: CardAnswer | undefined) {
    this.#answer = answer;
    this.#update();
  }

  /** The decision on show, once `rendered` has resolved. */
  get decision(): Decision | undefined {
    return this.#decision;
  }

  get rendered(): Promise<void> {
    return this.#rendered;
  }

  connectedCallback(): void {
    // A page may have set properties before this module loaded; they would hide the setters.
    for (const name of ["call", "context", "policy", "previewer", "answer"] as const) {
      if (!Object.hasOwn(this, name)) continue;
      const value = this[name];
      Reflect.deleteProperty(this, name);
      Reflect.set(this, name, value);
    }
  }

  attributeChangedCallback(name: string, _: string | null, value: string | null): void {
    if (name === "command") this.call = value === null ? undefined : { command: value };
    if (name === "mode") this.context = { ...this.#context, mode: value as Context["mode"] };
    this.#update();
  }

  #update(): void {
    if (this.#isStale) return;
    this.#isStale = true;
    // The first wait lets a page that has just made the element call `init` with its own address.
    this.#rendered = Promise.resolve()
      .then(() => init())
      .finally(() => (this.#isStale = false))
      .then(() => this.#render())
      .catch((error: unknown) => this.#renderError(error));
  }

  #render(): void {
    const call = this.#call;
    this.#decision = undefined;
    if (!call) return this.#show("", "", []);
    const { policy, config } = (this.#checked ??= this.#checkPolicy());
    const decision = (this.#decision = policy.check(call, this.#context));
    const { verdict, summary } = decision;
    const findings = reasons(decision);
    if (this.#mayPreview(call, decision) && isPlainEdit(call, decision) && !this.#preview) {
      void this.#startPreview(call);
    }
    this.#mode.textContent = `${this.#context.mode ?? config.mode ?? "default"} mode`;
    this.#show(this.#answer ?? verdict, this.#answer ? ANSWERS[this.#answer] : VERDICTS[verdict], [
      ...callView(call, findings),
      element("p", { id: "summary", part: "summary" }, summary),
      (!this.#answer || verdict === "deny") && findingsView(call, findings),
      !this.#answer && verdict !== "deny" && grantView(decision, this.#context, config),
      ...this.#changes(call),
      ...this.#actions(call, decision),
    ]);
  }

  #renderError(error: unknown): void {
    this.#decision = undefined;
    this.#mode.textContent = "";
    this.#show("deny", "Can't be decided", [
      element("p", { id: "summary", class: "error" }, messageOf(error)),
      ...(this.#call ? this.#actions(this.#call) : []),
    ]);
  }

  #show(state: string, status: string, children: Child[]): void {
    const focused = this.shadowRoot?.activeElement;
    const hadFocus = this.#body.contains(focused ?? null);
    this.#frame.className = `card ${state}`;
    this.#frame.hidden = !status;
    if (this.#status.textContent !== status) this.#status.textContent = status;
    this.#body.replaceChildren(...element("div", {}, children).childNodes);
    if (!hadFocus) return;
    const again = focused?.id ? this.shadowRoot?.getElementById(focused.id) : undefined;
    (again ?? this.#status).focus({ preventScroll: true });
  }

  #checkPolicy(): { policy: Policy; config: Config } {
    const policy = this.#policy instanceof Policy ? this.#policy : new Policy(this.#policy);
    return { policy, config: policy.toJSON() };
  }

  get #isOpen(): boolean {
    return !this.#answer && !this.hasAttribute("readonly");
  }

  get #previewId(): string | undefined {
    const preview = this.#preview;
    return typeof preview === "object" && "status" in preview ? preview.preview?.id : undefined;
  }

  #mayPreview(call: Call, decision: Decision): boolean {
    return this.#isOpen && this.#previewer !== undefined && isPreviewable(call, decision);
  }

  #previewState(call: Call, decision: Decision): PreviewState | undefined {
    if (this.#preview === "running") return "running";
    if (this.#previewId) return "shown";
    return this.#mayPreview(call, decision) ? "offered" : undefined;
  }

  async #startPreview(call: Call): Promise<void> {
    this.#preview = "running";
    let preview;
    try {
      preview = await this.#previewer?.(call);
    } catch (error) {
      preview = { error: messageOf(error) };
    }
    if (this.#call !== call) return;
    this.#preview = preview ?? { error: "the server sent none" };
    this.#update();
  }

  #changes(call: Call): Child[] {
    const preview = this.#preview;
    if (!preview) return [proposalView(call)];
    if (preview === "running") return [element("p", { class: "note" }, "Previewing…")];
    if ("status" in preview) return [previewView(preview)];
    const failure = element("p", { class: "error", role: "alert" }, `No preview: ${preview.error}`);
    return [proposalView(call), failure];
  }

  #actions(call: Call, decision?: Decision): Child[] {
    if (!this.#isOpen) return [];
    // A button of an earlier render must not answer for what has been set since.
    const whileCurrent = (act: () => void): void => void (this.#isStale || act());
    const preview = (): void => {
      void this.#startPreview(call);
      this.#update();
    };
    return actionsView(decision, {
      preview: decision && this.#previewState(call, decision),
      onAnswer: (answer) =>
        whileCurrent(() => this.#give({ answer, call, preview: this.#previewId })),
      onPreview: () => whileCurrent(preview),
    });
  }

  #give(detail: AnswerDetail): void {
    this.answer = detail.answer;
    this.dispatchEvent(new CustomEvent("answer", { detail, bubbles: true, composed: true }));
  }
}

if (globalThis.customElements && !customElements.get("shellvet-card")) {
  customElements.define("shellvet-card", ShellvetCard);
}

declare global {
  interface HTMLElementTagNameMap {
    "shellvet-card": ShellvetCard;
  }
  interface HTMLElementEventMap {
    answer: CustomEvent<AnswerDetail>;
  }
}
