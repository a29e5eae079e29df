import asyncio
import inspect
import json
import math
import pickle
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta
from http.client import HTTPConnection

import msgspec
import pytest
from conftest import ROOT

import factmesh
from factmesh import AsyncClient, Client


def objects(facts):
    return [fact.object for fact in facts]


def test_the_readme_example_runs_twice(start, monkeypatch):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    monkeypatch.setenv("PEERD_DIR", str(start().dir))
    for _ in range(2):
        out = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
        assert out.splitlines()[:2] == ["$150,000", "$120,000"]
        assert "permission denied" in out


def test_both_clients_have_the_same_calls():
    def calls(client):
        return {
            name: list(inspect.signature(call).parameters.values())
            for name, call in vars(client).items()
            if name == "__init__" or not name.startswith("_")
        }

    assert calls(Client) == calls(AsyncClient)


def test_models_are_those_of_the_openapi_document(admin):
    schemas = admin.get("/openapi.json")["components"]["schemas"]
    renamed = {"Fact": "Row", "Memory": "Recalled", "Explanation": "Why", "Provenance": "Claim"}
    models = [m for m in vars(factmesh).values() if isinstance(m, type) and issubclass(m, msgspec.Struct)]
    assert len(models) > 10
    for model in models:
        schema = schemas[renamed.get(model.__name__, model.__name__)]
        for field in msgspec.structs.fields(model):
            assert field.name in schema["required" if field.required else "properties"], model


def test_conflicts_are_checked_explained_and_resolved(admin, ns):
    research, writer = (admin.register(f"{name} {ns[5:]}", write=[ns]) for name in ("research", "writer"))
    slot = (ns, "Project_Alpha", "has_budget")
    first = research.write(*slot, "100", confidence=0.8)
    preview = writer.check(*slot, "150", confidence=0.9)
    assert (preview.id, preview.won, preview.conflict) == (None, True, True)
    assert admin.conflicts(ns) == []

    assert not writer.write(*slot, "150", confidence=0).won
    (conflict,) = admin.conflicts(ns)
    assert objects(conflict.claims) == ["100", "150"]
    assert objects(admin.read(*slot)[0].rivals) == ["150"]
    assert "confidence" in admin.why(*slot).rationale

    with pytest.raises(factmesh.StaleVersion) as stale:
        writer.write(*slot, "175", if_version=first.version)
    copy = pickle.loads(pickle.dumps(stale.value))
    assert (copy.version, copy.current.object, copy.code) == (conflict.version, "100", "stale_version")
    assert admin.resolve(*slot, strategy="lww").current.object == "150"
    assert admin.resolve(*slot, "120").current.object == "120"
    assert admin.conflicts(ns) == []


def test_operations_and_history(admin, ns):
    added = admin.add(ns, "ada", "works_on", "api")
    admin.add(ns, "ada", "works_on", "docs")
    admin.remove(ns, "ada", "works_on", "api")
    assert objects(admin.read(ns)) == ["docs"]
    admin.undo()
    assert objects(admin.read(ns)) == ["api", "docs"]
    admin.redo()
    admin.retract(ns, "ada", "works_on")
    admin.delete(ns, "ada", "works_on")
    assert admin.read(ns) == []

    events = admin.events(ns)
    assert [event.op for event in events[:3]] == ["add", "add", "remove"]
    assert admin.events(ns, reverse=True, limit=1) == events[-1:]
    assert admin.events(ns, since=events[1].time) == events[1:]
    assert objects(admin.replay(ns, added.id)) == ["api"]
    assert objects(admin.replay(ns, events[1].time)) == ["api", "docs"]


def test_search_and_memory(admin, ns):
    admin.write(ns, "Project_Alpha", "has_budget", "100")
    admin.write(ns, "Project_Beta", "has_owner", "ada")
    assert objects(admin.search("alpha budgets", ns, limit=1)) == ["100"]

    admin.remember("The office closes on Fridays", namespace=ns)
    tea = admin.remember("Ada prefers green tea", namespace=ns, metadata={"page": 1})
    (memory,) = admin.recall("which tea does Ada prefer", ns, top_k=1)
    assert (memory.id, memory.content, memory.metadata) == (tea, "Ada prefers green tea", {"page": 1})
    assert admin.consolidate(namespace=ns)["merged"] == []
    admin.forget(tea)
    assert tea not in [memory.id for memory in admin.recall("tea", ns)]


def test_text_and_provenance_come_back_as_they_went(admin, ns):
    text = 'a&b=c #?%2F+ "é" 日本\n😀\0.'
    given = {
        "source": text,
        "observed_at": datetime(2030, 1, 2, tzinfo=UTC),
        "metadata": {"n": [2**70, None]},
    }
    assert not admin.write(ns, text, text, text, idempotency_key="k", **given).repeated
    assert admin.write(ns, text, text, text, idempotency_key="k", **given).repeated
    (fact,) = admin.read(ns, text, text)
    assert fact.object == text
    assert {name: getattr(fact, name) for name in given} == given


def test_no_claim_spoils_a_page_or_a_watch(admin, daemon, ns):
    body = f"""{{"namespace": "{ns}", "subject": "s", "predicate": "p", "object": "o",
        "expires_at": "9999-12-31T23:59:59.9999999Z", "metadata": {{"a": 1e999, "b": {"9" * 5000}}}}}"""
    api = json.loads((daemon.dir / "api.json").read_text())
    with closing(HTTPConnection(api["url"].removeprefix("http://"))) as other:
        other.request("POST", "/api/facts", body, {"Authorization": f"Bearer {api['token']}"})
        assert json.load(other.getresponse(), parse_int=float)["won"]
    with admin.watch(ns, cursor="start") as changes:
        for claim in admin.read(ns)[0], next(changes):
            assert (claim.expires_at.year, claim.metadata) == (9999, {"a": math.inf, "b": math.inf})


def test_long_lists_and_large_values(admin, ns):
    numbers = [f"{i:04}" for i in range(2100)]
    assert len(admin.batch(ns, ({"subject": n, "predicate": "p", "object": n} for n in numbers))) == 2100
    assert objects(admin.read(ns)) == numbers
    assert objects(admin.read(ns, limit=1001)) == numbers[:1001]
    assert objects(admin.read(ns, subject_prefix="001")) == numbers[10:20]
    large = "é" * (1 << 19)
    admin.write(ns, "large", "p", large)
    assert objects(admin.read(ns, "large")) == [large]


@pytest.mark.parametrize(
    ("error", "words", "call"),
    [
        (factmesh.InvalidInput, "subject", lambda c, ns: c.write(ns, "", "p", "o")),
        (factmesh.InvalidInput, "subject is empty", lambda c, ns: c.read(ns, "")),
        (factmesh.InvalidInput, "limit", lambda c, ns: c.read(ns, limit=-1)),
        (factmesh.InvalidInput, "object must be a string", lambda c, ns: c.write(ns, "s", "p", 1)),
        (factmesh.InvalidInput, "object", lambda c, ns: c.write(ns, "s", "p", "\ud800")),
        (factmesh.InvalidInput, "float", lambda c, ns: c.write(ns, "s", "p", "o", confidence=float("nan"))),
        (factmesh.InvalidInput, "confidense", lambda c, ns: c.write(ns, "s", "p", "o", confidense=0.5)),
        (factmesh.InvalidInput, "RFC 3339", lambda c, ns: c.replay(ns, datetime.fromisoformat("2030-01-01"))),
        (factmesh.InvalidInput, "permissions.read", lambda c, ns: c.register("x", read="*")),
        (factmesh.TooLarge, "object", lambda c, ns: c.write(ns, "s", "p", "x" * (2 << 20))),
        (factmesh.TooLarge, "body", lambda c, ns: c.write(ns, "s", "p", "x" * (33 << 20))),
        (
            factmesh.PermissionDenied,
            "write",
            lambda c, ns: c.register("reader", read=["*"]).write(ns, *"spo"),
        ),
        (factmesh.NotFound, "no such route", lambda c, ns: c.get("/api/nothing")),
    ],
)
def test_refusals_name_their_cause_and_write_nothing(admin, ns, error, words, call):
    with pytest.raises(error, match=words):
        call(admin, ns)
    assert admin.read(ns) == []


def test_a_write_that_is_not_replicated_stands(admin, ns):
    with pytest.raises(factmesh.NotReplicated) as late:
        admin.write(ns, "s", "p", "o", replicas=9, timeout=timedelta(milliseconds=1))
    assert admin.read(ns)[0].id == late.value.problem.id


def test_registering_again_leaves_no_token_behind(admin):
    assert admin.register("again", read=["*"]).status().agent == "again"
    tokens = admin.get("/api/tokens")
    admin.register("again", read=["*"])
    assert admin.get("/api/tokens") == tokens


def test_threads_share_a_client(admin, ns):
    with ThreadPoolExecutor(8) as pool:
        echoed = pool.map(lambda i: admin.write(ns, str(i), "p", str(i)).current.object, range(200))
        assert list(echoed) == [str(i) for i in range(200)]


def test_more_tasks_than_the_daemon_has_connections(daemon, ns):
    async def main():
        async with AsyncClient(daemon.dir) as admin:
            agent = await admin.register("tasks", write=[ns])
            results = await asyncio.gather(*(agent.write(ns, str(i), "p", str(i)) for i in range(1100)))
            assert [result.current.object for result in results] == [str(i) for i in range(1100)]
            assert {fact.agent for fact in await admin.read(ns)} == {"tasks"}

    asyncio.run(main())


def test_a_cancelled_call_leaves_its_reply_to_no_other(daemon, ns):
    async def main():
        async with AsyncClient(daemon.dir) as client, client.watch(ns) as changes:
            waiting = asyncio.create_task(client.write(ns, "s", "p", "1", replicas=9))
            await anext(changes)
            waiting.cancel()
            await asyncio.wait([waiting])
            assert (await client.write(ns, "s", "p", "2")).current.object == "2"

    asyncio.run(main())
