"""All that a sandbox does, written once for `Sandbox` and `AsyncSandbox`."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Unpack

from ._errors import ShellvetError
from ._events import AskCallback, Callbacks, Finished, HostOptions, RunOptions
from ._execution import WINDOW, Execution, base64, params_of, size_of
from ._mailbox import Mailbox, receive
from ._policy import Policy
from ._record import Json
from ._wire import CallLike, PathArgument, call_of, decision_of, milliseconds, renamed, to_json
from .types import (
    AuditEntry,
    AuditRecord,
    CallFields,
    Capabilities,
    Changed,
    Checked,
    Checkpoint,
    Context,
    Diff,
    Job,
    JobOutput,
    Mode,
    RunResult,
)

if TYPE_CHECKING:
    from ._session import Session


class SandboxOptions(Callbacks, total=False):
    mode: Mode | None
    """By default, the policy's mode."""
    policy: Policy | Mapping[str, Any] | str | os.PathLike[str] | None
    """Whatever `Policy` takes. By default, the file that the command line would use."""
    policy_file: PathArgument | None
    """The path of a policy in TOML or JSON, instead of `policy`."""


class Handle:
    """A session, and the callbacks that its calls use."""

    workspace: str
    """The absolute path of the folder that the agent works in."""
    _session: Session
    _callbacks: Json

    def __init__(self, workspace: PathArgument = ".", **options: Unpack[SandboxOptions]) -> None:
        from ._session import Session  # Here, so that `Policy` alone is quick to import.

        given = renamed(options, {name: name for name in SandboxOptions.__annotations__})
        # An unset variable must not turn into the current folder.
        if not workspace:
            raise ShellvetError("invalid", "workspace: expected the path of a folder")
        policy, file = given.pop("policy", None), given.pop("policy_file", None)
        if isinstance(policy, os.PathLike) and file is None:
            policy, file = None, policy  # The runner protects a policy file that it knows of.
        if policy is not None:
            policy = (policy if isinstance(policy, Policy) else Policy(policy)).to_dict()
        self.workspace = os.path.abspath(workspace)
        params = {"workspace": self.workspace, "mode": given.pop("mode", None)}
        params |= {"policy": policy, "policyFile": file and os.path.abspath(file)}
        self._session, self._callbacks = Session(params), given

    @property
    def context(self) -> Context:
        """With `policy`, all that `Policy.check` needs to decide as the runner does."""
        return Context(self._session.opened["context"])

    @property
    def policy(self) -> Json:
        """The settings in force, with the workspace's own and any added rules."""
        settings: Json = self._session.opened["policy"]
        return settings

    @property
    def capabilities(self) -> Capabilities:
        """What the sandbox can do on this machine."""
        return Capabilities(self._session.opened["capabilities"])

    @property
    def added_rules(self) -> list[Json]:
        """The rules that `add_rules` and the answer "always" have added."""
        return _copied(self._session.added_rules)

    @property
    def asks_by_callback(self) -> bool:
        """Whether it was opened with `on_ask`."""
        return self._callbacks.get("on_ask") is not None


class Operations(Handle):
    _new_mailbox: Callable[[], Mailbox]

    async def check(
        self,
        call: CallLike,
        *,
        cwd: PathArgument | None = None,
        shell: str | None = None,
        **fields: Unpack[CallFields],
    ) -> Checked:
        """Decides a call without running it. On an ask, keep the `token` for `run`'s `approval`."""
        sent = call_of(call, fields)
        checked = (await self._request("check", call=sent, cwd=cwd, shell=shell))["checked"]
        decision_of(checked["decision"], sent)
        return Checked(checked)

    async def run(self, call: CallLike, **options: Unpack[RunOptions]) -> RunResult:
        """Decides a call and runs it. One that is refused or fails is a result, not an error."""
        return await self._result(self._start("run", call, options))

    async def read_file(
        self,
        path: PathArgument,
        *,
        offset: int | None = None,
        length: int | None = None,
        **options: Unpack[HostOptions],
    ) -> RunResult:
        """The text is in `stdout`, as base64 if `binary`. `file.next_offset` says where more is."""
        call = {"tool": "readFile", "path": os.fspath(path), "offset": offset, "length": length}
        return await self.run(call, **options)

    async def write_file(
        self, path: PathArgument, content: str | bytes, **options: Unpack[HostOptions]
    ) -> RunResult:
        """Creates or replaces a file, and the folders above it."""
        if isinstance(content, bytes) or options.get("binary"):
            content, options["binary"] = base64(content), True
        call = {"tool": "writeFile", "path": os.fspath(path), "content": content}
        return await self.run(call, **options)

    async def edit_file(
        self,
        path: PathArgument,
        search: str,
        replace: str,
        *,
        replace_all: bool = False,
        **options: Unpack[HostOptions],
    ) -> RunResult:
        """`search` must occur exactly once, unless `replace_all` is set."""
        call = {"tool": "editFile", "path": os.fspath(path), "search": search, "replace": replace}
        return await self.run(call | {"replaceAll": replace_all}, **options)

    async def list_directory(
        self, path: PathArgument = ".", **options: Unpack[HostOptions]
    ) -> RunResult:
        """The names are in `stdout`, and the details in `file.entries`."""
        return await self.run({"tool": "listDirectory", "path": os.fspath(path)}, **options)

    async def preview(
        self, call: CallLike, *, requested: bool = True, **options: Unpack[RunOptions]
    ) -> RunResult:
        """Runs a call on a throwaway view of the workspace, with no network, and lists its changes.

        Clear `requested` for a preview that nobody asked for: a call that asks then needs approval.
        """
        offline = {"on_host_ask": None, "on_path_ask": None, **options}
        return await self._result(self._start("preview", call, offline, requested=requested))

    async def apply(self, preview: str, *, approved: bool = False) -> Changed:
        """Makes exactly the changes of a preview. Set `approved` if a person has agreed to them."""
        return await self._changed("apply", preview=preview, approved=approved)

    async def discard(self, preview: str) -> None:
        """Forgets a preview."""
        await self._request("discard", preview=preview)

    async def history(self, *, all: bool = False) -> list[Checkpoint]:
        """The calls that changed files, newest first. With `all`, those that are undone too."""
        return [Checkpoint(it) for it in (await self._request("history", all=all))["checkpoints"]]

    async def diff(self, checkpoint: str | None = None) -> Diff:
        """What a checkpoint changed. By default, the latest."""
        return Diff((await self._request("diff", checkpoint=checkpoint))["diff"])

    async def undo(
        self,
        checkpoint: str | None = None,
        *,
        only: bool = False,
        force: bool = False,
        approved: bool = False,
    ) -> Changed:
        """Takes back a checkpoint, by default the latest, and unless `only` all after it."""
        flags = {"only": only, "force": force, "approved": approved}
        return await self._changed("undo", checkpoint=checkpoint, **flags)

    async def redo(self, *, force: bool = False, approved: bool = False) -> Changed:
        """Takes back the latest undo."""
        return await self._changed("redo", force=force, approved=approved)

    async def reject(
        self,
        call: CallLike,
        *,
        cwd: PathArgument | None = None,
        reason: str | None = None,
        **fields: Unpack[CallFields],
    ) -> None:
        """Records that a person rejected a call, which voids its tokens and stops its questions."""
        await self._request("reject", call=call_of(call, fields), cwd=cwd, reason=reason)

    async def clear_rejections(self, call: CallLike | None = None) -> None:
        """Lets a rejected call, or all of them, be asked about again."""
        await self._request("clearRejections", call=None if call is None else call_of(call, {}))

    async def set_mode(self, mode: Mode) -> None:
        """Applies to every call that hasn't started, those awaiting approval too."""
        await self._session.change(self._new_mailbox(), "setMode", {"mode": mode})

    async def add_rules(self, rules: Iterable[Mapping[str, Any]]) -> None:
        """Adds rules for the rest of the session, such as a decision's `always_allow`."""
        await self._session.change(self._new_mailbox(), "addRules", {"rules": _copied(rules)})

    async def remove_rules(self, rules: Iterable[Mapping[str, Any]]) -> None:
        """Takes back some of `added_rules`."""
        await self._session.change(self._new_mailbox(), "removeRules", {"rules": _copied(rules)})

    async def set_approver(self, name: str | None) -> None:
        """Names the person who answers from now on, for the audit log."""
        await self._session.change(self._new_mailbox(), "setApprover", {"name": name})

    async def reset_shell(self, shell: str) -> None:
        """Makes a named shell start afresh."""
        await self._request("resetShell", shell=shell)

    async def jobs(self) -> list[Job]:
        """The calls started with `run_in_background`."""
        return [Job(it) for it in (await self._request("jobs"))["jobs"]]

    async def job_output(self, job: str, *, wait: float = 0, quiet: float = 0) -> JobOutput:
        """What a job has printed since the last time.

        It waits up to `wait` seconds for output, and then until the job is `quiet` for that long.
        """
        times = {"wait": milliseconds("wait", wait), "quiet": milliseconds("quiet", quiet)}
        return JobOutput((await self._request("jobOutput", job=job, **times))["output"])

    async def job_input(
        self, job: str, input: str = "", *, end_input: bool = False, **options: Unpack[HostOptions]
    ) -> RunResult:
        """Types into a job that has `tty` or `open_input`. It is decided like any call."""
        call = {"tool": "jobInput", "job": job, "input": input, "endInput": end_input}
        return await self.run(call, **options)

    async def resize_job(self, job: str, size: tuple[int, int]) -> None:
        """Gives a job's terminal these columns and rows."""
        await self._request("resizeJob", job=job, size=size_of(size))

    async def stop_job(self, job: str) -> JobOutput:
        """Ends a job, and returns the rest of its output."""
        return JobOutput((await self._request("stopJob", job=job))["output"])

    async def audit(self, *, limit: int | None = None) -> list[AuditRecord]:
        """The latest records of this session's audit trail, oldest first."""
        return [AuditRecord(it) for it in (await self._request("audit", limit=limit))["records"]]

    async def log(self, *, limit: int | None = None) -> list[AuditEntry]:
        """The latest calls in this workspace, of every session, newest first."""
        return [AuditEntry(it) for it in (await self._request("log", limit=limit))["entries"]]

    async def _open(self) -> None:
        await self._request("jobs")  # Any reply comes after the runner has opened.

    async def _request(self, method: str, **params: object) -> Json:
        mailbox = self._new_mailbox()
        self._session.connect().start(method, params, mailbox.put)
        return await receive(mailbox)

    async def _changed(self, method: str, **params: object) -> Changed:
        return Changed((await self._request(method, **params))["changed"])

    def _start(
        self, method: str, call: CallLike, options: Mapping[str, Any], **more: object
    ) -> Execution:
        options = {**self._callbacks, **options}
        params = params_of(call, options) | more
        return Execution(self._session, self._new_mailbox, method, params, options)

    def _start_stream(self, call: CallLike, options: RunOptions) -> Execution:
        return self._start("run", call, options, stream=True, window=WINDOW)

    @staticmethod
    async def _result(execution: Execution) -> RunResult:
        try:
            while not isinstance(event := await execution.next(), Finished):
                pass
            return event.result
        finally:
            await execution.close()


def operations_of(
    box: Handle, new_mailbox: Callable[[], Mailbox], on_ask: AskCallback | None = None
) -> Operations:
    """The same session, waited for in the given way. The box's own `on_ask` comes first."""
    view = object.__new__(Operations)
    view.workspace, view._session, view._new_mailbox = box.workspace, box._session, new_mailbox
    view._callbacks = box._callbacks | {"on_ask": box._callbacks.get("on_ask") or on_ask}
    return view


def _copied(rules: Iterable[Mapping[str, Any]]) -> list[Json]:
    import json

    copy: list[Json] = json.loads(to_json(list(rules)))
    return copy
