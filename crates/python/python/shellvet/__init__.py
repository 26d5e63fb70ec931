"""Lets an AI agent run shell commands safely.

`Policy` decides calls. `Sandbox` and `AsyncSandbox` decide them and run them.
The types of all results are in `shellvet.types`.
"""

from ._async_sandbox import AsyncSandbox
from ._errors import ShellvetError
from ._events import (
    Blocked,
    Event,
    Finished,
    HostQuestion,
    InputOpen,
    Output,
    PathQuestion,
    Started,
)
from ._native import VERSION as __version__
from ._policy import Policy
from ._sandbox import Sandbox
from .types import Call, Decision, RunResult

__all__ = [
    "AsyncSandbox",
    "Blocked",
    "Call",
    "Decision",
    "Event",
    "Finished",
    "HostQuestion",
    "InputOpen",
    "Output",
    "PathQuestion",
    "Policy",
    "RunResult",
    "Sandbox",
    "ShellvetError",
    "Started",
    "__version__",
]
