// Which calls the card offers a preview of.

import type { Call, Decision } from "../generated/types.js";

/** A preview has no network, so it shows the truth only for a call that needs none. */
export function isPreviewable(call: Call, { verdict, grant, effects }: Decision): boolean {
  if (call.tool === "jobInput" || call.tool === "undo") return false;
  const isLocal = !effects.includes("network") && !grant.unsandboxed && !call.runInBackground;
  // Nor does it get the protected paths of its grant.
  return verdict !== "deny" && grant.write && isLocal && !grant.paths?.length;
}

/** An edit that runs no unread code is previewed without waiting to be asked. */
export function isPlainEdit(call: Call, { effects, commands }: Decision): boolean {
  const edits = call.command == null || commands.some(({ argv }) => argv[0] === "sed");
  const onlyFiles = effects.every((effect) => effect === "read" || effect === "write");
  return edits && onlyFiles && effects.includes("write");
}
