// Real projects, and what an agent would do in each. A step is a command, or an object with:
//   same        it must also print what it prints outside
//   background  it starts a server
//   outside     what stands for it outside, where the command itself would change the machine

const same = (command) => ({ command, same: true });

const start = ["git status --short", same("git log --format=%s"), "git switch -c work"];

const serve = (command, path) => [
  { command, background: true },
  same(`curl -fsS --retry 20 --retry-delay 1 --retry-connrefused localhost:18473/${path}`),
];
const serveFiles = (path) => serve("python3 -m http.server 18473 --bind 127.0.0.1", path);

/** The last step compares every committed file, lockfiles included, with the one outside. */
const commit = (file) => [
  `echo >> ${file}`,
  same("git diff --stat"),
  "git add -A && git commit -qm 'Change a file'",
  same("git ls-files --stage"),
];

const job = (name, source, ignored, steps) => ({
  name,
  source,
  ignored,
  steps: [...start, ...steps.flat()],
});

const NODE_FILES = "node_modules .nyc_output coverage *.tgz .env.local";
const PYTHON_FILES = ".venv .env dist __pycache__ .pytest_cache .ruff_cache *.egg-info";

/** The sandbox's faults were looked for, and mended, with these. */
export const KNOWN = [
  job("minimist (npm)", { registry: "npm", name: "minimist", version: "1.2.8" }, NODE_FILES, [
    "npm install",
    "npm pack --ignore-scripts",
    "npm run tests-only",
    "npm run lint",
    "echo PORT=18473 > .env.example && cp .env.example .env.local",
    same("source .env.local && echo $PORT"),
    serveFiles("package.json"),
    "git worktree add ../minimist-fix",
    same("cd ../minimist-fix && node example/parse.js -x 3"),
    "git worktree remove ../minimist-fix",
    "rm -rf node_modules coverage .nyc_output",
    commit("README.md"),
  ]),
  job("fastq (pnpm)", { registry: "npm", name: "fastq", version: "1.19.1" }, NODE_FILES, [
    "npm install -g pnpm@10",
    "pnpm install",
    "pnpm add -D is-number@7.0.0",
    "pnpm pack",
    "pnpm run legacy",
    "pnpm run lint",
    serveFiles("package.json"),
    "rm -rf node_modules",
    commit("README.md"),
  ]),
  job("split2 (yarn)", { registry: "npm", name: "split2", version: "4.2.0" }, NODE_FILES, [
    {
      command: "corepack enable",
      outside: "mkdir -p ~/.local/bin && corepack enable --install-directory ~/.local/bin",
    },
    "corepack install -g yarn@1.22.22",
    "yarn install --ignore-engines",
    "yarn pack",
    "yarn run unit",
    "yarn run lint",
    serveFiles("package.json"),
    commit("README.md"),
    "git clean -fdXq",
  ]),
  job(
    "itsdangerous (pip)",
    { registry: "pypi", name: "itsdangerous", version: "2.2.0" },
    `${PYTHON_FILES} *.pem`,
    [
      "python3 -m venv .env",
      ".env/bin/pip install -e . pytest freezegun ruff build pre-commit",
      ".env/bin/python -m build",
      "source .env/bin/activate && pytest -q",
      ".env/bin/ruff check --select E,F --exit-zero src",
      "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -keyout key.pem -out cert.pem",
      same("openssl rsa -in key.pem -check -noout"),
      serveFiles("pyproject.toml"),
      commit("README.md"),
      ".env/bin/pre-commit install",
      "rm -rf dist .pytest_cache",
    ],
  ),
  job("blinker (uv)", { registry: "pypi", name: "blinker", version: "1.9.0" }, PYTHON_FILES, [
    "python3 -m pip install --user uv",
    "uv add --dev pytest pytest-asyncio",
    "uv build",
    "uv run pytest -q -o asyncio_default_fixture_loop_scope=function",
    "uvx ruff check --select E,F --exit-zero src",
    serve("uv run python -m http.server 18473 --bind 127.0.0.1", "pyproject.toml"),
    "rm -rf dist .venv",
    commit("README.md"),
  ]),
  job("semver (cargo)", { registry: "crates", name: "semver", version: "1.0.26" }, "target", [
    "cargo fetch",
    "cargo build",
    "cargo test --test test_version",
    "cargo clippy",
    "cargo doc --no-deps",
    serveFiles("target/doc/semver/all.html"),
    "cargo new --vcs none target/hello && echo '[workspace]' >> target/hello/Cargo.toml",
    "cargo install --path target/hello",
    same("hello"),
    "cargo clean",
    commit("README.md"),
  ]),
  job(
    "uuid (Go)",
    {
      registry: "debian",
      name: "golang-github-google-uuid-dev",
      within: "usr/share/gocode/src/github.com/google/uuid",
    },
    "",
    [
      "go mod tidy",
      "go build ./...",
      "go test ./...",
      "go vet .",
      same("gofmt -l ."),
      serveFiles("go.mod"),
      "go clean -testcache",
      commit("doc.go"),
    ],
  ),
  job(
    "hiredis (make)",
    { registry: "npm", name: "hiredis", version: "0.5.0", within: "deps/hiredis" },
    "*.o *.a *.so stage",
    [
      "make -j2 WARNINGS=-w",
      "make install WARNINGS=-w PREFIX=$PWD/stage",
      "cc -Wall -fsyntax-only read.c",
      "echo 'int main(void) { return !redisReaderCreate(); }' > stage/check.c",
      "cc -include hiredis.h stage/check.c -Lstage/lib -lhiredis -o stage/check",
      "LD_LIBRARY_PATH=stage/lib stage/check",
      serveFiles("Makefile"),
      "make clean",
      commit("README.md"),
    ],
  ),
];

/** These were chosen after the last fix. */
export const UNSEEN = [
  job("sonic-boom (npm)", { registry: "npm", name: "sonic-boom", version: "4.2.0" }, NODE_FILES, [
    "npm install",
    "npm pack --ignore-scripts",
    "node test/flush.test.js",
    "npx standard",
    serveFiles("package.json"),
    "rm -rf node_modules coverage .nyc_output",
    // The install made a hook that needs those packages.
    "rm .git/hooks/pre-commit",
    commit("README.md"),
  ]),
  job(
    "markupsafe (pip, C)",
    { registry: "pypi", name: "markupsafe", version: "3.0.2" },
    `${PYTHON_FILES} *.so build .mypy_cache`,
    [
      "python3 -m venv .venv",
      ".venv/bin/pip install -e . pytest build mypy",
      ".venv/bin/python -m build --wheel",
      ".venv/bin/pytest -q",
      ".venv/bin/mypy src",
      serveFiles("pyproject.toml"),
      "git clean -fdXq",
      commit("README.md"),
    ],
  ),
  job("fastrand (cargo)", { registry: "crates", name: "fastrand", version: "2.3.0" }, "target", [
    "cargo build",
    "cargo add --dev itoa@=1.0.15",
    "cargo test --tests",
    "cargo fmt --check",
    "cargo doc --no-deps",
    serveFiles("target/doc/fastrand/all.html"),
    "cargo clean",
    commit("README.md"),
  ]),
];
