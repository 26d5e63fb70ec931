from __future__ import annotations

from collections.abc import AsyncGenerator
from typing import Self, Unpack

from ._events import Event, Finished, RunOptions
from ._mailbox import AsyncioMailbox
from ._operations import Operations
from ._wire import CallLike


class AsyncSandbox(Operations):
    """`Sandbox` for asyncio. Cancelling a task ends its command.

    The runner starts at `async with`, at `open`, or with the first call.
    """

    _new_mailbox = AsyncioMailbox

    async def open(self) -> Self:
        """Starts the runner now, and raises if the sandbox can't be built here."""
        await self._open()
        return self

    async def stream(
        self, call: CallLike, **options: Unpack[RunOptions]
    ) -> AsyncGenerator[Event, None]:
        """As `run`, ending with `Finished`. A slow reader pauses the command; leaving ends it."""
        execution = self._start_stream(call, options)
        try:
            while not isinstance(event := await execution.next(), Finished):
                yield event
            yield event
        finally:
            await execution.close()

    async def close(self) -> None:
        """Ends every command and job, and then the runner."""
        import asyncio

        await asyncio.to_thread(self._session.close)

    async def __aenter__(self) -> Self:
        return await self.open()

    async def __aexit__(self, *_: object) -> None:
        await self.close()
