// Cuts the runner's output into messages. Each is a JSON line, and one with `bytes` is followed by
// that many bytes, which are its `data`.

import type { Message } from "../generated/types.js";

const NEWLINE = 10;

export class Frames {
  readonly #deliver: (message: Message) => void;
  /** The start of a line, or of the data that `#header` announces. */
  #parts: Buffer[] = [];
  #header: { bytes: number } | undefined;

  constructor(deliver: (message: Message) => void) {
    this.#deliver = deliver;
  }

  /** Returns the start of a line that is no message. */
  add(chunk: Buffer): string | undefined {
    for (let at = 0; at < chunk.length;) {
      const header = this.#header;
      const end = header ? at + header.bytes : chunk.indexOf(NEWLINE, at) + 1 || Infinity;
      this.#parts.push(chunk.subarray(at, end));
      if (end > chunk.length) {
        if (header) header.bytes = end - chunk.length;
        break;
      }
      at = end;
      const parts = this.#parts.splice(0);
      const text = String(parts.length === 1 ? parts[0] : Buffer.concat(parts));
      const message = header ? { ...header, data: text } : parse(text);
      if (!message) return text.trimEnd().slice(0, 100);
      this.#header = !header && "bytes" in message ? (message as { bytes: number }) : undefined;
      if (!this.#header) this.#deliver(message as Message);
    }
    return undefined;
  }
}

function parse(line: string): object | undefined {
  try {
    const message = JSON.parse(line) as { type?: unknown };
    return typeof message.type === "string" ? message : undefined;
  } catch {
    return undefined;
  }
}
