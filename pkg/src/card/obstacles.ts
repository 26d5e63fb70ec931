// What would keep an approval from working. The card says so, rather than offer one.
import type { Call, Checked, Decision, RunResult } from "../generated/types.js";
import { isPlainEdit } from "./previewable.js";

/** What `box.check` gave, without the token. */
export type PublicCheck = Omit<Checked, "token">;

export interface Obstacle {
  status: string;
  message: string;
  /** A new check would remove it. */
  mayAskAgain: boolean;
}

function inPreview(call: Call, decision: Decision, result: RunResult): Obstacle | undefined {
  const { preview, exitCode, violations, stderr } = result;
  if (!preview || exitCode === 0 || preview.changes.length > 0 || !isPlainEdit(call, decision)) {
    return undefined;
  }
  const why = violations[0]?.message ?? stderr.trim().split("\n")[0];
  const message = `This edit fails, and would change nothing. ${why ?? ""}`.trim();
  return { status: "Can't work", message, mayAskAgain: false };
}

export function findObstacle(
  call: Call,
  decision: Decision,
  checked: PublicCheck | undefined,
  previewed: RunResult | undefined,
): Obstacle | undefined {
  const passing = (status: string, message: string) => ({ status, message, mayAskAgain: true });
  if (decision.verdict === "deny") return undefined;
  if (checked?.rejected) {
    return passing("Rejected earlier", "The same call was rejected before, so it doesn't run.");
  }
  const failure = previewed && inPreview(call, decision, previewed);
  // Applying a preview takes no token.
  if (failure || !checked || appliable(previewed)) return failure;
  if (checked.expiresAt != null && checked.expiresAt <= Date.now()) {
    return passing("Expired", "This request waited too long to be approved now.");
  }
  const terms = ({ grant: { write, hosts, paths = [], unsandboxed = false } }: Decision): string =>
    JSON.stringify([write, hosts, paths, unsandboxed]);
  if (checked.decision.verdict === "deny" || terms(checked.decision) !== terms(decision)) {
    return passing("Out of date", "The mode or the policy has changed since this was asked.");
  }
  return undefined;
}

/** The id of the preview that an approval would apply. */
export function appliable(previewed: RunResult | undefined): string | undefined {
  return previewed?.preview?.refusal ? undefined : previewed?.preview?.id;
}
