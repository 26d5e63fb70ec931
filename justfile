# Run these through ./x, which first installs the tools that they need.

set positional-arguments

export CARGO_TARGET_DIR := justfile_directory() / "target"
python := justfile_directory() / ".tools/python/bin/python"
# A static binary runs on any Linux. With nothing to relocate, it also starts sooner.
static := "-C target-feature=+crt-static -C relocation-model=static"
node_test := "--test --test-concurrency=1 --test-reporter=spec --test-timeout=600000"

# Build target/release/shellvet and the npm package in pkg/
build: compile (package "release")

# Each ends in a long step on one core
[parallel]
[private]
compile: binary wasm

# Run every test
test: build wheel test-rust test-js test-python

# Start the agent demo
demo: build
    @exec node node-demo/dist/server/main.js

# Run the benchmarks
bench *args: build wheel
    node bench/main.mjs "$@"

# Compare the policy with real bash on this many generated scripts
compare-bash scripts="1000000" seed="1":
    SHELLVET_SCRIPTS="$1" SHELLVET_SEED="$2" cargo test --locked --release -p shellvet --test bash -- --nocapture compare

# Undo and redo this many random scripts, and kill the runner this many times
check-history seeds="5000" kills="500":
    SHELLVET_SEEDS="$1" SHELLVET_KILLS="$2" cargo test --locked -p shellvet --test sandbox history_random

# Compare CPython's own tests of system calls inside the sandbox and outside
check-cpython:
    SHELLVET_CPYTHON_SUITES="os shutil tempfile pathlib posix tarfile subprocess signal fcntl" \
        cargo test --locked -p shellvet --test sandbox -- --nocapture cpythons_own_tests

# Build the command line for macOS, where it has the policy alone
cross-build profile="dev":
    PATH="${CROSS_TOOLCHAIN:+$CROSS_TOOLCHAIN:}$PATH" CARGO_PROFILE_DEV_DEBUG=0 \
        cargo zigbuild --locked -p shellvet --target aarch64-apple-darwin --profile "$1"

# Build the binary and the wheel for Linux on the other processor
[private]
cross-linux target wheels:
    #!/bin/sh
    set -eu
    export PATH="${CROSS_TOOLCHAIN:+$CROSS_TOOLCHAIN:}$PATH"
    export CARGO_TARGET_{{ shoutysnakecase(target) }}_LINKER={{ replace(target, "-unknown", "") }}-gcc
    cargo rustc --locked --release -p shellvet --bin shellvet --target "$1" -- {{ static }}
    SHELLVET_BINARY="$PWD/target/release/shellvet" SHELLVET_CROSS_BINARY="$PWD/target/$1/release/shellvet" \
        {{ python }} -B crates/python/packaging/backend.py "$2" --release --target "$1"

# Run each fuzz target, or those named, for this many seconds
fuzz seconds="60" *targets:
    fuzz/run "$@"

# Build the demo's image with docker or podman, and try it with no privilege. Flags go to `run`
check-container engine="docker" *flags: build
    "$1" build --network host ${BASE:+--build-arg "BASE=$BASE"} -f node-demo/Dockerfile -t shellvet-demo .
    tests/containers/demo.py "$@"

# Play whole jobs in real projects, or those named, in the sandbox and outside, and compare each step
jobs *names: build
    node tests/jobs/main.mjs "$@"

# Write a release to target/dist/ for x64, arm64 and macos, or those named
pack *platforms: build wheel
    node pkg/scripts/pack.mjs "$@"

# Install what `pack` wrote, or by the routes named, and run a sandboxed command with each
check-release *routes:
    tests/release/try "$@"

# Check formatting, lints and types
lint: build-debug (wheel "debug") lint-rust lint-js lint-python

# Everything that CI runs
ci: build wheel cross-build lint-rust lint-js lint-python test-rust test-js test-python

# Like build, with a debug binary, which compiles much sooner
build-debug: wasm && (package "debug")
    cargo build --locked -p shellvet

# Run the JavaScript tests against a debug binary
test-js-debug *files: build-debug
    just test-js "$@"

# Run the JavaScript tests, or some files of them, against the last build
test-js *files:
    node {{ node_test }} {{ if files == "" { "pkg/test/*.test.mjs node-demo/test/*.test.mjs tests/hosts/*.test.mjs" } else { '"$@"' } }}
    {{ if files == "" { '"${NODE_22:-node}" ' + node_test + " pkg/test/node22/*.test.mjs" } else { "" } }}

# Run the Python tests, or some of them, against the last wheel
test-python *args:
    PYTHONPATH="$PWD/target/python" {{ python }} -m pytest "$@"

test-rust:
    cargo test --locked --workspace
    tests/containers/without-namespaces.py cargo test --locked --workspace --test sandbox -- \
        $(sed -n 's/^[a-z]/--skip &/p' tests/containers/bubblewrap-only.txt)

lint-rust:
    cargo fmt --all --check
    cargo clippy --locked --workspace --all-targets -- -D warnings
    cp Cargo.lock fuzz/
    cargo fmt --manifest-path fuzz/Cargo.toml --check
    cargo clippy --manifest-path fuzz/Cargo.toml -- -D warnings

lint-js:
    npm run --silent lint

lint-python:
    {{ python }} -m ruff format --check
    {{ python }} -m ruff check
    {{ python }} -m mypy

# Build the wheel around the last binary, and unpack it in target/python/ for the tests
wheel profile="release":
    rm -rf target/wheels target/python
    SHELLVET_BINARY="$PWD/target/{{ profile }}/shellvet" {{ python }} -B crates/python/packaging/backend.py \
        target/wheels --interpreter {{ python }} {{ if profile == "release" { "--release" } else { "" } }}
    {{ python }} -m pip install --quiet --no-index --target target/python target/wheels/*.whl

# Build target/release/shellvet alone
binary:
    cargo rustc --locked --release -p shellvet --bin shellvet -- {{ static }}

# Generate crates/grammar/generated/ from grammar.js. The result is committed
grammar:
    cd crates/grammar && tree-sitter generate --abi 14 --output generated grammar.js
    cd crates/grammar/generated && rm grammar.json node-types.json tree_sitter/alloc.h tree_sitter/array.h

# Engines compile a function whole when it is first called, so large ones are kept from being inlined.
# LICM's promotion would copy a loop's stores to each of its exits, and serde's loops have dozens.
[doc("Build the wasm and its bindings")]
wasm:
    #!/bin/sh
    set -eu
    # Two progress bars would overwrite each other.
    export CARGO_TERM_PROGRESS_WHEN=never
    export CC_wasm32_unknown_unknown="$(command -v clang-19 || echo clang)" AR_wasm32_unknown_unknown=ar
    export CFLAGS_wasm32_unknown_unknown="-DNDEBUG -mbulk-memory"
    export CARGO_TARGET_WASM32_UNKNOWN_UNKNOWN_RUSTFLAGS="-Cllvm-args=-inline-max-stacksize=48 -Cllvm-args=-disable-licm-promotion"
    PATH="${WASM_TOOLCHAIN:+$WASM_TOOLCHAIN:}$PATH" \
        cargo build --locked -p shellvet-wasm --target wasm32-unknown-unknown --profile wasm
    cargo run --locked -p shellvet-bindgen -- target/wasm32-unknown-unknown/wasm/shellvet_wasm.wasm pkg/src/generated

package profile:
    node pkg/scripts/build.mjs target/{{ profile }}/shellvet
    npm run --silent build --workspace node-demo

# Compare the specs' read forms, or those of the programs named, with the real programs' help
check-specs *programs:
    python3 -B tests/specs/check.py "$@"
