"""The wheel's build: the `shellvet` binary, then the types from its schema, then maturin.

`python backend.py FOLDER [MATURIN FLAGS]` builds a wheel in a checkout.
SHELLVET_BINARY names a binary that is already built. For another platform's wheel,
SHELLVET_CROSS_BINARY names the one to ship, which can't be run here to get the schema.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import maturin
from schema_types import generate

ROOT = Path(__file__).resolve().parents[3]
PACKAGE = ROOT / "crates/python/python/shellvet"
SCRIPTS = ROOT / "target/wheel-data/scripts"
# As the justfile's `binary` links it.
STATIC = ["-C", "target-feature=+crt-static", "-C", "relocation-model=static"]


# maturin takes any other build back end for a mistake.
os.environ["MATURIN_NO_MISSING_BUILD_BACKEND_WARNING"] = "1"


def build_binary() -> str:
    if not shutil.which("cargo"):
        sys.exit("Building shellvet needs Rust's cargo and a C compiler. Install them first.")
    command = ["cargo", "rustc", "--locked", "--release", "-p", "shellvet", "--bin", "shellvet"]
    command += ["--message-format=json-render-diagnostics", "--"]
    command += STATIC if sys.platform == "linux" else []
    lines = subprocess.check_output(command, cwd=ROOT).splitlines()
    return next(filter(None, (json.loads(line).get("executable") for line in reversed(lines))))


def prepare() -> None:
    binary = os.environ.get("SHELLVET_BINARY") or build_binary()
    SCRIPTS.mkdir(parents=True, exist_ok=True)
    shutil.copy(os.environ.get("SHELLVET_CROSS_BINARY") or binary, SCRIPTS / "shellvet")
    schema = json.loads(subprocess.check_output([binary, "schema", "protocol"]))
    (PACKAGE / "types.py").write_text(generate(schema), encoding="utf-8")


def build_wheel(
    wheel_directory: str,
    config_settings: dict[str, Any] | None = None,
    metadata_directory: str | None = None,
) -> str:
    prepare()
    return maturin.build_wheel(wheel_directory, config_settings, metadata_directory)


if __name__ == "__main__":
    prepare()
    build = [sys.executable, "-m", "maturin", "build", "--out", *sys.argv[1:]]
    sys.exit(subprocess.call(build, cwd=ROOT))
