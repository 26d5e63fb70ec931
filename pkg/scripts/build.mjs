// Builds pkg/dist and the platform package, with their notices and the wheel's. `just wasm` must have run.
// Usage: node build.mjs PATH_OF_THE_SHELLVET_BINARY

import { execFileSync } from "node:child_process";
import { cpSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";

import { build } from "esbuild";
import { compile } from "json-schema-to-typescript";

import { writeLicences, writeWheelNotices } from "./notices.mjs";
import { HOST, writePlatformPackage } from "./platform.mjs";

const binary = resolve(process.argv[2]);
process.chdir(fileURLToPath(new URL("..", import.meta.url)));

const writeJson = (path, value) => writeFileSync(path, JSON.stringify(value, null, 2) + "\n");
const schema = (subject) => JSON.parse(execFileSync(binary, ["schema", subject]));

async function generateTypes() {
  const types = await compile(schema("protocol"), "Protocol", {
    additionalProperties: false,
    bannerComment: "// Generated from `shellvet schema protocol`.",
  });
  writeFileSync("src/generated/types.ts", types);
}

function emitDeclarations() {
  const tsc = createRequire(import.meta.url).resolve("typescript/bin/tsc");
  const flags = ["--emitDeclarationOnly", "--noCheck", "--outDir", "dist/esm"];
  execFileSync(process.execPath, [tsc, ...flags], { stdio: "inherit" });
  cpSync("dist/esm", "dist/cjs", { recursive: true });
  writeJson("dist/cjs/package.json", { type: "commonjs" });
}

/** Leaves what `main` exports to it, so that every entry shares one instance and error class. */
const sharing = (main) => ({
  name: "sharing",
  setup(bundler) {
    bundler.onResolve({ filter: /^\.\.?\/(browser|errors|index)\.js$/ }, () => ({
      path: `../${main}.js`,
      external: true,
    }));
  },
});

const COMMON = {
  absWorkingDir: process.cwd(),
  bundle: true,
  packages: "external",
  target: "es2022",
};
const TARGETS = {
  esm: { outdir: "dist/esm", format: "esm", platform: "node" },
  cjs: {
    outdir: "dist/cjs",
    format: "cjs",
    platform: "node",
    define: { "import.meta.url": "moduleUrl" },
    banner: {
      js: '"use strict";\nconst moduleUrl = require("node:url").pathToFileURL(__filename);',
    },
  },
  browser: { outdir: "dist/esm", format: "esm", platform: "browser" },
};

/** One file for each entry, since every file costs Node time at start-up. */
async function bundle(target, main, others) {
  const options = { ...COMMON, ...TARGETS[target] };
  await build({ ...options, entryPoints: [`./src/${main}.ts`] });
  for (const name of others) {
    const entryPoints = { [`${name}/index`]: `./src/${name}/index.ts` };
    await build({ ...options, entryPoints, plugins: [sharing(main)] });
  }
}

rmSync("dist", { recursive: true, force: true });
await generateTypes();
emitDeclarations();
await bundle("esm", "index", ["node", "ai-sdk"]);
await bundle("cjs", "index", ["node", "ai-sdk"]);
await bundle("browser", "browser", ["card"]);
cpSync("src/generated/bindings_bg.wasm", "dist/shellvet.wasm");
writeJson("dist/policy.schema.json", schema("policy"));
writeLicences(".", "wasm32-unknown-unknown", ["shellvet-wasm"]);
writePlatformPackage("platform", binary, HOST);
writeWheelNotices(HOST.target);
