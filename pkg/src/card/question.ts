// The <shellvet-question> element: a host or some paths that a running command wants.
import { commandView } from "./command-view.js";
import { adoptEarlyProperties, Base, element } from "./dom.js";
import { Folds } from "./folds.js";
import { Frame } from "./frame.js";

/** What `onHostAsk` or `onPathAsk` was given, and the command that waits. */
export type Question = { command?: string } & (
  { host: string; port: number; request?: string } | { paths: string[]; reason?: string }
);

const MAX_PATHS = 8;
const ALSO = "Your answer also holds for others of this kind in the same folder.";

export class ShellvetQuestion extends Base {
  readonly #frame = new Frame(this);
  readonly #folds = new Folds(() => this.#render());
  #question: Question | undefined;
  #approved: boolean | undefined;

  get question(): Question | undefined {
    return this.#question;
  }

  set question(question: Question | undefined) {
    if (JSON.stringify(question) === JSON.stringify(this.#question)) return;
    [this.#question, this.#approved] = [question, undefined];
    this.#folds.clear();
    this.#render();
  }

  connectedCallback(): void {
    adoptEarlyProperties<ShellvetQuestion>(this, ["question"]);
    this.#render();
  }

  disconnectedCallback(): void {
    this.#frame.rest();
  }

  #render(): void {
    const [question, approved] = [this.#question, this.#approved];
    if (!question) return this.#frame.show({ tone: "", status: "", body: [] });
    const isHost = "host" in question;
    const sent = isHost && question.request ? `${question.request} at ` : "";
    const wanted = isHost ? [`${sent}${question.host}:${question.port}`] : question.paths;
    const items = this.#folds.list("paths", wanted, [MAX_PATHS, "path"], (name) =>
      element("li", {}, element("code", {}, name)),
    );
    const { command } = question;
    const asks = isHost ? "A command wants a host" : "A command wants a path";
    const actions = [
      { id: "approve", label: "Allow for this call", act: () => this.#reply(true) },
      { id: "reject", label: "Refuse", act: () => this.#reply(false) },
    ];
    this.#frame.show({
      tone: approved === undefined ? "ask" : approved ? "approve" : "reject",
      status: approved === undefined ? asks : approved ? "Allowed" : "Refused",
      body: [
        command && element("pre", { class: "command" }, commandView(command, [], this.#folds)),
        element(
          "p",
          { id: "summary" },
          isHost ? "It is waiting to reach:" : "It is waiting to change:",
        ),
        element("ul", { class: "findings" }, items),
        !isHost &&
          question.reason &&
          element("p", { class: "note" }, `Protected: ${question.reason}. ${ALSO}`),
      ],
      actions: approved === undefined ? actions : [],
      subject: JSON.stringify(question),
    });
  }

  #reply(approved: boolean): void {
    this.#approved = approved;
    this.#render();
    const detail = { approved };
    this.dispatchEvent(new CustomEvent("reply", { detail, bubbles: true, composed: true }));
  }
}
