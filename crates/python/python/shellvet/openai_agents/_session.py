from __future__ import annotations

import io
import os
import shlex
import time
from pathlib import Path
from typing import Literal

from agents.sandbox.errors import (
    ExecTimeoutError,
    WorkspaceArchiveReadError,
    WorkspaceArchiveWriteError,
    WorkspaceReadNotFoundError,
)
from agents.sandbox.session import BaseSandboxSession, SandboxSessionState
from agents.sandbox.session.pty_types import (
    PtyExecUpdate,
    allocate_pty_process_id,
    clamp_pty_yield_time_ms,
    resolve_pty_write_yield_time_ms,
    truncate_text_by_tokens,
)
from agents.sandbox.types import ExecResult, User

from .._errors import ShellvetError
from .._frameworks import files
from .._frameworks.commands import REFUSED, capture, for_model, joined
from .._operations import Operations

#: A terminal's program has finished drawing when it has been silent for this many seconds.
QUIET = 0.1


class ShellvetSessionState(SandboxSessionState):
    """The files stay in the workspace folder, so there is nothing more to save."""

    type: Literal["shellvet"] = "shellvet"
    version: Literal[1] = 1


def command_text(words: list[str], shell: bool | list[str]) -> str:
    """What the SDK would hand to `sh -lc` goes to the sandbox's bash as it is."""
    text = words[0] if shell and len(words) == 1 else shlex.join(words)
    if isinstance(shell, list) and shell:
        is_plain = os.path.basename(shell[0]) in ("sh", "bash") and shell[1:] in (["-c"], ["-lc"])
        return text if is_plain else shlex.join([*shell, text])
    return text


def _refuse_user(user: str | User | None) -> None:
    if user is not None:
        raise ValueError("shellvet runs everything as the current user, so run_as can't be set")


class ShellvetSession(BaseSandboxSession):
    """A command of the shell tool is a background job, which the model can poll and type into."""

    def __init__(self, box: Operations, state: SandboxSessionState) -> None:
        self.state = state
        self.jobs: dict[int, str] = {}
        """shellvet's job for each of the SDK's process ids."""
        self._box = box
        self._env: dict[str, str] = {}
        self._is_running = False

    async def running(self) -> bool:
        return self._is_running

    def supports_pty(self) -> bool:
        return True

    async def read(self, path: Path, *, user: str | User | None = None) -> io.IOBase:
        _refuse_user(user)
        return io.BytesIO(await self._read(path, None))

    async def write(self, path: Path, data: io.IOBase, *, user: str | User | None = None) -> None:
        _refuse_user(user)
        path, content = self.normalize_path(path, for_write=True), data.read()
        try:
            content = content.encode() if isinstance(content, str) else bytes(content)
            await files.write_bytes(self._box, str(path), content)
        except OSError as error:
            raise WorkspaceArchiveWriteError(path=path, cause=error, message=str(error)) from error

    async def mkdir(
        self, path: Path | str, *, parents: bool = False, user: str | User | None = None
    ) -> None:
        # The SDK makes sure of folders that are there, which must not ask as a write does.
        if not (parents and self.normalize_path(path).is_dir()):
            await super().mkdir(path, parents=parents, user=user)

    async def persist_workspace(self) -> io.IOBase:
        skipped = [f"--exclude=./{path}" for path in self._persist_workspace_skip_relpaths()]
        root = self._box.workspace
        return io.BytesIO(await files.run_on(self._box, root, "tar", "-cf", "-", *skipped, "."))

    async def hydrate_workspace(self, data: io.IOBase) -> None:
        result = await self._box.run("tar -xf -", stdin=data.read(), env=files.PLAIN_ERRORS)
        files.require_success(result, self._box.workspace)

    async def pty_exec_start(
        self,
        *command: str | Path,
        timeout: float | None = None,
        shell: bool | list[str] = True,
        user: str | User | None = None,
        tty: bool = False,
        yield_time_s: float | None = None,
        max_output_tokens: int | None = None,
    ) -> PtyExecUpdate:
        (text,) = self._prepare_exec_command(*command, shell=shell, user=user)
        try:
            result = await self._box.run(
                text, run_in_background=True, tty=tty, env=self._env, timeout=timeout
            )
        except ShellvetError as error:
            if error.code != "invalid":
                raise
            return PtyExecUpdate(None, error.message.encode(), REFUSED, None)
        if result.job is None:
            return PtyExecUpdate(None, for_model(result).encode(), result.exit_code, None)
        process = allocate_pty_process_id(set(self.jobs))
        self.jobs[process] = result.job
        wait = clamp_pty_yield_time_ms(10_000 if yield_time_s is None else int(yield_time_s * 1000))
        try:
            return await self._update(process, for_model(result), wait, max_output_tokens)
        except BaseException:
            await self._stop(process)  # Nobody has learned its id.
            raise

    async def pty_write_stdin(
        self,
        *,
        session_id: int,
        chars: str,
        yield_time_s: float | None = None,
        max_output_tokens: int | None = None,
    ) -> PtyExecUpdate:
        job = self._resolve_pty_session_entry(pty_processes=self.jobs, session_id=session_id)
        problem = ""
        if chars:
            try:
                result = await self._box.job_input(job, chars)
                problem = for_model(result) if result.exit_code else ""
            except ShellvetError as error:
                if error.code not in ("invalid", "notFound"):
                    raise
                problem = error.message
        asked = int((yield_time_s or 0) * 1000)
        wait = resolve_pty_write_yield_time_ms(yield_time_ms=asked, input_empty=not chars)
        return await self._update(session_id, problem, wait, max_output_tokens)

    async def pty_terminate_all(self) -> None:
        for process in list(self.jobs):
            await self._stop(process)

    async def _update(
        self, process: int, text: str, wait_ms: int, max_tokens: int | None
    ) -> PtyExecUpdate:
        """All that the job prints until it ends, or the time is up."""
        deadline, text = time.monotonic() + wait_ms / 1000, text and joined(text, "\n")
        while True:
            left = max(0, deadline - time.monotonic())
            output = await self._box.job_output(self.jobs[process], wait=left, quiet=QUIET)
            text += for_model(output)
            is_running = output.job.status == "running"
            if not is_running or time.monotonic() >= deadline:
                break
        if not is_running:
            del self.jobs[process]
        text, tokens = truncate_text_by_tokens(text, max_tokens)
        exit_code = output.job.exit_code
        return PtyExecUpdate(process if is_running else None, text.encode(), exit_code, tokens)

    async def _stop(self, process: int) -> None:
        try:
            if job := self.jobs.pop(process, None):
                await self._box.stop_job(job)
        except ShellvetError as error:
            if error.code not in ("closed", "notFound", "runnerDied"):  # It has ended already.
                raise

    async def _read(self, path: Path, limit: int | None) -> bytes:
        path = self.normalize_path(path)
        try:
            return await files.read_bytes(self._box, str(path), limit)
        except FileNotFoundError as error:
            raise WorkspaceReadNotFoundError(path=path, cause=error) from error
        except OSError as error:
            failure = WorkspaceArchiveReadError(path=path, cause=error)
            failure.message = str(error)
            failure.args = (failure.message,)
            raise failure from error

    async def _read_bounded(self, path: Path, *, max_bytes: int) -> bytes:
        return await self._read(path, max_bytes)

    def _prepare_exec_command(
        self, *command: str | Path, shell: bool | list[str], user: str | User | None
    ) -> list[str]:
        _refuse_user(user)
        return [command_text([str(word) for word in command], shell)]

    async def _exec_internal(
        self, *command: str | Path, timeout: float | None = None
    ) -> ExecResult:
        (text,) = command
        result, stdout, stderr = await capture(self._box, str(text), env=self._env, timeout=timeout)
        if result.status == "timedOut":
            raise ExecTimeoutError(command=command, timeout_s=timeout)
        return ExecResult(stdout=stdout, stderr=stderr, exit_code=result.exit_code)

    async def _ensure_backend_started(self) -> None:
        await self._box._open()
        self._env = await self.state.manifest.environment.resolve()
        # On a resume, the manifest's files must not be written over the agent's work.
        self._set_start_state_preserved(self.state.workspace_root_ready)
        self._is_running = True

    async def _shutdown_backend(self) -> None:
        self._is_running = False

    async def _persist_snapshot(self) -> None:
        """The files stay in the workspace folder."""
