"""Installs the package in a new environment, outside the checkout."""

import os
import subprocess
import sys

import pytest
from support import ROOT

USE = """
import importlib.resources, shellvet
assert shellvet.Policy().check("git push -f").verdict == "deny"
assert importlib.resources.files("shellvet").joinpath("py.typed").is_file()
with shellvet.Sandbox(mode="auto") as box:
    print(shellvet.__version__, box.run("echo confined").stdout, end="")
"""
# Taken before the tests' own home hides the settings of cargo and pip.
BUILD_ENV = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "SHELLVET_BINARY")}
BUILD_ENV.pop("CARGO_TARGET_DIR", None)


def test_installs(tmp_path):
    """The wheel, or with SHELLVET_FROM_GIT the last commit, which compiles everything afresh."""
    wheels = list(ROOT.glob("target/wheels/*.whl"))
    source = f"git+{ROOT.as_uri()}" if os.environ.get("SHELLVET_FROM_GIT") else wheels[0]
    if source in wheels and ("abi3" not in source.name or len(wheels) != 1):
        pytest.fail(f"expected one abi3 wheel, not {wheels}")
    programs = tmp_path / "venv/bin"
    subprocess.check_call([sys.executable, "-m", "venv", "--without-pip", programs.parent])
    pip = [sys.executable, "-m", "pip", "--python", programs / "python"]
    subprocess.check_call([*pip, "install", "--quiet", source], env=BUILD_ENV)

    plain = {"env": {"HOME": os.environ["HOME"], "PATH": os.environ["PATH"]}, "text": True}
    version = subprocess.check_output([programs / "shellvet", "--version"], **plain).split()[1]
    printed = subprocess.check_output([programs / "python", "-c", USE], **plain)
    assert printed == f"{version} confined\n"
