"""The blocking client: AsyncClient's calls, run to their end."""

import copy
import functools
import os
import ssl
from collections.abc import Callable, Coroutine
from typing import Any, Concatenate, Self, Unpack

from ._async import AsyncClient
from ._network import Blocking, run
from ._watch import Watch
from .models import Permissions


class _BlockingCalls(AsyncClient):
    _network = Blocking


def _blocking[**P, T](
    call: Callable[Concatenate[AsyncClient, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate[Client, P], T]:
    @functools.wraps(call)
    def method(self: Client, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return run(call(self._calls, *args, **kwargs))

    return method


class Client:
    """One agent of a running `peerd`, with the arguments and calls of AsyncClient.

    Threads may share it, and a forked process may go on using it.
    """

    def __init__(
        self,
        directory: str | os.PathLike[str] | None = None,
        *,
        url: str | None = None,
        token: str | None = None,
        tls: ssl.SSLContext | None = None,
        timeout: float = 60,
    ) -> None:
        self._calls = _BlockingCalls(directory, url=url, token=token, tls=tls, timeout=timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def register(self, name: str, **permissions: Unpack[Permissions]) -> Self:
        """Host an agent on this peer, and return a client that acts as it. Repeating it is safe."""
        agent = copy.copy(self)
        agent._calls = run(self._calls.register(name, **permissions))
        return agent

    def watch(self, namespace: str = "*", *, cursor: str | None = None, patience: float = 30) -> Watch:
        """Follow changes; see AsyncClient.watch."""
        return Watch(self._calls.watch(namespace, cursor=cursor, patience=patience))

    close = _blocking(AsyncClient.close)
    invite = _blocking(AsyncClient.invite)
    status = _blocking(AsyncClient.status)
    write = _blocking(AsyncClient.write)
    add = _blocking(AsyncClient.add)
    remove = _blocking(AsyncClient.remove)
    retract = _blocking(AsyncClient.retract)
    delete = _blocking(AsyncClient.delete)
    batch = _blocking(AsyncClient.batch)
    check = _blocking(AsyncClient.check)
    resolve = _blocking(AsyncClient.resolve)
    undo = _blocking(AsyncClient.undo)
    redo = _blocking(AsyncClient.redo)
    read = _blocking(AsyncClient.read)
    read_page = _blocking(AsyncClient.read_page)
    replay = _blocking(AsyncClient.replay)
    conflicts = _blocking(AsyncClient.conflicts)
    why = _blocking(AsyncClient.why)
    events = _blocking(AsyncClient.events)
    search = _blocking(AsyncClient.search)
    remember = _blocking(AsyncClient.remember)
    recall = _blocking(AsyncClient.recall)
    forget = _blocking(AsyncClient.forget)
    consolidate = _blocking(AsyncClient.consolidate)
    get = _blocking(AsyncClient.get)
    post = _blocking(AsyncClient.post)
