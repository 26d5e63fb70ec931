"""What a call tells its host while it runs, and what it asks."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Literal, NamedTuple, TypedDict

from ._wire import PathArgument
from .types import Call, CallFields, Decision, RunResult, Violation


class Started(NamedTuple):
    """The call starts, under this decision."""

    decision: Decision


class InputOpen(NamedTuple):
    """A call with `open_input` that runs in the foreground takes `job_input` under this id."""

    job: str


class Output(NamedTuple):
    """A piece of the command's output. It holds whole characters, unless the run is `binary`."""

    stream: Literal["stdout", "stderr"]
    data: bytes

    @property
    def text(self) -> str:
        return self.data.decode(errors="replace")


class Blocked(NamedTuple):
    """The sandbox blocked something. The result lists it again."""

    violation: Violation


class Finished(NamedTuple):
    """The last event of a stream."""

    result: RunResult


Event = Started | InputOpen | Output | Blocked | Finished


class HostQuestion(NamedTuple):
    """A host that a running command wants, outside its grant but inside the policy."""

    host: str
    port: int
    request: str | None = None
    """If set, the question is about this method and path alone, which no request rule lists."""


class PathQuestion(NamedTuple):
    """Protected paths that a running command wants to change, given from the workspace."""

    paths: list[str]
    reason: str


#: True approves once. "always" also adds the decision's `always_allow` rules to the session.
#: False rejects, which is remembered. Anything else leaves the call unapproved.
Answer = bool | Literal["always"] | None
AskCallback = Callable[[Decision, Call], Answer | Awaitable[Answer]]


class Callbacks(TypedDict, total=False):
    """How to ask a person. Only `AsyncSandbox` takes `async` functions."""

    on_ask: AskCallback | None
    on_host_ask: Callable[[HostQuestion, Call], bool | Awaitable[bool | None] | None] | None
    on_path_ask: Callable[[PathQuestion, Call], bool | Awaitable[bool | None] | None] | None


class HostOptions(Callbacks, total=False):
    """The options of a run that come from the host, never from the model."""

    cwd: PathArgument | None
    """The folder to run in, from the workspace."""
    shell: str | None
    """The name of a shell that keeps its folder and variables from one call to the next."""
    approval: str | None
    """The `token` from `check`, once a person has approved."""
    timeout: float | None
    """In seconds, in place of the policy's. `math.inf` is no limit."""
    stdin: str | bytes | None
    env: Mapping[str, str] | None
    """More environment variables."""
    size: tuple[int, int] | None
    """The columns and rows of the terminal of a call with `tty`."""
    binary: bool
    """`Output` events hold the exact bytes, though they aren't UTF-8."""
    on_event: Callable[[Event], object] | None
    """Hears each event as it comes."""


class RunOptions(HostOptions, CallFields, total=False):
    """The host's options, and the fields of the call."""
