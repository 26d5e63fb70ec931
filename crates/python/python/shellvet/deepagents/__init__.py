"""A deepagents back end whose commands and file tools go through shellvet.

`BaseSandbox` would run each file tool as `python3 -c`, which no rule can read and which would
ask as any program does. Here each is a file tool's call, or a command that only reads.
"""

from deepagents.backends.protocol import (
    DeleteResult,
    EditResult,
    ExecuteResponse,
    FileDownloadResponse,
    FileUploadResponse,
    GlobResult,
    GrepResult,
    LsResult,
    ReadResult,
    WriteResult,
)
from deepagents.backends.sandbox import BaseSandbox
from langgraph.config import get_config
from langgraph.types import interrupt

from .. import AsyncSandbox, Call, Decision, Sandbox
from .._frameworks.commands import joined
from .._frameworks.files import Refused
from .._mailbox import AsyncioMailbox, BlockingMailbox, finish
from .._operations import operations_of
from . import _tools

__all__ = ["ShellvetBackend"]

TOOL_NAMES = {
    "runCommand": "execute",
    "readFile": "read_file",
    "writeFile": "write_file",
    "editFile": "edit_file",
}


class ShellvetBackend(BaseSandbox):
    """Unless the sandbox has `on_ask`, a call that asks interrupts the graph for a review."""

    def __init__(self, box: Sandbox | AsyncSandbox) -> None:
        self._blocking = operations_of(box, BlockingMailbox, self._review)
        self._async = operations_of(box, AsyncioMailbox, self._review)

    @property
    def id(self) -> str:
        return f"shellvet:{self._blocking.workspace}"

    def _review(self, decision: Decision, call: Call) -> bool | None:
        """Asks as `HumanInTheLoopMiddleware` does, so that the host's review code serves both."""
        try:
            get_config()
        except RuntimeError:
            return None  # No graph is running, so nobody can be asked.
        name = TOOL_NAMES.get(call.tool, call.tool)
        args = {key: it for key, it in call.to_dict().items() if key != "tool" and it is not None}
        request = {
            "action_requests": [{"name": name, "args": args, "description": decision.summary}],
            "review_configs": [{"action_name": name, "allowed_decisions": ["approve", "reject"]}],
        }
        match interrupt(request):
            case {"decisions": [{"type": "approve"}]}:
                return True
            case {"decisions": [{"type": "reject"} as rejection]}:
                reason = rejection.get("message")
                finish(self._blocking.reject(call, reason=reason))
                raise Refused(joined("The user rejected this call. Don't try it again.", reason))
            case answer:
                raise ValueError(f"expected one decision, approve or reject, not {answer!r}")

    def execute(self, command: str, *, timeout: int | None = None) -> ExecuteResponse:
        return finish(_tools.execute(self._blocking, command, timeout=timeout))

    async def aexecute(self, command: str, *, timeout: int | None = None) -> ExecuteResponse:
        return await _tools.execute(self._async, command, timeout=timeout)

    def ls(self, path: str) -> LsResult:
        return finish(_tools.ls(self._blocking, path))

    async def als(self, path: str) -> LsResult:
        return await _tools.ls(self._async, path)

    def read(self, file_path: str, offset: int = 0, limit: int = 2000) -> ReadResult:
        return finish(_tools.read(self._blocking, file_path, offset, limit))

    async def aread(self, file_path: str, offset: int = 0, limit: int = 2000) -> ReadResult:
        return await _tools.read(self._async, file_path, offset, limit)

    def write(self, file_path: str, content: str) -> WriteResult:
        return finish(_tools.write(self._blocking, file_path, content))

    async def awrite(self, file_path: str, content: str) -> WriteResult:
        return await _tools.write(self._async, file_path, content)

    def edit(
        self, file_path: str, old_string: str, new_string: str, replace_all: bool = False
    ) -> EditResult:
        return finish(_tools.edit(self._blocking, file_path, old_string, new_string, replace_all))

    async def aedit(
        self, file_path: str, old_string: str, new_string: str, replace_all: bool = False
    ) -> EditResult:
        return await _tools.edit(self._async, file_path, old_string, new_string, replace_all)

    def delete(self, file_path: str) -> DeleteResult:
        return finish(_tools.delete(self._blocking, file_path))

    async def adelete(self, file_path: str) -> DeleteResult:
        return await _tools.delete(self._async, file_path)

    def grep(
        self,
        pattern: str,
        path: str | None = None,
        glob: str | None = None,
        *,
        max_count: int | None = None,
        ignore_case: bool = False,
    ) -> GrepResult:
        return finish(
            _tools.grep(
                self._blocking, pattern, path, glob, max_count=max_count, ignore_case=ignore_case
            )
        )

    async def agrep(
        self,
        pattern: str,
        path: str | None = None,
        glob: str | None = None,
        *,
        max_count: int | None = None,
        ignore_case: bool = False,
    ) -> GrepResult:
        return await _tools.grep(
            self._async, pattern, path, glob, max_count=max_count, ignore_case=ignore_case
        )

    def glob(self, pattern: str, path: str | None = None) -> GlobResult:
        return finish(_tools.glob(self._blocking, pattern, path))

    async def aglob(self, pattern: str, path: str | None = None) -> GlobResult:
        return await _tools.glob(self._async, pattern, path)

    def upload_files(self, files: list[tuple[str, bytes]]) -> list[FileUploadResponse]:
        return finish(_tools.upload(self._blocking, files))

    async def aupload_files(self, files: list[tuple[str, bytes]]) -> list[FileUploadResponse]:
        return await _tools.upload(self._async, files)

    def download_files(self, paths: list[str]) -> list[FileDownloadResponse]:
        return finish(_tools.download(self._blocking, paths))

    async def adownload_files(self, paths: list[str]) -> list[FileDownloadResponse]:
        return await _tools.download(self._async, paths)
