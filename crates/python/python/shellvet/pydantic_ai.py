"""A Pydantic AI workspace whose commands and files go through shellvet."""

from __future__ import annotations

import math
import os
import shlex
import uuid
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from pydantic_ai import ApprovalRequired, RunContext, ToolFailed
from pydantic_ai.capabilities import AbstractCapability, WrapToolExecuteHandler
from pydantic_ai.messages import ToolCallPart
from pydantic_ai.tools import ToolDefinition
from pydantic_ai.workspaces import (
    CommandResult,
    FileEntry,
    WorkspaceCommand,
    WorkspaceOutputLimitError,
    WorkspaceRef,
    WorkspaceTimeoutError,
    WorkspaceUnavailableError,
)

from . import AsyncSandbox, Call, Decision, Sandbox, ShellvetError
from ._frameworks import files
from ._frameworks.commands import MAX_OUTPUT_BYTES, TooMuchOutput, capture
from ._mailbox import AsyncioMailbox
from ._operations import operations_of

__all__ = ["ShellvetBackend", "ShellvetWorkspace"]

#: How many tool calls may await a person's answer, before the oldest would have to ask again.
MAX_AWAITING = 1000

#: In a tool call: the calls that a person has approved for it, each with its grant.
_approved: ContextVar[list[dict[str, Any]] | None] = ContextVar("approved", default=None)


def _ask(decision: Decision, call: Call) -> bool | None:
    if (approved := _approved.get()) is None:
        return None
    shown = {"call": call.to_dict(), "grant": decision.grant.to_dict()}
    if shown in approved:
        return True
    raise ApprovalRequired({**shown, "summary": decision.summary, "approves": [*approved, shown]})


def _entry(path: str, entry: files.Entry) -> FileEntry:
    name = os.path.basename(path)
    return FileEntry(name=name, path=path, is_dir=entry.kind == "d", size=entry.size)


def _text(output: bytes) -> str:
    return output.decode(errors="replace")


class ShellvetBackend:
    """A `WorkspaceBackend` on a sandbox. Whoever opened the sandbox closes it."""

    def __init__(self, box: Sandbox | AsyncSandbox) -> None:
        self._box = operations_of(box, AsyncioMailbox, _ask)

    @property
    def ref(self) -> WorkspaceRef:
        return WorkspaceRef(provider="shellvet", id=self._box.workspace)

    async def working_dir(self) -> str:
        self._require_workspace()
        return os.path.realpath(self._box.workspace)

    async def run(
        self,
        command: WorkspaceCommand,
        *,
        shell: bool = False,
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> CommandResult:
        cwd = self._box.workspace
        return await self.run_in_directory(command, cwd=cwd, shell=shell, env=env, timeout=timeout)

    async def run_in_directory(
        self,
        command: WorkspaceCommand,
        *,
        cwd: str,
        shell: bool = False,
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> CommandResult:
        """A refused command has exit code 126, and the reason in `stderr`."""
        if isinstance(command, str) != shell:
            raise TypeError("give a string with shell=True, or a list of words without it")
        if timeout is not None and not 0 < timeout < math.inf:
            raise ValueError(f"timeout: expected a positive number of seconds, not {timeout!r}")
        self._require_workspace()
        text = command if isinstance(command, str) else shlex.join(command)
        try:
            async with self._new_shell() as name:
                result, out, err = await capture(
                    self._box, text, cwd=cwd, env=env, timeout=timeout, shell=name
                )
        except TooMuchOutput as error:
            stdout, stderr = _text(error.stdout), _text(error.stderr)
            raise WorkspaceOutputLimitError(
                str(error), limit=MAX_OUTPUT_BYTES, stdout=stdout, stderr=stderr
            ) from None
        except ShellvetError as error:
            if error.code == "invalid":
                raise ValueError(error.message) from error
            raise WorkspaceUnavailableError(error.message) from error
        self._require_workspace()
        if result.status == "timedOut":
            raise WorkspaceTimeoutError(
                "the command timed out", stdout=_text(out), stderr=_text(err)
            )
        return CommandResult(exit_code=result.exit_code, stdout=_text(out), stderr=_text(err))

    async def read_bytes(self, path: str) -> bytes:
        return await files.read_bytes(self._box, path)

    async def write_bytes(self, path: str, data: bytes) -> None:
        await files.write_bytes(self._box, path, data)

    async def stat(self, path: str) -> FileEntry:
        return _entry(path, await files.stat(self._box, path))

    async def list_dir(self, path: str) -> Sequence[FileEntry]:
        entries = await files.list_folder(self._box, path)
        return [_entry(os.path.join(path, entry.name), entry) for entry in entries]

    async def make_dir(self, path: str) -> None:
        await files.run_on(self._box, path, "mkdir", "-p", "--", path)

    async def remove(self, path: str) -> None:
        folder, name = os.path.split(os.path.normpath(path))
        target = os.path.join(await self.realpath(folder), name)
        if os.path.commonpath([target, await self.working_dir()]) == target:
            raise ValueError(f"{path} holds the workspace, so it can't be removed")
        await files.remove(self._box, path)

    async def exists(self, path: str) -> bool:
        try:
            return (await files.stat(self._box, path)).kind != "L"
        except (FileNotFoundError, NotADirectoryError):
            return False

    async def realpath(self, path: str) -> str:
        return os.fsdecode(
            (await files.run_on(self._box, path, "realpath", "-mz", "--", path))[:-1]
        )

    @asynccontextmanager
    async def _new_shell(self) -> AsyncIterator[str]:
        """What a command leaves running must go on, as it does in a named shell."""
        name = f"pydantic-ai-{uuid.uuid4()}"
        try:
            yield name
        finally:
            with suppress(ShellvetError):
                await self._box.reset_shell(name)

    def _require_workspace(self) -> None:
        if not os.path.isdir(self._box.workspace):
            raise WorkspaceUnavailableError(f"the workspace {self._box.workspace} is gone")


@dataclass
class ShellvetWorkspace(AbstractCapability[Any]):
    """Gives an agent's runs `ctx.workspace` in a sandbox.

    Unless the sandbox has `on_ask`, a call that asks defers its tool call for approval.
    """

    box: Sandbox | AsyncSandbox
    _awaiting: dict[str, list[dict[str, Any]]] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def get_serialization_name(cls) -> None:
        """It holds a running sandbox, so no agent spec can describe it."""

    def get_workspace(
        self, ctx: RunContext[Any], *, ref: WorkspaceRef | None
    ) -> ShellvetBackend | None:
        backend = ShellvetBackend(self.box)
        return backend if ref in (None, backend.ref) else None

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: WrapToolExecuteHandler,
    ) -> Any:
        # An approved tool runs again from its start, and may make other calls than were shown.
        shown = self._awaiting.pop(call.tool_call_id, [])
        shown = shown or (ctx.tool_call_metadata or {}).get("approves", [])
        previous = _approved.set(shown if ctx.tool_call_approved else [])
        try:
            return await handler(args)
        except ApprovalRequired as question:
            self._awaiting[call.tool_call_id] = (question.metadata or {}).get("approves", [])
            if len(self._awaiting) > MAX_AWAITING:
                del self._awaiting[next(iter(self._awaiting))]
            raise
        except files.Refused as refusal:
            raise ToolFailed(str(refusal)) from refusal
        finally:
            _approved.reset(previous)
