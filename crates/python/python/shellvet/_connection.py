"""One `shellvet serve` process, and the JSON lines to and from it.

One thread writes and one reads. So no caller blocks on a pipe, and Ctrl-C can't cut a line short.
"""

import io
import itertools
import json
import os
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue

from ._errors import ShellvetError
from ._mailbox import Mail
from ._record import Json
from ._wire import to_json

MAX_LINE_BYTES = 16 << 20
STDERR_KEPT = 2000
#: How many seconds a runner that was told to end may take, before it is killed.
CLOSE_GRACE = 5
#: The type of the message that ends each request, where that isn't `ok`.
REPLIES = {
    **{method: method for method in ("history", "diff", "jobs", "jobOutput", "audit", "log")},
    **dict.fromkeys(("run", "preview", "jobInput"), "result"),
    **dict.fromkeys(("apply", "undo", "redo"), "changed"),
    **{"open": "opened", "check": "checked", "stopJob": "jobOutput"},
}

#: Hears a request's last message, its failure, or one of its events. It must not block.
Listener = Callable[[Mail], object]

_connections: weakref.WeakSet["Connection"] = weakref.WeakSet()


def find_binary() -> str:
    """`PATH` is not searched: a sandboxed command may be able to write to a folder on it."""
    if sys.platform != "linux":
        message = f"Sandbox needs Linux, and this is {sys.platform}. Policy works anywhere"
        raise ShellvetError("unsupportedPlatform", message)
    if named := os.environ.get("SHELLVET_BINARY"):
        return os.path.abspath(named)
    packages = os.path.dirname(os.path.dirname(__file__))
    # Where pip puts programs with --target, and where it does otherwise.
    for place in ("bin/shellvet", "../../../bin/shellvet"):
        if os.path.isfile(binary := os.path.join(packages, place)):
            return os.path.normpath(binary)
    remedy = "install the package again, or set SHELLVET_BINARY to the binary's path"
    raise ShellvetError("runnerMissing", f"the shellvet runner is missing: {remedy}")


class Connection:
    def __init__(self, binary: str, setup: list[tuple[str, Json]]) -> None:
        """Nothing else is sent until each request of `setup` has succeeded."""
        self.opened: Json = {}
        self.failure: ShellvetError | None = None
        self._binary = binary
        self._ids = itertools.count(1)
        self._pending: dict[int, tuple[str, Listener | None, Listener]] = {}
        self._lines: SimpleQueue[bytes | None] = SimpleQueue()
        self._setup_replies: SimpleQueue[Mail] = SimpleQueue()
        lines = [self._register(*request, self._setup_replies.put, None)[1] for request in setup]

        self._stderr = os.memfd_create("shellvet-stderr")
        runner_input, own_end = os.pipe()
        self._input = io.FileIO(own_end, "w")
        try:
            # In its own session, so that Ctrl-C is the host's to handle. It ends with its input.
            self._process = subprocess.Popen(
                [binary, "serve"],
                stdin=runner_input,
                stdout=subprocess.PIPE,
                stderr=self._stderr,
                start_new_session=True,
            )
        except OSError as error:
            os.close(self._stderr)
            self._input.close()
            message = f"can't start the shellvet runner {binary}: {error.strerror}"
            raise ShellvetError("runnerMissing", message) from error
        finally:
            os.close(runner_input)
        _connections.add(self)
        self._reader = threading.Thread(target=self._read, name="shellvet-read", daemon=True)
        self._writer = threading.Thread(
            target=self._write, args=[lines], name="shellvet-write", daemon=True
        )
        self._reader.start()
        self._writer.start()

    def start(
        self, method: str, params: Json, on_end: Listener, on_event: Listener | None = None
    ) -> int:
        """Sends a request, and returns its id."""
        request, line = self._register(method, params, on_end, on_event)
        self._lines.put(line)
        if self.failure:
            self._fail(self.failure)
        return request

    def notify(self, method: str, params: Json) -> None:
        """For a request about another one, which hears of any failure itself."""
        self.start(method, params, lambda _: None)

    def close(self) -> None:
        """Returns once the runner, and so every command, has ended."""
        self._fail(ShellvetError("closed", "the sandbox was closed"))
        # The garbage collector may call this from any thread.
        if threading.current_thread() not in (self._reader, self._writer):
            self._reader.join(CLOSE_GRACE)
            if self._reader.is_alive():
                self._process.kill()
                self._reader.join(CLOSE_GRACE)

    def disown(self) -> None:
        """In a forked child, whose copy of the pipe would keep the parent's runner alive."""
        self.failure = ShellvetError("closed", "the runner belongs to the parent process")
        self._pending.clear()
        self._input.close()

    def _register(
        self, method: str, params: Json, on_end: Listener, on_event: Listener | None
    ) -> tuple[int, bytes]:
        request = next(self._ids)
        given = {name: value for name, value in params.items() if value is not None}
        line = to_json({"id": request, "method": method, "params": given}) + b"\n"
        if len(line) >= MAX_LINE_BYTES:
            raise ShellvetError("invalid", f"{method}: the request is larger than 16 MiB")
        self._pending[request] = (REPLIES.get(method, "ok"), on_event, on_end)
        return request, line

    def _write(self, setup: list[bytes]) -> None:
        with self._input, suppress(BrokenPipeError):  # The reader reports why.
            for line in setup:
                self._send(line)
                reply = self._setup_replies.get()
                if isinstance(reply, ShellvetError):
                    return self._fail(reply)
                if isinstance(reply, dict) and reply["type"] == "opened":
                    self.opened = reply
            while (queued := self._lines.get()) and not self.failure:
                self._send(queued)

    def _send(self, line: bytes) -> None:
        rest = memoryview(line)
        while rest:
            rest = rest[os.write(self._input.fileno(), rest) :]

    def _read(self) -> None:
        assert self._process.stdout
        with self._process.stdout as output:
            for line in output:
                try:
                    if line.endswith(b"\n"):  # Else the runner died as it wrote.
                        message = json.loads(line)
                        if "bytes" in message and message["type"] in ("stdout", "stderr"):
                            message["data"] = output.read(message["bytes"])
                        self._dispatch(message)
                except (ValueError, LookupError, TypeError):
                    reason = f"doesn't speak shellvet's protocol: it printed {line[:200]!r}"
                    self._fail(ShellvetError("runnerDied", f"{self._binary} {reason}"))
                    self._process.kill()
                    break
        code = self._process.wait()
        start = max(0, os.fstat(self._stderr).st_size - STDERR_KEPT)
        said = os.pread(self._stderr, STDERR_KEPT, start).decode(errors="replace").strip()
        os.close(self._stderr)
        how = f"was killed by signal {-code}" if code < 0 else f"exited with status {code}"
        self._fail(ShellvetError("runnerDied", f"the shellvet runner {how}{said and ': '}{said}"))

    def _dispatch(self, message: Json) -> None:
        request, kind = message["id"], message["type"]
        if request is None and kind == "error":
            # Nothing says which request this ends, and that one must not wait for ever.
            raise ValueError(message)
        if not (pending := self._pending.get(request)):
            return
        reply, on_event, _ = pending
        if kind == "error":
            code = message["error"]["code"]
            code = "invalid" if code in ("badRequest", "badPolicy") else code
            self._end(request, ShellvetError(code, message["error"]["message"]))
        elif kind == reply:
            self._end(request, message)
        elif on_event:
            on_event(message)

    def _end(self, request: int, mail: Mail) -> None:
        # Whichever thread takes the entry ends the request, so it ends once.
        if pending := self._pending.pop(request, None):
            pending[2](mail)

    def _fail(self, failure: ShellvetError) -> None:
        self.failure = failure = self.failure or failure
        self._lines.put(None)
        for request in list(self._pending):
            self._end(request, ShellvetError(failure.code, failure.message))


def _disown_all() -> None:
    for connection in _connections:
        connection.disown()


os.register_at_fork(after_in_child=_disown_all)
