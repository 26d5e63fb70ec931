"""Keeps a runner going: one that has died is replaced, and told what the host had set."""

import threading
import weakref
from copy import deepcopy

from ._connection import Connection, find_binary
from ._errors import ShellvetError
from ._mailbox import Mail, Mailbox, receive
from ._record import Json

PROTOCOL = 1


class Session:
    def __init__(self, params: Json) -> None:
        self.added_rules: list[Json] = []
        self._binary = find_binary()
        self._params = params | {"protocol": PROTOCOL, "rawOutput": True}
        self._approver: str | None = None
        self._lock = threading.RLock()
        self._connections: list[Connection] = []
        # It also runs when the session is collected, and when the interpreter exits.
        self._finalizer = weakref.finalize(self, _close, self._connections)

    @property
    def opened(self) -> Json:
        """The runner's reply to `open`, with what the host has changed since."""
        found = next((it.opened for it in reversed(self._connections) if it.opened), None)
        if not found:
            raise ShellvetError("closed", "the sandbox is not open yet; await its open()")
        opened = deepcopy(found)
        opened["context"]["mode"] = self._params["mode"] or opened["context"]["mode"]
        opened["policy"].setdefault("rules", []).extend(deepcopy(self.added_rules))
        return opened

    def connect(self) -> Connection:
        with self._lock:
            if not self._finalizer.alive:
                raise ShellvetError("closed", "the sandbox is closed")
            if not self._connections or self._connections[-1].failure:
                setup = [("open", self._params)]
                if self._approver:
                    setup.append(("setApprover", {"name": self._approver}))
                if self.added_rules:
                    setup.append(("addRules", {"rules": self.added_rules}))
                self._connections[:] = [*self._connections[-1:], Connection(self._binary, setup)]
            return self._connections[-1]

    async def change(self, mailbox: Mailbox, method: str, params: Json) -> None:
        """A change may tighten the session, so it must not be lost with a runner that just died."""

        def on_end(mail: Mail) -> None:
            # Here it is in the runner's order, and happens though the caller is cancelled.
            if isinstance(mail, dict):
                self._remember(method, params)
            mailbox.put(mail)

        for is_last_try in (False, True):
            try:
                self.connect().start(method, params, on_end)
                await receive(mailbox)
                return
            except ShellvetError as error:
                if is_last_try or error.code != "runnerDied":
                    raise

    def close(self) -> None:
        with self._lock:
            self._finalizer.detach()
        _close(self._connections)

    def _remember(self, method: str, params: Json) -> None:
        match method:
            case "setMode":
                self._params = self._params | params
            case "setApprover":
                self._approver = params["name"]
            case "addRules":
                self.added_rules = self.added_rules + params["rules"]
            case "removeRules":
                self.added_rules = [it for it in self.added_rules if it not in params["rules"]]


def _close(connections: list[Connection]) -> None:
    for connection in connections:
        connection.close()
