from __future__ import annotations

from collections.abc import Callable, Coroutine, Generator
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, Unpack

from ._events import Event, Finished, RunOptions
from ._mailbox import BlockingMailbox, finish
from ._operations import Handle, Operations, SandboxOptions, operations_of
from ._wire import CallLike, PathArgument

P = ParamSpec("P")
T = TypeVar("T")


def blocking(
    operation: Callable[Concatenate[Operations, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate[Sandbox, P], T]:
    @wraps(operation)
    def method(box: Sandbox, /, *args: P.args, **keywords: P.kwargs) -> T:
        return finish(operation(box._operations, *args, **keywords))

    return method


class Sandbox(Handle):
    """A workspace under a policy, served by a runner process of its own.

    Any thread may use it. Ctrl-C ends the command that the main thread waits for.
    """

    def __init__(self, workspace: PathArgument = ".", **options: Unpack[SandboxOptions]) -> None:
        super().__init__(workspace, **options)
        self._operations = operations_of(self, BlockingMailbox)
        finish(self._operations._open())

    check = blocking(Operations.check)
    run = blocking(Operations.run)
    read_file = blocking(Operations.read_file)
    write_file = blocking(Operations.write_file)
    edit_file = blocking(Operations.edit_file)
    list_directory = blocking(Operations.list_directory)
    preview = blocking(Operations.preview)
    apply = blocking(Operations.apply)
    discard = blocking(Operations.discard)
    history = blocking(Operations.history)
    diff = blocking(Operations.diff)
    undo = blocking(Operations.undo)
    redo = blocking(Operations.redo)
    reject = blocking(Operations.reject)
    clear_rejections = blocking(Operations.clear_rejections)
    set_mode = blocking(Operations.set_mode)
    add_rules = blocking(Operations.add_rules)
    remove_rules = blocking(Operations.remove_rules)
    set_approver = blocking(Operations.set_approver)
    reset_shell = blocking(Operations.reset_shell)
    jobs = blocking(Operations.jobs)
    job_output = blocking(Operations.job_output)
    job_input = blocking(Operations.job_input)
    resize_job = blocking(Operations.resize_job)
    stop_job = blocking(Operations.stop_job)
    audit = blocking(Operations.audit)
    log = blocking(Operations.log)

    def stream(self, call: CallLike, **options: Unpack[RunOptions]) -> Generator[Event, None, None]:
        """As `run`, ending with `Finished`. A slow reader pauses the command; leaving ends it."""
        execution = self._operations._start_stream(call, options)
        try:
            while not isinstance(event := finish(execution.next()), Finished):
                yield event
            yield event
        finally:
            finish(execution.close())

    def close(self) -> None:
        """Ends every command and job, and then the runner."""
        self._session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
