import asyncio
import random
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from typing import TypedDict

import pytest
from conftest import eventually
from langgraph.config import get_store
from langgraph.graph import START, StateGraph
from langgraph.store.base import GetOp, PutOp
from langgraph.store.memory import InMemoryStore

import factmesh
from factmesh import Client
from factmesh import langgraph as adapter
from factmesh.langgraph import FactmeshStore

# Names that the daemon would trim, normalise or refuse, and ones that are prefixes of others.
LABELS = ["a", "ab", "a/b", " a", "é", "e\u0301", "%", "*"]
KEYS = ["k", "", " ", "k ", "%", "%25", "a.b/c", "\0", "日本"]
ALL = 10_000


class Moves:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.labels = self.rng.sample(LABELS, 3)

    def path(self, least, *more):
        return tuple(self.rng.choices([*self.labels, *more], k=self.rng.randint(least, 3)))

    def place(self):
        return self.path(1)[: self.rng.randint(1, 3)], self.rng.choice(KEYS)

    def field(self):
        return self.rng.choice(
            [None, True, 1, 2, 2.0, "", 'é"\n', [], [1, {"x": 2}], {}, {"x": 2}, {"x": 2, "y": 3}]
        )

    def value(self):
        value = {name: self.field() for name in "uv" if self.rng.random() < 0.7}
        return value | {"n": self.rng.choice([0, 1, 2.5, "3", 2**70])}

    def filter(self):
        order = self.rng.choice(["$gt", "$gte", "$lt", "$lte"])
        same = self.rng.choice(["$eq", "$ne"])
        choices = [
            {"u": self.field()},
            {"v": {same: self.field()}},
            {"n": {order: 1}},
            {"u": {"x": {same: 2}}},
        ]
        return {
            k: v for choice in self.rng.sample(choices, self.rng.randint(0, 2)) for k, v in choice.items()
        }

    def op(self):
        return self.rng.choice(
            [GetOp(*self.place()), PutOp(*self.place(), self.value()), PutOp(*self.place(), None)]
        )


def content(item):
    return item and (item.namespace, item.key, item.value)


@pytest.mark.parametrize("seed", range(6))
def test_it_agrees_with_the_in_memory_store(admin, ns, seed):
    """Two agents take turns. It allows for the differences that docs/python.md lists."""
    stores = [FactmeshStore(admin, ns), FactmeshStore(admin.register(f"other {seed}", write=[ns]), ns)]
    model, moves = InMemoryStore(), Moves(seed)
    rng, found = moves.rng, 0
    for _ in range(250):
        store, limit, offset = rng.choice(stores), rng.randint(0, 6), rng.randint(0, 3)
        match rng.choice(["put", "batch", "batch", "search", "namespaces"]):
            case "put":
                item = (*moves.place(), rng.choice([moves.value(), None]))
                for each in store, model:
                    each.put(*item) if item[2] else each.delete(*item[:2])
                assert content(store.get(*item[:2])) == content(model.get(*item[:2]))
            case "batch":
                ops = [moves.op() for _ in range(rng.randint(0, 6))]
                assert list(map(content, store.batch(ops))) == list(map(content, model.batch(ops)))
            case "search":
                prefix, where = moves.path(0), moves.filter()
                got = list(map(content, store.search(prefix, filter=where, limit=ALL)))
                want = list(map(content, model.search(prefix, filter=where, limit=ALL)))
                assert sorted(got, key=lambda c: c[:2]) == sorted(want, key=lambda c: c[:2])
                page = store.search(prefix, filter=where, limit=limit, offset=offset)
                assert list(map(content, page)) == got[offset : offset + limit]
                found += len(got)
            case "namespaces":
                live = InMemoryStore()
                live.batch(PutOp(*content(item)) for item in model.search((), limit=ALL))
                query = {"prefix": moves.path(0, "*")[:2], "suffix": moves.path(0, "*")[:1]}
                query |= {"max_depth": rng.choice([None, 1, 2]), "limit": limit, "offset": offset}
                assert store.list_namespaces(**query) == live.list_namespaces(**query)
    assert found > 50, "the searches tested too little"


def test_values(admin, ns):
    store = FactmeshStore(admin, ns)
    store.put(("a",), "empty", {})
    store.put(("a",), "n", {"n": 2})
    assert store.get(("a",), "empty").value == {}
    assert [item.key for item in store.search((), filter={"n": {"$gt": 1}})] == ["n"]
    with pytest.raises(factmesh.InvalidInput, match="'bad' is not JSON"):
        store.batch([PutOp(("a",), "good", {}), PutOp(("a",), "bad", {"set": {1}})])
    assert store.get(("a",), "good") is None


def test_a_batch_larger_than_the_daemon_takes(admin, ns):
    store = FactmeshStore(admin, ns)
    store.batch(PutOp(("a",), f"{i:04}", {"i": i}) for i in range(5001))
    assert [item.key for item in store.search(("a",), filter={"i": {"$gte": 4999}})] == ["4999", "5000"]


def test_an_expired_item_uncovers_no_older_value(admin, ns):
    FactmeshStore(admin.register("earlier", write=[ns]), ns).put(("a",), "k", {"v": "old"})
    store = FactmeshStore(admin, ns, ttl={"default_ttl": 0.001, "refresh_on_read": False})
    store.put(("a",), "k", {"v": "new"})
    store.put(("b",), "k", {}, ttl=None)
    eventually(lambda: store.get(("a",), "k") is None)
    assert store.list_namespaces() == [("b",)]


def test_reads_renew_a_ttl(admin, ns, monkeypatch):
    def expiry():
        return admin.read(ns)[0].expires_at

    store = FactmeshStore(admin, ns)
    store.put(("a",), "k", {}, ttl=600)
    first, item = expiry(), store.get(("a",), "k")
    assert expiry() == first, "too little of it had passed"
    assert timedelta(minutes=590) < first - datetime.now(UTC) <= timedelta(minutes=600)

    monkeypatch.setattr(adapter, "RENEW_AFTER", 0)
    store.get(("a",), "k", refresh_ttl=False)
    assert FactmeshStore(admin.register("only reads", read=[ns]), ns).get(("a",), "k") == item
    assert expiry() == first
    store.search(("a",))
    second = expiry()
    assert store.get(("a",), "k") == item
    assert first < second < expiry()


class State(TypedDict, total=False):
    topic: str
    draft: str


def research(state):
    get_store().put(("findings", state["topic"]), "budget", {"amount": 100_000})


async def write(state):
    while not (found := await get_store().asearch(("findings",), filter={"amount": {"$gt": 0}})):
        await asyncio.sleep(0.01)
    draft = f"{found[0].namespace[1]} has {found[0].value['amount']}"
    await get_store().aput(("drafts",), "report", {"text": draft})
    return {"draft": draft}


def test_two_nodes_of_a_graph_share_state_through_two_peers(admin, start, ns):
    def on_peer(client, node):
        graph = StateGraph(State).add_node(node).add_edge(START, node.__name__)
        compiled = graph.compile(store=FactmeshStore(client, ns))
        return lambda state: outside.submit(asyncio.run, compiled.ainvoke(state)).result()

    # On a thread of its own, a node does not inherit its parent's store.
    with Client(start("--join", admin.invite("far", write=[ns])).dir) as far, ThreadPoolExecutor() as outside:
        graph = StateGraph(State).add_sequence(
            [("near", on_peer(admin, research)), ("far", on_peer(far, write))]
        )
        assert (
            graph.add_edge(START, "near").compile().invoke({"topic": "Alpha"})["draft"] == "Alpha has 100000"
        )
        report = eventually(lambda: FactmeshStore(admin, ns).get(("drafts",), "report"))
    assert report.value == {"text": "Alpha has 100000"}
    assert {fact.subject: fact.agent for fact in admin.read(ns)} == {
        "drafts/": "far",
        "findings/Alpha/": "admin",
    }
