"""What calls take and return. Names are those of the HTTP API; fields not known here are skipped."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, Literal, Required, TypedDict

from msgspec import Struct


class Permissions(TypedDict, total=False):
    """Patterns of namespaces for each right, such as `write=["facts/*"]`."""

    read: Sequence[str]
    propose: Sequence[str]
    append: Sequence[str]
    write: Sequence[str]
    approve: Sequence[str]
    roles: Sequence[str]
    admin: bool


class OpOptions(TypedDict, total=False):
    """What one operation may carry."""

    confidence: float | None
    if_version: str | None
    idempotency_key: str | None
    kind: str | None
    source: str | None
    revision: str | None
    observed_at: datetime | None
    task: str | None
    reason: str | None
    expires_at: datetime | None
    derived_from: Sequence[str] | None
    metadata: Mapping[str, Any] | None


class Op(OpOptions, total=False):
    """One operation of a batch. It is a write unless `op` says otherwise."""

    op: Literal["write", "add", "remove", "retract", "delete"]
    subject: Required[str]
    predicate: Required[str]
    object: str


class Durability(TypedDict, total=False):
    """Wait until `replicas` other peers hold the write on disk, for at most `timeout`."""

    replicas: int
    timeout: timedelta


class WriteOptions(OpOptions, Durability, total=False):
    """What a single write may carry."""


class NoteOptions(TypedDict, total=False):
    """What a memory may carry. `importance` picks the tier, unless `tier` or `namespace` does."""

    importance: float | None
    tier: Literal["working", "short_term", "long_term", "collective"] | None
    memory_type: str | None
    namespace: str | None
    conversation: str | None
    occurred_at: datetime | None
    associations: Sequence[str] | None
    metadata: Mapping[str, Any] | None
    idempotency_key: str | None


class Model(Struct, frozen=True, kw_only=True, repr_omit_defaults=True):
    """A reply. `msgspec.to_builtins` turns one into plain data."""


class Provenance(Model, frozen=True, kw_only=True):
    kind: str | None = None
    source: str | None = None
    revision: str | None = None
    observed_at: datetime | None = None
    task: str | None = None
    reason: str | None = None
    expires_at: datetime | None = None
    derived_from: tuple[str, ...] = ()
    metadata: dict[str, Any] | None = None


class Claim(Provenance, frozen=True, kw_only=True):
    """A fact as one agent asserted it. `agent` is a name, and `author` its key."""

    id: str
    namespace: str
    subject: str
    predicate: str
    object: str
    confidence: float
    many: bool
    agent: str
    author: str
    time: datetime


class Rival(Claim, frozen=True, kw_only=True):
    """A live claim that lost, and why."""

    rationale: str


class Fact(Claim, frozen=True, kw_only=True):
    """A current value. If `dispute` is set no claim stands, and `object` is empty."""

    version: str
    dispute: str | None = None
    rivals: tuple[Rival, ...] = ()
    agreeing: tuple[Claim, ...] = ()


class FactPage(Model, frozen=True, kw_only=True):
    facts: list[Fact]
    next: str | None = None
    incomplete: bool = False


class Hit(Fact, frozen=True, kw_only=True):
    """A fact that a search found. Its score means something only beside those of the same search."""

    score: float


class Memory(Model, frozen=True, kw_only=True):
    """A memory that was recalled, with its score for the query."""

    id: str
    content: str
    score: float
    memory_type: str
    tier: str
    namespace: str | None = None
    agent: str
    importance: float
    conversation: str | None = None
    occurred_at: datetime
    stored_at: datetime
    associations: tuple[str, ...] = ()
    metadata: dict[str, Any]


class Resolution(Model, frozen=True, kw_only=True):
    action: str
    rationale: str


class Result(Model, frozen=True, kw_only=True):
    """What became of an operation. `id` is None after `check`."""

    id: str | None = None
    version: str
    won: bool
    current: Claim | None
    conflict: bool
    conflict_type: str | None = None
    resolution: Resolution
    provisional: bool = False
    repeated: bool = False


class Conflict(Model, frozen=True, kw_only=True):
    namespace: str
    subject: str
    predicate: str
    type: str
    version: str
    strategy: str
    current: Claim | None
    disputed: bool = False
    claims: tuple[Claim, ...]
    resolution: Resolution


class Trace(Claim, frozen=True, kw_only=True):
    """A claim, and what became of it."""

    state: str
    score: float
    rationale: str | None = None
    received: datetime


class Explanation(Model, frozen=True, kw_only=True):
    """Why a slot reads as it does."""

    current: Claim | None
    version: str | None = None
    strategy: str
    rationale: str
    claims: tuple[Trace, ...]
    omitted: int = 0


class Event(Provenance, frozen=True, kw_only=True):
    """One entry of the audit trail. `void` says why it has no effect, if it has none."""

    id: str
    op: str
    time: datetime
    agent: str
    author: str
    namespace: str | None = None
    subject: str | None = None
    predicate: str | None = None
    object: str | None = None
    confidence: float | None = None
    action: str | None = None
    previous: Claim | None = None
    undoes: str | None = None
    detail: str | None = None
    void: str | None = None


class Change(Event, frozen=True, kw_only=True):
    """An event, with its slot as it is now and the cursor to resume after it."""

    current: Claim | None
    version: str | None = None
    conflict_type: str | None = None
    cursor: str


class Neighbour(Model, frozen=True, kw_only=True):
    id: str
    agent: str
    in_step: bool


class Status(Model, frozen=True, kw_only=True):
    """A peer. Converged peers have the same `digest`."""

    peer_id: str
    network: str
    agent: str
    addrs: tuple[str, ...]
    peers: tuple[Neighbour, ...]
    facts: int
    digest: str
    warnings: tuple[str, ...] = ()


class Problem(Model, frozen=True, kw_only=True):
    """An error, as in RFC 9457. `index` is the operation at fault in a batch."""

    detail: str
    status: int = 0
    code: str = ""
    field: str | None = None
    index: int | None = None
    version: str | None = None
    current: Claim | None = None
    id: str | None = None
