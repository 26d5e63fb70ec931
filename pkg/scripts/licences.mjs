// The licences that a shipped dependency may have. Each asks for no more than a notice.

const ACCEPTED = ["MIT", "Apache-2.0", "BSD-2-Clause", "BSD-3-Clause", "ISC", "Unicode-3.0"];

/** Takes an SPDX expression, or nothing for a package that states none. */
export const isAccepted = (expression) =>
  (expression ?? "")
    .replaceAll(/[()]/g, "")
    // Older crates write OR as a slash.
    .replaceAll("/", " OR ")
    .split(" AND ")
    .every((choice) => choice.split(" OR ").some((id) => ACCEPTED.includes(id)));
