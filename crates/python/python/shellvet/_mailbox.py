"""The one difference between `Sandbox` and `AsyncSandbox`: how a request waits.

All logic is written once, as coroutines. With a `BlockingMailbox` they never suspend,
so `finish` runs them without an event loop.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, Protocol, TypeVar

from ._record import Json

T = TypeVar("T")
Mail = Json | BaseException


class Mailbox(Protocol):
    """The messages of one request."""

    def put(self, mail: Mail) -> None:
        """Safe from any thread."""

    async def get(self, timeout: float | None = None) -> Mail:
        """Raises `TimeoutError` after `timeout` seconds."""

    def ask(self, question: Json, callback: Callable[[], object]) -> None:
        """Calls the host back, and then holds `question` again, with its `answer`."""

    def close(self) -> None:
        """Gives up the questions that are still open."""


class BlockingMailbox:
    def __init__(self) -> None:
        self._queue: SimpleQueue[Mail] = SimpleQueue()

    def put(self, mail: Mail) -> None:
        self._queue.put(mail)

    async def get(self, timeout: float | None = None) -> Mail:
        try:
            return self._queue.get(timeout=timeout)
        except Empty:
            raise TimeoutError from None

    def ask(self, question: Json, callback: Callable[[], object]) -> None:
        answer = callback()
        if isinstance(answer, Coroutine):
            answer.close()
            raise TypeError("Sandbox can't await a callback; use AsyncSandbox")
        self.put(question | {"answer": answer})

    def close(self) -> None:
        pass


class AsyncioMailbox:
    def __init__(self) -> None:
        import asyncio  # Here, since it would double the time of `import shellvet`.

        self._wait_for = asyncio.wait_for
        self._loop = asyncio.get_running_loop()
        self._queue: asyncio.Queue[Mail] = asyncio.Queue()
        self._questions: list[asyncio.Task[None]] = []

    def put(self, mail: Mail) -> None:
        with suppress(RuntimeError):  # The loop has closed, so nobody waits.
            self._loop.call_soon_threadsafe(self._queue.put_nowait, mail)

    async def get(self, timeout: float | None = None) -> Mail:
        return await self._wait_for(self._queue.get(), timeout)

    def ask(self, question: Json, callback: Callable[[], object]) -> None:
        async def ask() -> None:
            try:
                answer = callback()
                answer = await answer if isinstance(answer, Awaitable) else answer
                self._queue.put_nowait(question | {"answer": answer})
            except BaseException as error:  # The request raises it.
                self._queue.put_nowait(error)

        self._questions.append(self._loop.create_task(ask()))

    def close(self) -> None:
        while self._questions:
            self._questions.pop().cancel()


async def receive(mailbox: Mailbox) -> Json:
    mail = await mailbox.get()
    if isinstance(mail, BaseException):
        raise mail
    return mail


def finish(coroutine: Coroutine[Any, Any, T]) -> T:
    """Runs a coroutine that waits only on blocking mailboxes."""
    try:
        coroutine.send(None)
    except StopIteration as stop:
        value: T = stop.value
        return value
    coroutine.close()
    raise RuntimeError("a blocking call tried to await")
