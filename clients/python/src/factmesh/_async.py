"""Every call, written once. `Client` runs the same coroutines without an event loop."""

import copy
import functools
import os
import ssl
import warnings
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, Self, Unpack, cast

import msgspec

from ._endpoint import Locator, clean_token
from ._http import Session
from ._json import decode, encode, target
from ._network import Asyncio, Network
from ._watch import AsyncWatch
from .errors import IncompleteWarning, InvalidInput
from .models import (
    Conflict,
    Durability,
    Event,
    Explanation,
    Fact,
    FactPage,
    Hit,
    Memory,
    NoteOptions,
    Op,
    OpOptions,
    Permissions,
    Result,
    Status,
    WriteOptions,
)

PAGE_ITEMS = 1000
REPLICA_WAIT = timedelta(seconds=30)


class AsyncClient:
    """One agent of a running `peerd`.

    It finds the daemon of `directory` (by default `$PEERD_DIR`, else peerd's own default) and acts
    as its first agent, or as `token`'s. A daemon elsewhere takes `url` and `token`, and `tls` if the
    system does not trust its certificate. `timeout` bounds each wait for the daemon, in seconds.
    """

    _network: type[Network] = Asyncio

    def __init__(
        self,
        directory: str | os.PathLike[str] | None = None,
        *,
        url: str | None = None,
        token: str | None = None,
        tls: ssl.SSLContext | None = None,
        timeout: float = 60,
    ) -> None:
        if url is not None and token is None:
            raise InvalidInput("a url needs a token: get one with `peerd agent token NAME`")
        self._token = None if token is None else clean_token(token)
        self._session = Session(Locator(directory, url, tls), self._network(), timeout)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Close the idle connections, which the clients from `register` share. A later call reconnects."""
        self._session.close()

    async def register(self, name: str, **permissions: Unpack[Permissions]) -> Self:
        """Host an agent on this peer, and return a client that acts as it. Repeating it is safe."""
        await self.post("/api/agents", name=name, permissions=permissions)
        agent = copy.copy(self)
        agent._token = (await self.post("/api/tokens", agent=name, local=True))["token"]
        return agent

    async def invite(
        self, name: str, *, expires: timedelta | None = None, **permissions: Unpack[Permissions]
    ) -> str:
        """Return a single-use ticket for `peerd run --join`."""
        return str(
            (await self.post("/api/invites", name=name, permissions=permissions, expires=expires))["ticket"]
        )

    async def status(self) -> Status:
        """Report on the peer."""
        return await self._get(Status, "/api/status")

    async def write(
        self, namespace: str, subject: str, predicate: str, object: str, **options: Unpack[WriteOptions]
    ) -> Result:
        """Claim a slot's one value. Other agents' claims stay as rivals, unless `if_version` is given."""
        return await self._do("/api/facts", namespace, subject, predicate, object=object, **options)

    async def add(
        self, namespace: str, subject: str, predicate: str, object: str, **options: Unpack[WriteOptions]
    ) -> Result:
        """Claim one of many values that hold together."""
        return await self._do(
            "/api/facts", namespace, subject, predicate, object=object, many=True, **options
        )

    async def remove(
        self, namespace: str, subject: str, predicate: str, object: str, **options: Unpack[WriteOptions]
    ) -> Result:
        """Take out an added value."""
        return await self._do("/api/facts/remove", namespace, subject, predicate, object=object, **options)

    async def retract(
        self, namespace: str, subject: str, predicate: str, **options: Unpack[WriteOptions]
    ) -> Result:
        """Withdraw this agent's own claims in a slot."""
        return await self._do("/api/facts/retract", namespace, subject, predicate, **options)

    async def delete(
        self, namespace: str, subject: str, predicate: str, **options: Unpack[WriteOptions]
    ) -> Result:
        """Clear a slot of every claim that the peer has seen."""
        return await self._do("/api/facts/delete", namespace, subject, predicate, **options)

    async def batch(
        self, namespace: str, ops: Iterable[Op], **durability: Unpack[Durability]
    ) -> list[Result]:
        """Make all of `ops` or none."""
        body = {"namespace": namespace, "facts": list(ops), **durability}
        return (await self._post(dict[str, list[Result]], "/api/facts/batch", body))["results"]

    async def check(
        self, namespace: str, subject: str, predicate: str, object: str, **options: Unpack[OpOptions]
    ) -> Result:
        """Return what `write` would, with any conflict, and write nothing."""
        return await self._do("/api/facts/check", namespace, subject, predicate, object=object, **options)

    async def resolve(
        self,
        namespace: str,
        subject: str,
        predicate: str,
        value: str | None = None,
        *,
        strategy: str | Mapping[str, object] | None = None,
        confidence: float | None = None,
        reason: str | None = None,
        if_version: str | None = None,
    ) -> Result:
        """Settle a slot by a value, or by a strategy such as "vote"."""
        how = {"name": strategy} if isinstance(strategy, str) else strategy
        choice = {"value": value, "strategy": how, "confidence": confidence, "reason": reason}
        path = "/api/conflicts/resolve"
        return await self._do(path, namespace, subject, predicate, if_version=if_version, **choice)

    async def undo(self, id: str | None = None) -> Result:
        """Cancel one of this agent's operations: its latest, unless named."""
        return await self._post(Result, "/api/undo", {"id": id})

    async def redo(self, id: str | None = None) -> Result:
        """Bring back an operation that was undone."""
        return await self._post(Result, "/api/redo", {"id": id})

    async def read(
        self,
        namespace: str,
        subject: str | None = None,
        predicate: str | None = None,
        *,
        subject_prefix: str | None = None,
        limit: int | None = None,
    ) -> list[Fact]:
        """Return the current values, in order of subject, predicate and value."""
        where = {"namespace": namespace, "subject": subject, "predicate": predicate}
        return await self._list(list[Fact], "facts", limit, subject_prefix=subject_prefix, **where)

    async def read_page(
        self,
        namespace: str,
        *,
        subject_prefix: str | None = None,
        object_contains: str | None = None,
        one_per_subject: bool = False,
        limit: int = PAGE_ITEMS,
        cursor: str | None = None,
    ) -> FactPage:
        """Return one page of current values. Pass its `next` as `cursor` for the one after."""
        where = {"namespace": namespace, "subject_prefix": subject_prefix, "one_per_subject": one_per_subject}
        return await self._get(
            FactPage, "/api/facts", object_contains=object_contains, limit=limit, cursor=cursor, **where
        )

    async def replay(
        self, namespace: str, at: datetime | str, subject: str | None = None, predicate: str | None = None
    ) -> list[Fact]:
        """Return the values as they were at a time, or just after the event with this ID."""
        where = {"namespace": namespace, "subject": subject, "predicate": predicate}
        return await self._list(list[Fact], "facts", None, at=at, **where)

    async def conflicts(
        self, namespace: str | None = None, subject: str | None = None, predicate: str | None = None
    ) -> list[Conflict]:
        """Return the open conflicts. `namespace` may be a pattern."""
        where = {"namespace": namespace, "subject": subject, "predicate": predicate}
        return await self._list(list[Conflict], "conflicts", None, **where)

    async def why(self, namespace: str, subject: str, predicate: str) -> Explanation:
        """Explain why a slot reads as it does."""
        return await self._get(
            Explanation, "/api/why", namespace=namespace, subject=subject, predicate=predicate
        )

    async def events(
        self,
        namespace: str | None = None,
        subject: str | None = None,
        predicate: str | None = None,
        *,
        agent: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        reverse: bool = False,
        limit: int | None = None,
    ) -> list[Event]:
        """Return the audit trail, in the same order on every peer."""
        where = {"namespace": namespace, "subject": subject, "predicate": predicate, "agent": agent}
        return await self._list(
            list[Event], "events", limit, since=since, until=until, reverse=reverse, **where
        )

    async def search(self, query: str, namespace: str | None = None, *, limit: int = 20) -> list[Hit]:
        """Return the facts that best match the query. `namespace` may be a pattern."""
        body = {"query": query, "namespace": namespace, "limit": limit}
        return list((await self._post(_page_of("facts", list[Hit]), "/api/search", body)).facts)

    async def remember(self, content: str, **options: Unpack[NoteOptions]) -> str:
        """Store a memory, and return its ID."""
        return str((await self.post("/api/memory/store", content=content, **options))["id"])

    async def recall(
        self,
        query: str,
        namespace: str | None = None,
        *,
        top_k: int | None = None,
        memory_types: Sequence[str] | None = None,
    ) -> list[Memory]:
        """Return the memories that best answer the query."""
        body = {"query": query, "namespace": namespace, "top_k": top_k, "memory_types": memory_types}
        return list(
            (await self._post(_page_of("memories", list[Memory]), "/api/memory/retrieve", body)).memories
        )

    async def forget(self, id: str) -> None:
        """Delete a memory."""
        await self.post("/api/memory/forget", id=id)

    async def consolidate(self, strategy: str | None = None, namespace: str | None = None) -> dict[str, Any]:
        """Promote, prune and merge memories, and report the IDs of those that it did."""
        return dict(await self.post("/api/memory/consolidate", strategy=strategy, namespace=namespace))

    def watch(self, namespace: str = "*", *, cursor: str | None = None, patience: float = 30) -> AsyncWatch:
        """Follow changes, local and remote: from now, from a `cursor`, or from "start".

        If the daemon goes away, the watch waits `patience` seconds for it to come back.
        """
        return AsyncWatch(self._session, self._token, namespace, cursor, patience)

    async def get(self, path: str, /, **query: object) -> Any:
        """Call any GET route, and return its JSON."""
        return await self._get(object, path, **query)

    async def post(self, path: str, /, **body: object) -> Any:
        """Call any POST route, and return its JSON."""
        return await self._post(object, path, body)

    async def _get[T](self, reply: type[T], path: str, /, **query: object) -> T:
        return await self._call(reply, "GET", target(path, query))

    async def _call[T](
        self, reply: type[T], method: str, where: str, body: bytes = b"", wait: float = 0
    ) -> T:
        found = decode(await self._session.request(method, where, self._token, body, wait), reply)
        if getattr(found, "incomplete", False):
            warnings.warn(str(IncompleteWarning.__doc__), IncompleteWarning, stacklevel=4)
        return found

    async def _post[T](self, reply: type[T], path: str, body: Mapping[str, object]) -> T:
        timeout = body.get("timeout")
        wait = timeout if isinstance(timeout, timedelta) else REPLICA_WAIT
        seconds = max(wait.total_seconds(), 0) if body.get("replicas") else 0
        return await self._call(reply, "POST", path, encode(body), seconds)

    async def _do(
        self, path: str, namespace: str, subject: str, predicate: str, /, **fields: object
    ) -> Result:
        slot = {"namespace": namespace, "subject": subject, "predicate": predicate}
        return await self._post(Result, path, slot | fields)

    async def _list[T](
        self, kind: type[list[T]], name: str, limit: int | None, /, **query: object
    ) -> list[T]:
        items: list[T] = []
        while limit is None or len(items) != limit:
            size = PAGE_ITEMS if limit is None else min(limit - len(items), PAGE_ITEMS)
            page = await self._get(_page_of(name, cast(type, kind)), f"/api/{name}", limit=size, **query)
            items += getattr(page, name)
            if page.next is None:
                break
            query["cursor"] = page.next
        return items


@functools.cache
def _page_of(name: str, items: type) -> type[Any]:
    fields: list[Any] = [(name, items), ("next", str | None, None), ("incomplete", bool, False)]
    return msgspec.defstruct("Page", fields)
