"""One `run` or `preview` request: its questions, its events and its cancellation."""

from __future__ import annotations

from binascii import a2b_base64, b2a_base64
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from ._errors import ShellvetError
from ._events import (
    Blocked,
    Event,
    Finished,
    HostOptions,
    HostQuestion,
    InputOpen,
    Output,
    PathQuestion,
    Started,
)
from ._mailbox import Mail, Mailbox, receive
from ._record import Json
from ._wire import CallLike, call_of, decision_of, milliseconds
from .types import Call, RunResult, Violation

if TYPE_CHECKING:
    from ._session import Session

#: The output events that may wait unread, before the command is paused.
WINDOW = 32
#: How many seconds to wait for a cancelled command to end.
CANCEL_GRACE = 5
CALLBACKS = {"ask": "on_ask", "hostAsk": "on_host_ask", "pathAsk": "on_path_ask"}


def base64(data: str | bytes) -> str:
    return b2a_base64(data.encode() if isinstance(data, str) else data, newline=False).decode()


def size_of(size: tuple[int, int]) -> Json:
    columns, rows = size
    return {"columns": columns, "rows": rows}


def params_of(call: CallLike, options: Mapping[str, Any]) -> Json:
    fields = {k: v for k, v in options.items() if k not in HostOptions.__annotations__}
    params = {name: options.get(name) for name in ("cwd", "shell", "approval", "env", "stdin")}
    params["call"] = call_of(call, fields)
    if options.get("binary") or isinstance(params["stdin"], bytes):
        params["encoding"] = "base64"
        params["stdin"] = base64(params["stdin"]) if params["stdin"] else None
    if (timeout := options.get("timeout")) is not None:
        # The protocol's "no limit" is 0, which in Python means "at once".
        params["timeout"] = 0 if timeout == float("inf") else milliseconds("timeout", timeout) or 1
    if size := options.get("size"):
        params["size"] = size_of(size)
    for flag, callback in zip(("ask", "askHosts", "askPaths"), CALLBACKS.values(), strict=True):
        params[flag] = options.get(callback) is not None
    if options.get("on_event"):
        params |= {"stream": True, "window": WINDOW}
    return params


class Execution:
    def __init__(
        self,
        session: Session,
        new_mailbox: Callable[[], Mailbox],
        method: str,
        params: Json,
        options: Mapping[str, Any],
    ) -> None:
        self._session = session
        self._new_mailbox = new_mailbox
        self._mailbox = new_mailbox()
        self._options = options
        self._call: Json = params["call"]
        self._is_binary = "encoding" in params
        self._unacked = 0
        self._end: Mail | None = None
        self._is_finished = False
        self._is_abandoned = False
        self._connection = session.connect()
        self._id = self._connection.start(method, params, self._on_end, self._mailbox.put)

    async def next(self) -> Event:
        """The next event. It answers the questions that come before it."""
        while True:
            if event := await self._handle(await receive(self._mailbox)):
                if on_event := self._options.get("on_event"):
                    on_event(event)
                self._is_finished = isinstance(event, Finished)
                return event

    async def close(self) -> None:
        """Ends the command, unless its result has been taken."""
        self._mailbox.close()
        if self._is_finished:
            return
        self._is_abandoned = True
        self._connection.notify("cancel", {"request": self._id})
        self._stop_unwanted_job()
        with suppress(TimeoutError):
            while self._end is None:
                await self._mailbox.get(CANCEL_GRACE)

    def _on_end(self, mail: Mail) -> None:
        self._end = mail
        self._stop_unwanted_job()
        self._mailbox.put(mail)

    def _stop_unwanted_job(self) -> None:
        """A job that has started is no longer this request's to cancel."""
        job = self._end["result"].get("job") if isinstance(self._end, dict) else None
        if job and self._is_abandoned:
            self._connection.notify("stopJob", {"job": job})

    async def _handle(self, message: Json) -> Event | None:
        match kind := message["type"]:
            case "stdout" | "stderr":
                self._unacked += 1
                if self._unacked == WINDOW // 2:
                    self._connection.notify("ack", {"request": self._id, "count": self._unacked})
                    self._unacked = 0
                data = message["data"]
                return Output(kind, a2b_base64(data) if self._is_binary else data)
            case "started":
                return Started(decision_of(message["decision"], self._call))
            case "inputOpen":
                return InputOpen(message["job"])
            case "violation":
                return Blocked(Violation(message["violation"]))
            case "result":
                decision_of(message["result"]["decision"], self._call)
                return Finished(RunResult(message["result"]))
            case _ if kind in CALLBACKS and "answer" in message:
                await self._answer(message)
            case _ if kind in CALLBACKS and self._end is None:
                self._ask(message)
        return None

    def _ask(self, question: Json) -> None:
        subject: object
        if question["type"] == "ask":
            subject = decision_of(question["decision"], self._call)
        elif question["type"] == "hostAsk":
            subject = HostQuestion(question["host"], question["port"], question.get("request"))
        else:
            subject = PathQuestion(question["paths"], question["reason"])
        callback = self._options[CALLBACKS[question["type"]]]
        self._mailbox.ask(question, lambda: callback(subject, Call(self._call)))

    async def _answer(self, question: Json) -> None:
        answer = question["answer"]
        is_always = question["type"] == "ask" and answer == "always"
        approve = True if is_always else answer if isinstance(answer, bool) else None
        reply = self._new_mailbox()
        params = {"question": question["question"], "approve": approve}
        self._connection.start("answer", params, reply.put)
        if isinstance(await reply.get(), ShellvetError):
            return  # It came too late, and the result says what happened instead.
        if is_always and (rules := question["decision"].get("alwaysAllow")):
            await self._session.change(reply, "addRules", {"rules": rules})
