"""Makes a call that asks into the SDK's own approval step.

The SDK asks before a tool runs, so each tool first has its call decided.
"""

from __future__ import annotations

import shlex
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from agents import ApplyPatchOperation, CustomTool, FunctionTool, RunContextWrapper
from agents.sandbox.capabilities.filesystem import FilesystemToolSet
from agents.sandbox.capabilities.shell import ShellToolSet
from agents.sandbox.capabilities.tools.shell_tool import ExecCommandArgs, WriteStdinArgs
from agents.sandbox.errors import SandboxError
from agents.tool_context import ToolContext

from .._errors import ShellvetError
from .._operations import Operations
from .._record import Json
from ..types import Call, Decision
from ._session import command_text

_is_approved = ContextVar("is_approved", default=False)


def answer(decision: Decision, call: Call) -> bool | None:
    """Approves within a tool call that a person has approved."""
    return _is_approved.get() or None


def _heed_approval(tool: FunctionTool | CustomTool) -> None:
    invoke = tool.on_invoke_tool

    async def invoke_as_approved(context: ToolContext[Any], arguments: str) -> Any:
        is_approved = context.is_tool_approved(tool.name, context.tool_call_id) is True
        previous = _is_approved.set(is_approved)
        try:
            return await invoke(context, arguments)
        finally:
            _is_approved.reset(previous)

    tool.on_invoke_tool = invoke_as_approved


class Approvals:
    def __init__(self, box: Operations, job_of: Callable[[int], str]) -> None:
        self._box = box
        self._job_of = job_of

    def configure_shell(self, tools: ShellToolSet) -> None:
        def command(arguments: Json) -> list[Json]:
            args = ExecCommandArgs.model_validate(arguments)
            shell: bool | list[str] = True
            if args.shell is not None:
                shell = [args.shell, "-lc" if args.login else "-c"]
            text = command_text([tools.exec_command._prepare_command(args)], shell)
            return [{"command": text, "runInBackground": True, "tty": args.tty}]

        def typing(arguments: Json) -> list[Json]:
            args = WriteStdinArgs.model_validate(arguments)
            call = {"tool": "jobInput", "job": self._job_of(args.session_id), "input": args.chars}
            return [call] if args.chars else []

        for tool, calls_of in ((tools.exec_command, command), (tools.write_stdin, typing)):
            if tool:
                tool.needs_approval = self._asks(calls_of)
                _heed_approval(tool)

    def configure_files(self, tools: FilesystemToolSet) -> None:
        patch = tools.apply_patch

        def changes(operation: ApplyPatchOperation) -> list[Json]:
            def resolve(path: str) -> str:
                return str(patch.session.normalize_path(str(patch.workspace_scope.anchor(path))))

            removal = {"command": shlex.join(["rm", "--", resolve(operation.path)])}
            if operation.type == "delete_file":
                return [removal]
            path = resolve(operation.move_to or operation.path)
            write = {"tool": "writeFile", "path": path, "content": operation.diff or ""}
            return [write, removal] if operation.move_to else [write]

        patch.needs_approval = self._asks(changes)
        _heed_approval(patch)

    def _asks(self, calls_of: Callable[[Any], list[Json]]) -> Callable[..., Any]:
        async def asks(context: RunContextWrapper[Any], arguments: object, call_id: str) -> bool:
            try:
                checks = [await self._box.check(call) for call in calls_of(arguments)]
            except (ValueError, LookupError, SandboxError, ShellvetError):
                return False  # The tool meets the same fault, with no approval, and reports it.
            is_refused = any(it.rejected or it.decision.verdict == "deny" for it in checks)
            return not is_refused and any(it.decision.verdict == "ask" for it in checks)

        return asks
