"""The only code that differs between the two clients.

Everything above is written once, as coroutines. Over `Blocking` they never suspend,
so `run` finishes one without an event loop.
"""

import asyncio
import os
import socket
import ssl
import time
from collections.abc import Coroutine
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from typing import Any, Protocol, cast

READ_BYTES = 64 << 10
#: Requests that one AsyncClient has in flight. More wait their turn, as the daemon bounds connections.
CONCURRENCY = 64


class Stream(Protocol):
    """A connection. Its failures, timeouts included, are OSErrors."""

    async def send(self, data: bytes, timeout: float) -> None: ...

    async def receive(self, timeout: float) -> bytes: ...

    def certificate(self) -> bytes: ...

    def alive(self) -> bool:
        """Report whether an idle connection can take another request."""

    def close(self) -> None: ...


class Network(Protocol):
    async def connect(self, host: str, port: int, tls: ssl.SSLContext | None, timeout: float) -> Stream: ...

    async def sleep(self, seconds: float) -> None: ...

    def turn(self) -> AbstractAsyncContextManager[object]:
        """Return what a request holds while it is in flight."""


def run[T](call: Coroutine[Any, Any, T]) -> T:
    try:
        call.send(None)
    except StopIteration as done:
        return cast(T, done.value)
    raise RuntimeError("a blocking call was suspended")


class Blocking:
    async def connect(self, host: str, port: int, tls: ssl.SSLContext | None, timeout: float) -> Stream:
        sock = socket.create_connection((host, port), timeout)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        return _Socket(tls.wrap_socket(sock, server_hostname=host) if tls else sock)

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def turn(self) -> AbstractAsyncContextManager[object]:
        return nullcontext()


class _Socket:
    def __init__(self, sock: socket.socket) -> None:
        self._sock = sock
        self._owner = os.getpid()  # A forked child must leave its parent's connections alone.

    async def send(self, data: bytes, timeout: float) -> None:
        self._sock.settimeout(timeout)
        self._sock.sendall(data)

    async def receive(self, timeout: float) -> bytes:
        self._sock.settimeout(timeout)
        return self._sock.recv(READ_BYTES)

    def certificate(self) -> bytes:
        return cast(ssl.SSLSocket, self._sock).getpeercert(binary_form=True) or b""

    def alive(self) -> bool:
        if self._owner != os.getpid():
            return False
        try:
            self._sock.settimeout(0)
            self._sock.recv(1)
        except OSError as error:
            return isinstance(error, BlockingIOError | ssl.SSLWantReadError)
        return False

    def close(self) -> None:
        if self._owner == os.getpid():
            with suppress(OSError):
                self._sock.shutdown(socket.SHUT_RDWR)  # It wakes a thread that is receiving.
        self._sock.close()


class Asyncio:
    def __init__(self) -> None:
        self._turns = asyncio.Semaphore(CONCURRENCY)
        self._loop: asyncio.AbstractEventLoop | None = None

    async def connect(self, host: str, port: int, tls: ssl.SSLContext | None, timeout: float) -> Stream:
        async with asyncio.timeout(timeout):
            return _Transport(*await asyncio.open_connection(host, port, ssl=tls, limit=READ_BYTES))

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    def turn(self) -> AbstractAsyncContextManager[object]:
        self._loop = self._loop or asyncio.get_running_loop()
        if self._loop is not asyncio.get_running_loop():
            raise RuntimeError("an AsyncClient belongs to the event loop that first used it: make another")
        return self._turns


class _Transport:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer

    async def send(self, data: bytes, timeout: float) -> None:
        self._writer.write(data)
        async with asyncio.timeout(timeout):
            await self._writer.drain()

    async def receive(self, timeout: float) -> bytes:
        async with asyncio.timeout(timeout):
            return await self._reader.read(READ_BYTES)

    def certificate(self) -> bytes:
        return cast(bytes, self._writer.get_extra_info("ssl_object").getpeercert(binary_form=True))

    def alive(self) -> bool:
        return not self._reader.at_eof() and not self._writer.is_closing()

    def close(self) -> None:
        self._writer.transport.abort()
