"""Installs the package in a new environment, outside the checkout."""

import os
import subprocess
import sys

from support import ROOT

USE = """
import importlib.resources, shellvet
assert shellvet.Policy().check("git push -f").verdict == "deny"
assert importlib.resources.files("shellvet").joinpath("py.typed").is_file()
with shellvet.Sandbox(mode="auto") as box:
    print(shellvet.__version__, box.run("echo confined").stdout, end="")
"""
# Taken before the tests' own home hides pip's settings.
PIP_ENV = {k: v for k, v in os.environ.items() if k != "PYTHONPATH"}


def test_installs(tmp_path):
    [wheel] = ROOT.glob("target/wheels/*.whl")
    assert "abi3" in wheel.name
    programs = tmp_path / "venv/bin"
    subprocess.check_call([sys.executable, "-m", "venv", "--without-pip", programs.parent])
    pip = [sys.executable, "-m", "pip", "--python", programs / "python"]
    subprocess.check_call([*pip, "install", "--quiet", wheel], env=PIP_ENV)

    plain = {"env": {"HOME": os.environ["HOME"], "PATH": os.environ["PATH"]}, "text": True}
    version = subprocess.check_output([programs / "shellvet", "--version"], **plain).split()[1]
    printed = subprocess.check_output([programs / "python", "-c", USE], **plain)
    assert printed == f"{version} confined\n"
