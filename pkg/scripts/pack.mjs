// Writes a release to target/dist/, for the platforms named or for all. `just build wheel` must have run.
// target/npm/ and target/wheels/ hold only what installs here, so that `*.tgz` and `*.whl` work.
// Usage: node pack.mjs [x64] [arm64] [macos]

import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { ROOT, writeWheelNotices } from "./notices.mjs";
import { HOST, MANIFEST, PLATFORMS, writeBinary, writePlatformPackage } from "./platform.mjs";

process.chdir(ROOT);

const DIST = "target/dist";
const STAGING = "target/staging";

const run = (program, ...args) => execFileSync(program, args, { stdio: "inherit" });
const npmPack = (to, ...folders) =>
  run("npm", "pack", "--silent", "--pack-destination", to, ...folders.map((it) => `./${it}`));

function archive(binary, platform) {
  const name = `shellvet-${MANIFEST.version}-${platform.target}`;
  writeBinary(join(STAGING, name), binary, platform);
  const anonymous = ["--owner=0", "--group=0", "--numeric-owner", "--sort=name"];
  run("tar", ...anonymous, "-czf", join(DIST, `${name}.tar.gz`), "-C", STAGING, name);
}

function packHost() {
  archive("target/release/shellvet", HOST);
  for (const folder of ["target/npm", "target/wheels"]) cpSync(folder, DIST, { recursive: true });
}

function packOtherLinux(platform) {
  const { target } = platform;
  const binary = `target/${target}/release/shellvet`;
  writeWheelNotices(target);
  try {
    run("just", "cross-linux", target, DIST);
  } finally {
    writeWheelNotices(HOST.target);
  }
  archive(binary, platform);
  writePlatformPackage(join(STAGING, target), binary, platform);
  npmPack(DIST, "pkg", join(STAGING, target));
}

/** With no runner, it has no npm package or wheel. */
function packMac(platform) {
  run("just", "cross-build", "release");
  archive(`target/${platform.target}/release/shellvet`, platform);
}

const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(PLATFORMS);

for (const folder of [DIST, STAGING, "target/npm"]) {
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
}
npmPack("target/npm", "pkg", "pkg/platform");
for (const platform of names.map((name) => PLATFORMS[name])) {
  if (platform === HOST) packHost();
  else if (platform.os === "linux") packOtherLinux(platform);
  else packMac(platform);
}
const sums = execFileSync("sha256sum", readdirSync(DIST).sort(), { cwd: DIST });
writeFileSync(join(DIST, "SHA256SUMS"), sums);
process.stdout.write(`\nIn ${DIST}:\n${sums}`);
