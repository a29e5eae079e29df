"""A LangGraph store that peers share. It needs the extra `factmesh[langgraph]`.

An item is one slot of one Factmesh namespace: its labels are the subject, as in "users/ada/",
its key is the predicate, and its value is the object, as JSON.
"""

import asyncio
import json
import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import islice, takewhile
from typing import Any
from urllib.parse import quote, unquote

from langgraph.store import base

from ._async import PAGE_ITEMS
from ._sync import Client
from .errors import FactmeshError, InvalidInput, PermissionDenied, StaleVersion
from .models import Fact, Op

#: One atomic batch of puts, well inside the daemon's bounds on operations and bytes.
BATCH_PUTS = 2500
BATCH_BYTES = 4 << 20
CLUE_CHARACTERS = 200
#: A renewal is a write, so reads make one only after this share of the TTL has passed.
RENEW_AFTER = 0.01
#: Below a put's, so that a put made elsewhere at the same time wins over a renewed old value.
RENEWAL_CONFIDENCE = 0.5


class FactmeshStore(base.BaseStore):
    """A BaseStore in `namespace`, which the client's agent must have the right to read or write."""

    supports_ttl = True

    def __init__(self, client: Client, namespace: str = "langgraph", *, ttl: base.TTLConfig | None = None):
        if not isinstance(client, Client):
            raise TypeError("FactmeshStore takes a factmesh.Client, which serves its async methods too")
        self.ttl_config = ttl
        self._client, self._namespace = client, namespace

    def batch(self, ops: Iterable[base.Op]) -> list[base.Result]:
        """Answer the reads from the state before the batch, then make its puts."""
        results: list[base.Result] = []
        puts: dict[tuple[str, str], Op] = {}
        for op in ops:
            if isinstance(op, base.PutOp):
                put = _put(op)
                puts[put["subject"], put["predicate"]] = put
                results.append(None)
            else:
                results.append(self._answer(op))
        for batch in _batches(puts.values()):
            self._client.batch(self._namespace, batch)
        return results

    async def abatch(self, ops: Iterable[base.Op]) -> list[base.Result]:
        return await asyncio.to_thread(self.batch, list(ops))

    def _answer(self, op: base.Op) -> base.Result:
        match op:
            case base.GetOp():
                return self._get(op)
            case base.SearchOp():
                return self._search(op)
            case base.ListNamespacesOp():
                return self._list_namespaces(op)
        raise TypeError(f"{op!r} is not an operation of a store")

    def _get(self, op: base.GetOp) -> base.Item | None:
        if op.namespace:
            for fact in self._client.read(self._namespace, _subject(op.namespace), _escape(op.key)):
                if not fact.dispute:
                    return base.Item(**self._use(fact, op.refresh_ttl))
        return None

    def _search(self, op: base.SearchOp) -> list[base.SearchItem]:
        end = op.offset + op.limit
        clue = max(_clues(op.filter), key=len, default=None)
        facts = (
            fact for fact in self._scan(op.namespace_prefix, end, object_contains=clue) if not fact.dispute
        )
        if op.filter:
            wanted = op.filter
            facts = (fact for fact in facts if _has(_value(fact), wanted))
        return [base.SearchItem(**self._use(fact, op.refresh_ttl)) for fact in islice(facts, op.offset, end)]

    def _list_namespaces(self, op: base.ListNamespacesOp) -> list[tuple[str, ...]]:
        conditions = op.match_conditions or ()
        prefix = next((c.path for c in conditions if c.match_type == "prefix"), ())
        facts = self._scan(
            list(takewhile(lambda label: label != "*", prefix)), PAGE_ITEMS, one_per_subject=True
        )
        paths = (_labels(fact.subject) for fact in facts)
        found = {path[: op.max_depth] for path in paths if all(_fits(path, c) for c in conditions)}
        return sorted(found)[op.offset : op.offset + op.limit]

    def _scan(self, prefix: Sequence[str], expected: int, **where: Any) -> Iterator[Fact]:
        """Yield the rows under prefix, in pages that grow from the number expected."""
        size, cursor, subject = min(max(expected, 1), PAGE_ITEMS), None, _subject(prefix) or None
        while True:
            page = self._client.read_page(
                self._namespace, subject_prefix=subject, limit=size, cursor=cursor, **where
            )
            yield from page.facts
            if page.next is None:
                return
            size, cursor = min(size * 4, PAGE_ITEMS), page.next

    def _use(self, fact: Fact, renew: bool) -> dict[str, Any]:
        """Return the fields of a fact's item, and renew its TTL if asked to."""
        put_at = fact.observed_at or fact.time
        minutes = (fact.metadata or {}).get("ttl_minutes")
        if renew and minutes and datetime.now(UTC) - fact.time >= timedelta(minutes=minutes) * RENEW_AFTER:
            with suppress(StaleVersion, PermissionDenied):  # It was just replaced, or the agent only reads.
                self._client.write(
                    self._namespace,
                    fact.subject,
                    fact.predicate,
                    fact.object,
                    if_version=fact.version,
                    confidence=RENEWAL_CONFIDENCE,
                    observed_at=put_at,
                    expires_at=_expiry(minutes),
                    metadata=fact.metadata,
                )
        place = {"namespace": _labels(fact.subject), "key": _unescape(fact.predicate)}
        return place | {"value": _value(fact), "created_at": put_at, "updated_at": put_at}


def _escape(text: str) -> str:
    """Keep text whole: the daemon trims and normalises names, and refuses an empty one."""
    return quote(text, safe="@:", errors="surrogatepass") or "%"


def _unescape(name: str) -> str:
    return "" if name == "%" else unquote(name, errors="surrogatepass")


def _subject(labels: Sequence[str]) -> str:
    return "".join(_escape(label) + "/" for label in labels)


def _labels(subject: str) -> tuple[str, ...]:
    return tuple(map(_unescape, subject.removesuffix("/").split("/")))


def _value(fact: Fact) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(value := json.loads(fact.object), dict):
            return value
    raise FactmeshError(
        f"{fact.subject!r} {fact.predicate!r} in {fact.namespace} is not a JSON object: "
        "give the store a namespace of its own"
    )


def _expiry(minutes: float) -> datetime:
    return datetime.now(UTC) + timedelta(minutes=minutes)


def _put(op: base.PutOp) -> Op:
    put = Op(op="delete", subject=_subject(op.namespace), predicate=_escape(op.key))
    if op.value is not None:
        try:
            put["op"], put["object"] = (
                "write",
                json.dumps(dict(op.value), ensure_ascii=False, allow_nan=False),
            )
        except (TypeError, ValueError) as error:
            raise InvalidInput(f"the value of {op.key!r} is not JSON: {error}") from error
        if op.ttl is not None:
            put["expires_at"], put["metadata"] = _expiry(op.ttl), {"ttl_minutes": op.ttl}
    return put


def _batches(puts: Iterable[Op]) -> Iterator[list[Op]]:
    batch: list[Op] = []
    count = size = 0
    for put in puts:
        if put["op"] == "write":  # Otherwise another agent's older value would show once this one expired.
            batch.append(Op(op="delete", subject=put["subject"], predicate=put["predicate"]))
        batch.append(put)
        count += 1
        size += 2 * len(put["subject"] + put["predicate"]) + len(
            put.get("object", "").encode(errors="replace")
        )
        if count == BATCH_PUTS or size >= BATCH_BYTES:
            yield batch
            batch, count, size = [], 0, 0
    if batch:
        yield batch


def _fits(path: tuple[str, ...], condition: base.MatchCondition) -> bool:
    spare = len(path) - len(condition.path)
    part = path if condition.match_type == "prefix" else path[spare:]
    return spare >= 0 and all(want in ("*", label) for want, label in zip(condition.path, part, strict=False))


def _clues(want: Any) -> Iterator[str]:
    """Yield texts that the JSON of every match holds, so that the daemon need not send the rest."""
    if isinstance(want, str):
        yield json.dumps(want, ensure_ascii=False)[:CLUE_CHARACTERS]
    elif (
        isinstance(want, int) and 1 < want < 10**15
    ):  # 0 and 1 equal booleans, and large floats have exponents.
        yield str(int(want))
    elif isinstance(want, dict):
        for name, inner in want.items():
            if name == "$eq" or not name.startswith("$"):
                yield from _clues(inner)


def _has(value: Mapping[str, Any], fields: Mapping[str, Any]) -> bool:
    return all(_matches(value.get(name), want) for name, want in fields.items())


def _matches(value: Any, want: Any) -> bool:
    if isinstance(want, dict) and any(name.startswith("$") for name in want):
        return all(_compare(value, name, operand) for name, operand in want.items())
    if isinstance(want, dict):
        return isinstance(value, dict) and _has(value, want)
    if isinstance(want, list | tuple):
        return (
            isinstance(value, list)
            and len(value) == len(want)
            and all(map(_matches, value, want, strict=True))
        )
    return bool(value == want)


_ORDERS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}


def _compare(value: Any, name: str, operand: Any) -> bool:
    if name in ("$eq", "$ne"):
        return bool(value == operand) == (name == "$eq")
    if name not in _ORDERS:
        raise InvalidInput(f"{name} is not an operator: use $eq, $ne, {', '.join(_ORDERS)}")
    bound = float(operand)
    try:
        return bool(_ORDERS[name](float(value), bound))
    except TypeError, ValueError:  # The field is missing, or is no number.
        return False
