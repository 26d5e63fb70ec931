from __future__ import annotations

import os
import uuid
import weakref

from agents.sandbox import Manifest
from agents.sandbox.capabilities import Capability, Filesystem, Shell
from agents.sandbox.session import BaseSandboxClient, SandboxSession, SandboxSessionState
from agents.sandbox.snapshot import (
    LocalSnapshotSpec,
    NoopSnapshot,
    NoopSnapshotSpec,
    SnapshotBase,
    SnapshotSpec,
)

from .. import AsyncSandbox, Sandbox
from .._mailbox import AsyncioMailbox
from .._operations import operations_of
from ._approval import Approvals, answer
from ._session import ShellvetSession, ShellvetSessionState


class ShellvetClient(BaseSandboxClient[None]):
    """Its sessions work in the sandbox's own folder, which they never clear or delete."""

    backend_id = "shellvet"
    supports_default_options = True

    def __init__(self, box: Sandbox | AsyncSandbox) -> None:
        self._box = operations_of(box, AsyncioMailbox, answer)
        self._asks_by_callback = box.asks_by_callback
        self._sessions: weakref.WeakSet[ShellvetSession] = weakref.WeakSet()

    def capabilities(self) -> list[Capability]:
        """The SDK's file and shell tools, which interrupt the run when a call asks."""
        if self._asks_by_callback:
            return [Filesystem(), Shell()]
        approvals = Approvals(self._box, self._job_of)
        return [
            Filesystem(configure_tools=approvals.configure_files),
            Shell(configure_tools=approvals.configure_shell),
        ]

    async def create(
        self,
        *,
        snapshot: SnapshotSpec | SnapshotBase | None = None,
        manifest: Manifest | None = None,
        options: None = None,
    ) -> SandboxSession:
        # Restoring a snapshot would first empty the user's folder. A local one is the default.
        if not isinstance(snapshot, LocalSnapshotSpec | NoopSnapshotSpec | NoopSnapshot | None):
            raise ValueError("shellvet keeps the files in its workspace, and takes no snapshot")
        manifest = self._validate_manifest_for_create(manifest or Manifest())
        if manifest.root == Manifest().root:
            manifest = manifest.model_copy(update={"root": os.path.realpath(self._box.workspace)})
        none = NoopSnapshot(id=str(uuid.uuid4()))
        return await self.resume(ShellvetSessionState(snapshot=none, manifest=manifest))

    async def resume(self, state: SandboxSessionState) -> SandboxSession:
        manifest, workspace = state.manifest, self._box.workspace
        if not isinstance(state, ShellvetSessionState) or state.snapshot.type != "noop":
            raise TypeError("this state is not from a ShellvetClient")
        if os.path.realpath(manifest.root) != os.path.realpath(workspace):
            raise ValueError(
                f"the manifest's root is {manifest.root}, not the workspace {workspace}"
            )
        if manifest.users or manifest.groups or manifest.extra_path_grants:
            raise ValueError(
                "shellvet takes no users, groups or path grants from a manifest."
                " Its policy's sandbox.filesystem grants paths"
            )
        session = ShellvetSession(self._box, state)
        self._sessions.add(session)
        return self._wrap_session(session)

    async def delete(self, session: SandboxSession) -> SandboxSession:
        """Ends the session's commands. The folder and the sandbox are the host's, and stay."""
        await session.pty_terminate_all()
        return session

    def deserialize_session_state(self, payload: dict[str, object]) -> SandboxSessionState:
        return self._deserialize_session_state_payload(payload, ShellvetSessionState)

    def _job_of(self, process: int) -> str:
        return {key: job for it in self._sessions for key, job in it.jobs.items()}[process]
