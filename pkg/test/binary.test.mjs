// The shipped binary needs nothing of the machine's C library.

import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";

import { BINARY, scratch } from "./support/files.mjs";

test("an unlisted user with no HOME makes it load no NSS module", () => {
  const folder = scratch({
    "nsswitch.conf": "passwd: files crash\n",
    "crash.c": "__attribute__((constructor)) void crash(void) { __builtin_trap(); }",
  });
  const flags = ["-shared", "-nostdlib", "-o", "libnss_crash.so.2", "crash.c"];
  execFileSync("cc", flags, { cwd: folder });
  const asStranger = (...command) =>
    spawnSync("bwrap", [
      ...["--unshare-all", "--uid", "54321", "--ro-bind", "/", "/", "--chdir", folder],
      ...["--ro-bind", join(folder, "nsswitch.conf"), "/etc/nsswitch.conf"],
      ...["--clearenv", "--setenv", "LD_LIBRARY_PATH", folder, ...command],
    ]);
  assert.ok(asStranger("/usr/bin/id", "-un").status > 128, "the module crashes what loads it");
  assert.equal(asStranger(BINARY, "check", "--mode", "auto", "ls").status, 0);
});
