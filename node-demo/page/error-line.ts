import { parse } from "smol-toml";

function has(table: unknown, keys: string[]): boolean {
  const step = (value: unknown, key: string) => (value as Record<string, unknown>)?.[key];
  return keys.reduce(step, table) !== undefined;
}

/**
 * The line, from 1, of a policy that `message` is about. A syntax error names its line. Any other
 * starts with a place such as `rules[0].command`, which is on the first line that sets it.
 */
export function errorLine(policy: string, message: string): number | undefined {
  const named = /^line (\d+)| at line (\d+)/.exec(message);
  if (named && (named[1] || policy.trimStart().startsWith("{")))
    return Number(named[1] ?? named[2]);
  const keys = message.split(": ")[0]?.match(/[^.[\]"]+/g) ?? [];
  const lines = policy.split("\n");
  const index = lines.findIndex((_, at) => {
    try {
      return has(parse(lines.slice(0, at + 1).join("\n")), keys);
    } catch {
      // It ends inside a value of several lines.
      return false;
    }
  });
  return index < 0 ? undefined : index + 1;
}
