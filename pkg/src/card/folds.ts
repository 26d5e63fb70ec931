// Keeps long things short until a person asks for the rest.
import { counted, element, type Child } from "./dom.js";

/** Remembers what was unfolded, so that it stays so when the view is drawn again. */
export class Folds {
  readonly #open = new Set<string>();
  readonly #redraw: () => void;

  constructor(redraw: () => void) {
    this.#redraw = redraw;
  }

  isOpen(key: string): boolean {
    return this.#open.has(key);
  }

  clear(): void {
    this.#open.clear();
  }

  /** Unfolds `key`. */
  button(key: string, label: string): HTMLElement {
    const button = element("button", { type: "button", class: "fold" }, label);
    button.addEventListener("click", () => {
      this.#open.add(key);
      this.#redraw();
    });
    return button;
  }

  /** The first `limit` items, and a button for the rest. A single one is not worth a button. */
  list<Item>(
    key: string,
    items: Item[],
    [limit, noun]: [number, string],
    view: (item: Item) => Child,
  ): Child[] {
    if (items.length <= limit + 1 || this.isOpen(key)) return items.map(view);
    const label = `Show ${counted(items.length - limit, `more ${noun}`)}`;
    return [...items.slice(0, limit).map(view), this.button(key, label)];
  }
}
