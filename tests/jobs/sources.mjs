// Unpacks a project's published source into a folder, with each registry's own client.
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const run = (cwd, program, ...args) => execFileSync(program, args, { cwd, stdio: "pipe" });

function untar(folder) {
  const [archive] = readdirSync(folder);
  mkdirSync(join(folder, "source"));
  run(folder, "tar", "xf", archive, "--no-same-owner", "--strip-components=1", "-C", "source");
  return "source";
}

/** Each downloads into an empty folder, and says where in it the source is. */
const REGISTRIES = {
  npm(folder, { name, version }) {
    run(folder, "npm", "pack", `${name}@${version}`);
    return untar(folder);
  },
  pypi(folder, { name, version }) {
    const flags = ["--no-deps", `--no-binary=${name}`];
    run(folder, "python3", "-m", "pip", "download", ...flags, `${name}==${version}`);
    return untar(folder);
  },
  crates(folder, { name, version }) {
    const manifest = `[package]\nname = "source"\nedition = "2021"\n[lib]\npath = "Cargo.toml"\n`;
    writeFileSync(join(folder, "Cargo.toml"), `${manifest}[dependencies]\n${name} = "=${version}"`);
    run(folder, "cargo", "vendor", "--respect-source-config");
    return join("vendor", name);
  },
  debian(folder, { name }) {
    run(folder, "apt-get", "download", name);
    run(folder, "dpkg", "-x", readdirSync(folder)[0], "source");
    return "source";
  },
};

export function fetchSource(source, scratch, destination) {
  const folder = mkdtempSync(join(scratch, "download-"));
  const unpacked = REGISTRIES[source.registry](folder, source);
  renameSync(join(folder, unpacked, source.within ?? ""), destination);
}
