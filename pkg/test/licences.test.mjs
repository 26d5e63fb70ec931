import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { isAccepted } from "../scripts/licences.mjs";
import { ROOT } from "./support/files.mjs";

test("a licence is accepted only if every part has an accepted choice", () => {
  assert.ok(isAccepted("(MIT OR GPL-3.0-only) AND Unicode-3.0"));
  for (const other of ["GPL-3.0-only", "(MIT OR ISC) AND MPL-2.0", "MIT-like", null]) {
    assert.ok(!isAccepted(other), other);
  }
});

test("the npm packages that the demo ships have accepted licences", () => {
  const { packages } = JSON.parse(readFileSync(join(ROOT, "package-lock.json")));
  const shipped = Object.entries(packages).filter(
    ([path, { dev, link }]) => path.includes("node_modules/") && !dev && !link,
  );
  assert.ok(shipped.length > 0);
  const refused = shipped.filter(([, { license }]) => !isAccepted(license));
  assert.deepEqual(refused, []);
});
