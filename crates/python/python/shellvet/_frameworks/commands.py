"""A command's whole output, and what a model should hear besides."""

from typing import NamedTuple, Unpack

from .._events import Event, HostOptions, Output
from .._operations import Operations
from .._wire import CallLike
from ..types import JobOutput, RunResult

#: The exit code of a command that never started.
REFUSED = 126
MAX_OUTPUT_BYTES = 64 << 20
ENDINGS = {"timedOut": "It timed out.", "killed": "It was killed.", "cancelled": "It was stopped."}


class TooMuchOutput(OSError):
    """The command was ended for its output, which began with `stdout` and `stderr`."""

    def __init__(self, stdout: bytes, stderr: bytes) -> None:
        super().__init__(f"the command printed more than {MAX_OUTPUT_BYTES >> 20} MiB")
        self.stdout, self.stderr = stdout, stderr


class Captured(NamedTuple):
    result: RunResult
    stdout: bytes
    stderr: bytes
    """With shellvet's notes at its end."""


def joined(*parts: str) -> str:
    """Starts each part on a new line."""
    text = ""
    for part in filter(None, parts):
        text += part if not text or text.endswith("\n") else "\n" + part
    return text


def notes(result: RunResult | JobOutput) -> str:
    """Where the call fared differently than it would outside, and what to do about it."""
    status = result.status if isinstance(result, RunResult) else result.job.status
    lines = [f"{it.message} {it.remedy}" for it in result.violations] + result.notices
    lines += [ENDINGS[status]] if status in ENDINGS else []
    return "".join(f"[{line}]\n" for line in lines)


def for_model(result: RunResult | JobOutput) -> str:
    """The output, or the reason for a refusal, and then the notes."""
    return joined(result.stdout, result.stderr, notes(result))


async def capture(box: Operations, call: CallLike, **options: Unpack[HostOptions]) -> Captured:
    """Runs a command for a program, which needs all of the output and not just its two ends."""
    output = {"stdout": bytearray(), "stderr": bytearray()}

    def collect(event: Event) -> None:
        if isinstance(event, Output):
            output[event.stream] += event.data
            if len(output[event.stream]) > MAX_OUTPUT_BYTES:
                raise TooMuchOutput(bytes(output["stdout"]), bytes(output["stderr"]))

    options["binary"], options["on_event"] = True, collect
    result = await box.run(call, **options)
    stderr = result.stderr.encode() if result.status == "refused" else bytes(output["stderr"])
    if noted := notes(result).encode():
        stderr += noted if not stderr or stderr.endswith(b"\n") else b"\n" + noted
    return Captured(result, bytes(output["stdout"]), stderr)
