// What the model sees of each tool. Nothing that the host decides, such as the mode, is here.

import { z } from "zod/v4";

const path = z.string().describe("From the workspace, or absolute.");
const count = z.int().nonnegative();
const job = z.string().describe("The id that runCommand returned.");

const command = z.strictObject({
  command: z.string().describe("The bash command."),
  description: z.string().optional().describe("One line on why, for the person who approves."),
  timeout: z.int().positive().optional().describe("In milliseconds. The policy caps it."),
  hosts: z
    .array(z.string())
    .optional()
    .describe("Hosts that a script or build must reach. Without them it has no network."),
  paths: z
    .array(z.string())
    .optional()
    .describe("Protected files, or new folders beside the workspace, that a script must change."),
});

export function commandSchema(offer: {
  backgroundJobs: boolean;
  mayLeaveSandbox: boolean;
  hasShell: boolean;
}): z.ZodType<z.infer<typeof command>> {
  const flag = (description: string) => z.boolean().optional().describe(description);
  let schema: z.ZodObject = command;
  if (offer.backgroundJobs) {
    const runInBackground = flag("Start it as a job and return at once, as for a server.");
    const tty = flag("Give it a terminal. For a REPL or an editor, also set runInBackground.");
    schema = schema.extend({ runInBackground, tty });
  }
  if (offer.mayLeaveSandbox) {
    const dangerouslyDisableSandbox = flag("Ask to run outside the sandbox, as a last resort.");
    schema = schema.extend({ dangerouslyDisableSandbox });
  }
  const state = offer.hasShell
    ? "The shell keeps its folder, variables and functions between commands. "
    : "/tmp lasts between commands; the folder and variables don't. ";
  return (schema as typeof command).describe(
    `Runs a bash command in a sandbox, at first in the workspace. ${state}` +
      "If a call is refused, follow the reason given, " +
      "and don't try to reach the same end another way.",
  );
}

export const SCHEMAS = {
  readFile: z
    .strictObject({
      path,
      offset: count.optional().describe("The first byte. Use nextOffset to go on reading."),
      length: count.optional().describe("The most bytes to return."),
    })
    .describe("Reads a text file."),
  writeFile: z
    .strictObject({ path, content: z.string() })
    .describe("Creates or replaces a file, and any folders above it."),
  editFile: z
    .strictObject({
      path,
      search: z.string().describe("The exact text to find. It must occur once."),
      replace: z.string().describe("The text to put in its place."),
      replaceAll: z.boolean().optional().describe("Replace every occurrence."),
    })
    .describe("Replaces text in a file."),
  listDirectory: z.strictObject({ path }).describe("Lists one folder. The workspace is `.`."),
  jobOutput: z
    .strictObject({
      job,
      wait: count.max(60_000).optional().describe("Milliseconds to wait for output."),
      quiet: count.max(60_000).optional().describe("Then wait until it is this long without any."),
    })
    .describe("Returns a background job's status, and what it has printed since the last time."),
  jobInput: z
    .strictObject({
      job,
      input: z.string().describe("End a line with \\n. Ctrl-C is \\u0003, and Escape \\u001b."),
      endInput: z.boolean().optional().describe("End the input after that, as Ctrl-D does."),
    })
    .describe("Types into a job that has a terminal."),
  undo: z
    .strictObject({
      checkpoint: z.string().optional().describe("Take back all your calls from this one on."),
    })
    .describe("Takes back the file changes of your latest call."),
  stopJob: z.strictObject({ job }).describe("Ends a background job."),
};
