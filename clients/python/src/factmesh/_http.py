"""Requests to the daemon, over connections on which it has proved who it is."""

import hashlib
import hmac
import secrets
import time
from contextlib import suppress

import h11

from ._endpoint import Endpoint, Locator, split
from ._json import refusal
from ._network import Network, Stream
from .errors import OutcomeUnknown, Unavailable

CONNECT_SECONDS = 5
#: Well under the daemon's two minutes, so that it never closes a connection just as it is reused.
IDLE_SECONDS = 60
#: A longer body waits to be asked for. Otherwise a refusal would reset the connection, and be lost.
EAGER_BYTES = 128 << 10

BROKEN = (OSError, h11.RemoteProtocolError)


class Connection:
    """HTTP/1.1, one request at a time."""

    def __init__(self, stream: Stream, endpoint: Endpoint) -> None:
        self.stream, self.endpoint = stream, endpoint
        self.idle_since = 0.0
        self._url = split(endpoint.url)
        self._http = h11.Connection(h11.CLIENT)

    async def ask(self, method: str, target: str, token: str, body: bytes, timeout: float) -> h11.Response:
        """Send a request, and return the head of its reply."""
        headers = [("Host", self._url.netloc)]
        if token:
            headers.append(("Authorization", f"Bearer {token}"))
        if body:
            headers += [("Content-Type", "application/json"), ("Content-Length", str(len(body)))]
        if waits := len(body) > EAGER_BYTES:
            headers.append(("Expect", "100-continue"))
        request = h11.Request(method=method, target=self._url.path.rstrip("/") + target, headers=headers)
        out = self._http.send(request)
        if waits:
            await self.stream.send(out, timeout)
            if isinstance(early := await self._next(timeout), h11.Response):
                return early
            out = b""
        out += self._http.send(h11.Data(body)) + self._http.send(h11.EndOfMessage())
        await self.stream.send(out, timeout)
        while not isinstance(head := await self._next(timeout), h11.Response):
            pass
        return head

    async def read(self, timeout: float) -> bytes | None:
        """Return more of the reply's body, or None at its end."""
        event = await self._next(timeout)
        return event.data if isinstance(event, h11.Data) else None

    async def read_all(self, timeout: float) -> bytearray:
        body = bytearray()
        while (piece := await self.read(timeout)) is not None:
            body += piece
        return body

    def recycle(self) -> bool:
        """Get ready for another request, if the last one allows it."""
        if done := self._http.our_state is self._http.their_state is h11.DONE:
            self._http.start_next_cycle()
            self.idle_since = time.monotonic()
        return done

    async def _next(self, timeout: float) -> object:
        while (event := self._http.next_event()) is h11.NEED_DATA:
            data = await self.stream.receive(timeout)
            if not data and self._http.their_state is h11.SEND_RESPONSE:
                raise ConnectionError("the connection was closed")
            self._http.receive_data(data)
        return event

    async def prove(self, secret: str) -> None:
        """Fail unless the other end wrote api.json. It is sent only a random number."""
        pin = self.endpoint.fingerprint
        if not pin or hashlib.sha256(self.stream.certificate()).hexdigest() == pin:
            nonce = secrets.token_hex(16)
            head = await self.ask("GET", f"/proof?nonce={nonce}", "", b"", CONNECT_SECONDS)
            proof = hmac.new(secret.encode(), nonce.encode(), "sha256").hexdigest().encode()
            if hmac.compare_digest(dict(head.headers).get(b"factmesh-proof", b""), proof):
                await self.read_all(CONNECT_SECONDS)
                if self.recycle():
                    return
        raise ConnectionError("another program has its port")


class Session:
    """The connections to one daemon, which any number of agents and threads share."""

    def __init__(self, locator: Locator, network: Network, timeout: float) -> None:
        self.network, self.timeout = network, timeout
        self._locator = locator
        self._idle: list[Connection] = []

    async def connect(self) -> Connection:
        endpoint = self._locator.locate()
        url, tls = split(endpoint.url), self._locator.tls(endpoint)
        port = url.port or (443 if tls else 80)
        try:
            stream = await self.network.connect(url.hostname or "", port, tls, CONNECT_SECONDS)
            connection = Connection(stream, endpoint)
            try:
                if endpoint.secret:
                    await connection.prove(endpoint.secret)
            except BaseException:
                stream.close()
                raise
        except BROKEN as error:
            raise Unavailable(f"no daemon answers at {endpoint.url}: {describe(error)}") from error
        return connection

    async def request(
        self, method: str, target: str, token: str | None, body: bytes, wait: float
    ) -> bytearray:
        """Return the body of a successful reply. `wait` is how long the daemon was told to take."""
        timeout = self.timeout + wait
        async with self.network.turn():
            connection = self._reuse() or await self.connect()
            try:
                head = await connection.ask(method, target, token or connection.endpoint.token, body, timeout)
                reply = await connection.read_all(timeout)
            except BROKEN as error:
                cause = f"no reply came from {connection.endpoint.url}: {describe(error)}"
                if method == "GET":
                    raise Unavailable(cause) from error
                raise OutcomeUnknown(f"{cause}; the change may or may not have been made") from error
            finally:
                if connection.recycle():
                    self._idle.append(connection)
                else:
                    connection.stream.close()
        if head.status_code != 200:
            raise refusal(reply, head.status_code)
        return reply

    def _reuse(self) -> Connection | None:
        with suppress(IndexError):  # Only pop is atomic among threads.
            while True:
                connection = self._idle.pop()
                if time.monotonic() - connection.idle_since < IDLE_SECONDS and connection.stream.alive():
                    return connection
                connection.stream.close()
        return None

    def close(self) -> None:
        while connection := self._reuse():
            connection.stream.close()


def describe(error: Exception) -> str:
    return "timed out" if isinstance(error, TimeoutError) else str(error)
