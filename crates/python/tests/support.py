import time
import uuid
from contextlib import suppress
from pathlib import Path

from shellvet._connection import find_binary

ROOT = Path(__file__).resolve().parents[3]
BINARY = find_binary()
#: A harmless command, and a policy that denies it.
FORBIDDEN = "touch forbidden"
FORBIDDING = {
    "rules": [{"behavior": "deny", "command": FORBIDDEN, "instead": "Touch something else."}]
}
#: The policy can't see what this writes, so it is the sandbox that blocks it.
BLOCKED = """perl -e 'open(F, ">", "/usr/shell" . "vet-test") or die "$!\\n"'"""


def sleeper():
    """A long command that no other process has."""
    return f"sleep 600.{uuid.uuid4().int % 10**12}"


def is_running(command):
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            if file.read_bytes().split(b"\0")[:-1] == command.encode().split():
                return True
    return False


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
