import os

import pytest

from shellvet import Sandbox

os.environ["OPENAI_AGENTS_DISABLE_TRACING"] = "1"
os.environ["LANGSMITH_TRACING"] = "false"


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    """Every test runs in a new folder, with a home of its own."""
    for name in ("home", "app"):
        (tmp_path / name).mkdir()
    for name in list(os.environ):
        if name.startswith("XDG_") or name == "SHELLVET_POLICY":
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path / "app")
    return tmp_path / "app"


@pytest.fixture
def box(workspace):
    with Sandbox(workspace, mode="workspace") as box:
        yield box


@pytest.fixture
def anyio_backend():
    return "asyncio"
