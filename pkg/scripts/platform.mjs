// The platforms of a release, and the folder that ships a binary for one.

import { cpSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { writeLicences, ROOT } from "./notices.mjs";

export const PLATFORMS = {
  x64: { os: "linux", cpu: "x64", target: "x86_64-unknown-linux-gnu" },
  arm64: { os: "linux", cpu: "arm64", target: "aarch64-unknown-linux-gnu" },
  macos: { os: "darwin", cpu: "arm64", target: "aarch64-apple-darwin" },
};

export const HOST = PLATFORMS[process.arch];

export const MANIFEST = JSON.parse(readFileSync(join(ROOT, "pkg/package.json")));

/** Writes the binary and its licences. */
export function writeBinary(folder, binary, { target }) {
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  cpSync(binary, join(folder, "shellvet"));
  writeLicences(folder, target, ["shellvet"]);
}

/** Writes the npm package of a binary. npm picks among them by `os` and `cpu`. */
export function writePlatformPackage(folder, binary, platform) {
  writeBinary(folder, binary, platform);
  const manifest = {
    name: `@shellvet/${platform.os}-${platform.cpu}`,
    version: MANIFEST.version,
    description: "The shellvet runner, which the shellvet package starts",
    license: MANIFEST.license,
    repository: MANIFEST.repository,
    os: [platform.os],
    cpu: [platform.cpu],
    bin: { shellvet: "shellvet" },
    files: ["LICENSE-*"],
    preferUnplugged: true,
  };
  writeFileSync(join(folder, "package.json"), JSON.stringify(manifest, null, 2) + "\n");
}
