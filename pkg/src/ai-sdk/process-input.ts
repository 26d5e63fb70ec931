// The standard input of a process of AI SDK 7's sandbox session. Each write is a `jobInput` call.

import type { Sandbox } from "../node/index.js";

export class ProcessInput {
  readonly stream: WritableStream<Uint8Array>;
  /** Call it with the id that takes the input, or with nothing if the process never started. */
  open: (job: string | undefined) => void = () => {};

  constructor(box: Sandbox) {
    const opened = new Promise<string | undefined>((resolve) => (this.open = resolve));
    const decoder = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });
    async function send(text: string, endInput: boolean): Promise<void> {
      const job = await opened;
      if (job === undefined) throw new Error("the process didn't start, so it takes no input");
      const { status, stderr } = await box.jobInput(job, text, { endInput });
      if (status === "refused") throw new Error(stderr);
    }
    this.stream = new WritableStream({
      write: (bytes) => send(decoder.decode(bytes, { stream: true }), false),
      close: () => send(decoder.decode(), true),
    });
  }
}
