"""A stream of changes that outlives its connections."""

import time
from collections import deque
from typing import Self

from ._http import BROKEN, Connection, Session, describe
from ._json import decode, refusal, target
from ._network import run
from .errors import Unavailable
from .models import Change

#: Three of the daemon's heartbeats.
SILENCE_SECONDS = 45


class AsyncWatch:
    """Changes, from when it is entered or first read. It reconnects with none missed or repeated."""

    def __init__(
        self, session: Session, token: str | None, namespace: str, cursor: str | None, patience: float
    ) -> None:
        #: Where a later watch would resume.
        self.cursor = cursor
        self._session, self._token, self._namespace, self._patience = session, token, namespace, patience
        self._connection: Connection | None = None
        self._lines: deque[bytearray] = deque()
        self._partial = bytearray()
        self._event = b""
        self._begun = self._closed = False

    async def __aenter__(self) -> Self:
        if not self._begun:
            await self._open()
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Change:
        await self.__aenter__()
        lost_at: float | None = None
        while not self._closed:
            try:
                if self._connection is None:
                    await self._open()
                    lost_at = None
                    continue
                change = decode(await self._data(), Change)
            except Unavailable:
                lost_at = lost_at or time.monotonic()
                waited = time.monotonic() - lost_at
                if not self._closed and waited >= self._patience:
                    raise
                await self._session.network.sleep(min(0.01 + waited / 4, 1))
            else:
                self.cursor = change.cursor
                return change
        self._drop()
        raise StopAsyncIteration

    def close(self) -> None:
        """End the iteration, from any thread or task."""
        self._closed = self._begun = True
        self._drop()

    def _drop(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            connection.stream.close()

    async def _open(self) -> None:
        request = target("/api/watch", {"namespace": self._namespace, "cursor": self.cursor})
        self._connection = connection = await self._session.connect()
        self._lines.clear()
        self._partial.clear()
        token, timeout = self._token or connection.endpoint.token, self._session.timeout
        try:
            head = await connection.ask("GET", request, token, b"", timeout)
            if head.status_code != 200:
                raise refusal(await connection.read_all(timeout), head.status_code)
            self.cursor = decode(await self._data(), dict[str, str])["cursor"]
        except BaseException as error:
            self._drop()
            if isinstance(error, BROKEN):
                raise Unavailable(f"the watch could not begin: {describe(error)}") from error
            raise
        self._begun = True

    async def _data(self) -> bytearray:
        """Return the data of the next server-sent event. Cancelling it loses nothing."""
        while True:
            while not self._lines:
                await self._receive()
            name, _, value = self._lines.popleft().partition(b": ")
            if name == b"event":
                self._event = bytes(value)
            elif name == b"data" and self._event == b"error":
                self._drop()
                raise refusal(value)
            elif name == b"data":
                return value

    async def _receive(self) -> None:
        try:
            piece = await self._connection.read(SILENCE_SECONDS) if self._connection else None
            if piece is None:
                raise ConnectionError("the stream ended")
        except BROKEN as error:
            self._drop()
            raise Unavailable(f"the watch was cut: {describe(error)}") from error
        self._partial += piece
        if b"\n" in piece:
            *lines, self._partial = self._partial.split(b"\n")
            self._lines.extend(lines)


class Watch:
    """An AsyncWatch for `with` and `for`."""

    def __init__(self, watch: AsyncWatch) -> None:
        self._watch = watch

    @property
    def cursor(self) -> str | None:
        """Where a later watch would resume."""
        return self._watch.cursor

    def __enter__(self) -> Self:
        run(self._watch.__aenter__())
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Change:
        try:
            return run(self._watch.__anext__())
        except StopAsyncIteration:
            raise StopIteration from None

    def close(self) -> None:
        """End the iteration, from any thread."""
        self._watch.close()
