// The <shellvet-card> element, which shows a call and takes a person's answer.
import { init, Policy } from "../browser.js";
import type { Call, Config, Context, Decision, RunResult } from "../generated/types.js";
import { previewView, proposalView } from "./changes-view.js";
import { alwaysAllowView, callView, findingsView, grantView } from "./decision-view.js";
import { reasons, whyAllowedView } from "./decision-view.js";
import { adoptEarlyProperties, Base, element, type Child } from "./dom.js";
import { Folds } from "./folds.js";
import { Frame, type Action, type View } from "./frame.js";
import { appliable, findObstacle, type Obstacle, type PublicCheck } from "./obstacles.js";
import { isPlainEdit, isPreviewable } from "./previewable.js";

/** `dismiss` closes the card of a call that can't be approved. */
export type CardAnswer = "approve" | "always" | "reject" | "dismiss";

export interface AnswerDetail {
  answer: CardAnswer;
  call: Call;
  /** The id of the preview that was on the card: approving means applying it. */
  preview?: string;
  /** With `dismiss`: why the call couldn't be approved, which the model may want to know. */
  problem?: string;
}

type Previewer = (call: Call) => Promise<RunResult>;

const VERDICTS = { allow: "Allowed", ask: "Needs approval", deny: "Denied" };
const ANSWERS: Record<CardAnswer, string> = {
  approve: "Approved",
  always: "Always allowed",
  reject: "Rejected",
  dismiss: "Dismissed",
};
/** A longer delay would overflow, and fire at once. */
const MAX_TIMER_MS = 2 ** 31 - 1;

const messageOf = (error: unknown): string =>
  error instanceof Error ? error.message : String(error);
const same = (a: unknown, b: unknown): boolean => JSON.stringify(a) === JSON.stringify(b);

export class ShellvetCard extends Base {
  static readonly observedAttributes = ["command", "mode", "readonly"];

  readonly #frame = new Frame(this);
  readonly #folds = new Folds(() => this.#update());
  #call: Call | undefined;
  #context: Context = {};
  #policy: Policy | Config | string | undefined;
  #loaded: { policy: Policy; config: Config } | undefined;
  #checked: PublicCheck | undefined;
  #decision: Decision | undefined;
  #answer: CardAnswer | undefined;
  #failure: string | undefined;
  #previewer: Previewer | undefined;
  #preview: RunResult | "running" | { error: string } | undefined;
  #expiry: ReturnType<typeof setTimeout> | undefined;
  #rendered: Promise<void> = Promise.resolve();
  #isStale = false;

  /** Setting a different call clears the answer and the preview. */
  get call(): Call | undefined {
    return this.#call;
  }

  set call(call: Call | undefined) {
    if (same(call, this.#call)) return;
    // A copy, so that the answer is about what was shown.
    this.#call = call && (JSON.parse(JSON.stringify(call)) as Call);
    this.#answer = this.#preview = this.#failure = undefined;
    this.#folds.clear();
    this.#update();
  }

  /** Give it the `context` that came with the check or the question. */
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
    this.#loaded = undefined;
    this.#update();
  }

  /** What `box.check(call)` gave, without its token. The card then knows when to ask again. */
  get checked(): PublicCheck | undefined {
    return this.#checked;
  }

  set checked(checked: PublicCheck | undefined) {
    this.#checked = checked;
    this.#update();
  }

  /** Fetches `box.preview(call)` from the server. With it, the card offers previews. */
  get previewer(): Previewer | undefined {
    return this.#previewer;
  }

  set previewer(previewer: Previewer | undefined) {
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

  /** Set it to say why the call didn't go through, such as an answer that never arrived. */
  get failure(): string | undefined {
    return this.#failure;
  }

  set failure(failure: string | undefined) {
    this.#failure = failure;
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
    const names = [
      "call",
      "context",
      "policy",
      "checked",
      "previewer",
      "answer",
      "failure",
    ] as const;
    adoptEarlyProperties<ShellvetCard>(this, [...names]);
    if (this.#call) this.#update();
  }

  disconnectedCallback(): void {
    clearTimeout(this.#expiry);
    this.#frame.rest();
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
      .finally(() => {
        this.#isStale = false;
        this.#decision = undefined;
      })
      .then(() => (this.#call ? this.#view(this.#call) : { tone: "", status: "", body: [] }))
      .catch((error: unknown) => this.#errorView(messageOf(error)))
      .then((view) => this.#frame.show(view));
  }

  #view(call: Call): View {
    const { policy, config } = (this.#loaded ??= this.#loadPolicy());
    const context = this.#context;
    const decision = (this.#decision = policy.check(call, context));
    const { verdict, summary, grant } = decision;
    const [findings, mode] = [reasons(decision), context.mode ?? config.mode ?? "default"];
    if (this.#mayPreview(call, decision) && isPlainEdit(call, decision) && !this.#preview) {
      void this.#startPreview(call);
    }
    const obstacle = this.#obstacle(call, decision);
    const isPending = !this.#answer && !obstacle;
    const unconfined = () => policy.check(call, { ...context, sandboxed: false });
    const actions = this.#actions(call, decision, obstacle);
    return {
      tone: obstacle ? "obstacle" : (this.#answer ?? verdict),
      status: obstacle?.status ?? (this.#answer ? ANSWERS[this.#answer] : VERDICTS[verdict]),
      note: `${mode} mode`,
      body: [
        ...callView(call, context, findings, this.#folds),
        element("p", { id: "summary", part: "summary" }, summary),
        isPending && verdict === "allow" && whyAllowedView(decision, unconfined(), mode, config),
        (isPending || verdict === "deny") && findingsView(call, findings, this.#folds),
        isPending && verdict !== "deny" && grantView(decision, context, config),
        ...this.#changes(call),
        obstacle && element("p", { id: "obstacle", class: "error" }, obstacle.message),
      ],
      actions,
      footer: actions.some(({ id }) => id === "always") && alwaysAllowView(decision),
      subject: JSON.stringify([call, grant]),
    };
  }

  #errorView(message: string): View {
    const dismiss = this.#call && this.#isOpen && this.#answering("dismiss", "Dismiss", message);
    return {
      tone: "deny",
      status: "Can't be decided",
      body: [element("p", { id: "summary", class: "error" }, message)],
      actions: dismiss ? [dismiss] : [],
    };
  }

  #loadPolicy(): { policy: Policy; config: Config } {
    const policy = this.#policy instanceof Policy ? this.#policy : new Policy(this.#policy);
    return { policy, config: policy.toJSON() };
  }

  get #isOpen(): boolean {
    return !this.#answer && !this.#failure && !this.hasAttribute("readonly");
  }

  get #previewed(): RunResult | undefined {
    const preview = this.#preview;
    return typeof preview === "object" && "status" in preview ? preview : undefined;
  }

  #obstacle(call: Call, decision: Decision): Obstacle | undefined {
    clearTimeout(this.#expiry);
    if (this.#failure)
      return { status: "Not completed", message: this.#failure, mayAskAgain: true };
    if (!this.#isOpen && (this.#answer || !this.#checked?.rejected)) return undefined;
    const wait = (this.#checked?.expiresAt ?? 0) - Date.now();
    if (wait > 0) this.#expiry = setTimeout(() => this.#update(), Math.min(wait, MAX_TIMER_MS));
    return findObstacle(call, decision, this.#checked, this.#previewed);
  }

  #mayPreview(call: Call, decision: Decision): boolean {
    const isWanted = this.#isOpen && !this.#checked?.rejected;
    return isWanted && this.#previewer !== undefined && isPreviewable(call, decision);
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
    if (!preview) return [proposalView(call, this.#folds)];
    if (preview === "running") return [element("p", { class: "note" }, "Previewing…")];
    if ("status" in preview) return [previewView(preview, this.#folds)];
    const failure = element("p", { class: "error", role: "alert" }, `No preview: ${preview.error}`);
    return [proposalView(call, this.#folds), failure];
  }

  #actions(call: Call, decision: Decision, obstacle: Obstacle | undefined): Action[] {
    if (obstacle) {
      const again = this.#action("again", "Ask again", () => this.#send("askagain", { call }));
      const dismiss = this.#answering("dismiss", "Dismiss", obstacle.message);
      return [...(obstacle.mayAskAgain ? [again] : []), ...(this.#isOpen ? [dismiss] : [])];
    }
    if (!this.#isOpen) return [];
    if (decision.verdict === "deny")
      return [this.#answering("dismiss", "Dismiss", decision.findings[0]?.message)];
    const reject = this.#answering("reject", "Reject");
    if (this.#preview === "running") return [reject];
    const applies = appliable(this.#previewed) !== undefined;
    const actions = [
      this.#answering("approve", applies ? "Approve these changes" : "Approve"),
      reject,
    ];
    if (decision.alwaysAllow?.length) {
      actions.push({ ...this.#answering("always", "Always allow"), describedBy: "covers" });
    }
    if (!this.#previewed?.preview && this.#mayPreview(call, decision)) {
      const preview = (): void => {
        void this.#startPreview(call);
        this.#update();
      };
      actions.push(this.#action("preview", "Preview changes", preview));
    }
    return actions;
  }

  /** A button of an earlier render must not act for what has been set since. */
  #action(id: string, label: string, act: () => void): Action {
    return { id, label, act: () => void (this.#isStale || act()) };
  }

  #answering(answer: CardAnswer, label: string, problem?: string): Action {
    return this.#action(answer, label, () => {
      this.answer = answer;
      this.#send("answer", {
        answer,
        call: this.#call,
        preview: appliable(this.#previewed),
        problem,
      });
    });
  }

  #send(type: "answer" | "askagain", detail: Partial<AnswerDetail>): void {
    this.dispatchEvent(new CustomEvent(type, { detail, bubbles: true, composed: true }));
  }
}
