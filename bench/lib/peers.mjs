// Installs the peers outside the repository, each on first use.

import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync } from "node:fs";
import { homedir } from "node:os";
import { basename, join } from "node:path";
import { fileURLToPath } from "node:url";

export const repository = fileURLToPath(new URL("../../", import.meta.url));

const folder = join(process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache"), "shellvet-bench");

const copies = new Set();

/** A fresh copy, as installing makes. A file that a linker has just written starts a third slower. */
function copied(program) {
  const path = join(folder, "copies", basename(program));
  if (!copies.has(path)) execFileSync("install", ["-D", program, path]);
  copies.add(path);
  return path;
}

export const shellvet = copied(join(repository, "target/release/shellvet"));

function install(what, program, args) {
  console.error(`bench: installing ${what} in ${folder}`);
  mkdirSync(folder, { recursive: true });
  execFileSync(program, args, { cwd: folder, stdio: ["ignore", 2, 2] });
}

/** The path of the program `binary` from the crate `name`. */
export function crate(name, binary = name, { locked = true } = {}) {
  const path = join(folder, "bin", binary);
  if (!existsSync(path)) install(name, "cargo", ["install", ...(locked ? ["--locked"] : []), "--root", folder, name]);
  return copied(path);
}

/** The folder of the npm package `name`. Each has its own dependencies. */
export function npmPackage(name) {
  const prefix = join(folder, "npm", name.replace("/", "-"));
  const path = join(prefix, "node_modules", name);
  if (!existsSync(path)) install(name, "npm", ["install", "--ignore-scripts", "--prefix", prefix, name]);
  return path;
}
