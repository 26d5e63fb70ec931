// Keeps a tap that was meant for something else off a button that has just come under the finger.

/** As long as the gap within a double tap. */
const CALM_MS = 500;
const WATCH_INTERVAL_MS = 50;

export class TapGuard {
  #buttons: HTMLElement[] = [];
  #labels = "";
  #places = "";
  #appeared = 0;
  #moved = 0;
  #timer: ReturnType<typeof setInterval> | undefined;

  /** Buttons that are drawn again for the same `subject` don't count as new. */
  watch(buttons: HTMLElement[], subject: string): void {
    const labels = JSON.stringify([subject, buttons.map((button) => button.textContent)]);
    if (labels !== this.#labels) this.#appeared = this.#moved = performance.now();
    [this.#buttons, this.#labels] = [buttons, labels];
    this.stop();
    if (!buttons[0]?.isConnected) return;
    this.#look();
    // No event says that an element has moved.
    this.#timer = setInterval(() => this.#look(), WATCH_INTERVAL_MS);
  }

  stop(): void {
    clearInterval(this.#timer);
  }

  /** A key press goes to the focused button wherever that is, so only a pointer can miss. */
  accepts({ detail: clicks }: MouseEvent): boolean {
    this.#look();
    return performance.now() - (clicks > 0 ? this.#moved : this.#appeared) >= CALM_MS;
  }

  #look(): void {
    const boxes = this.#buttons.map((button) => button.getBoundingClientRect());
    const places = boxes.map(({ x, y }) => `${Math.round(x)},${Math.round(y)}`).join(" ");
    if (places !== this.#places) [this.#places, this.#moved] = [places, performance.now()];
    const isWary = String(performance.now() - this.#moved < CALM_MS);
    for (const button of this.#buttons) {
      if (button.ariaDisabled !== isWary) button.ariaDisabled = isWary;
    }
  }
}
