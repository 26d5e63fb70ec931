// The <shellvet-excerpt> element: a command or a list of changes, drawn as the card draws it.
import type { Change } from "../generated/types.js";
import { changesView } from "./changes-view.js";
import { commandView } from "./command-view.js";
import { adoptEarlyProperties, Base, element } from "./dom.js";
import { Folds } from "./folds.js";
import { attachStyledShadow } from "./styles.js";

export class ShellvetExcerpt extends Base {
  readonly #root = attachStyledShadow(this);
  readonly #folds = new Folds(() => this.#render());
  #value: string | Change[] = "";

  get value(): string | Change[] {
    return this.#value;
  }

  set value(value: string | Change[]) {
    this.#value = value;
    this.#render();
  }

  connectedCallback(): void {
    adoptEarlyProperties<ShellvetExcerpt>(this, ["value"]);
  }

  #render(): void {
    const value = this.#value;
    this.#root.replaceChildren(
      typeof value === "string"
        ? element("pre", { part: "text" }, commandView(value, [], this.#folds))
        : element("div", { class: "preview" }, changesView(value, this.#folds)),
    );
  }
}
