import asyncio
import json
import os
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
import trustme

import factmesh
from factmesh import AsyncClient, Client


def endpoint(daemon):
    return json.loads((daemon.dir / "api.json").read_text())


@contextmanager
def stranger(reply):
    """Yield the URL of a program that answers one request, and a future of all that it was sent."""

    def serve():
        with listener.accept()[0] as conn:
            heard = conn.recv(1 << 16)
            conn.sendall(reply)
            conn.shutdown(socket.SHUT_WR)
            return heard + b"".join(iter(lambda: conn.recv(1 << 16), b""))

    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as pool:
        listener.settimeout(30)
        yield f"http://127.0.0.1:{listener.getsockname()[1]}", pool.submit(serve)


async def async_status(*args, **kwargs):
    async with AsyncClient(*args, **kwargs) as client:
        return await client.status()


def status(*args, **kwargs):
    with Client(*args, **kwargs) as client:
        return client.status()


either_client = pytest.mark.parametrize(
    "status", [status, lambda *a, **k: asyncio.run(async_status(*a, **k))]
)


@either_client
@pytest.mark.parametrize(
    "reply", [b"HTTP/1.1 204 OK\r\nFactmesh-Proof: 00\r\n\r\n", b"not HTTP\r\n\r\n", b""]
)
def test_a_stale_api_json_leaks_nothing(tmp_path, status, reply):
    with stranger(reply) as (url, heard):
        (tmp_path / "api.json").write_text(json.dumps({"url": url, "token": "private", "secret": "private"}))
        with pytest.raises(factmesh.Unavailable, match="no daemon answers"):
            status(tmp_path)
        assert heard.result().startswith(b"GET /proof?")
        assert b"private" not in heard.result()


@pytest.mark.parametrize("reply", [b"", b"HTTP/1.1 502 Bad Gateway\r\nContent-Length: 2\r\n\r\nno"])
def test_a_write_with_no_answer_may_have_been_made(reply):
    with (
        stranger(reply) as (url, _),
        Client(url=url, token="t") as client,
        pytest.raises(factmesh.OutcomeUnknown),
    ):
        client.write("facts", "s", "p", "o")


def test_finding_the_daemon(daemon, tmp_path, monkeypatch):
    monkeypatch.delenv("PEERD_DIR", raising=False)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    with pytest.raises(factmesh.Unavailable, match="factmesh: start `peerd run`"):
        status()
    monkeypatch.setenv("PEERD_DIR", str(daemon.dir))
    assert status().agent == "admin"
    url, token = endpoint(daemon)["url"], endpoint(daemon)["token"]
    assert status(url=url + "/", token=token + "\n").agent == "admin"
    with pytest.raises(factmesh.Unauthenticated):
        status(token="wrong")
    for wrong in (
        {"token": ""},
        {"token": "a\r\nb"},
        {"url": url},
        {"url": "host:1", "token": "t"},
        {"directory": url},
    ):
        with pytest.raises(factmesh.InvalidInput):
            Client(**wrong)


@pytest.fixture(scope="module")
def secured(start, tmp_path_factory):
    authority, pair = trustme.CA(), tmp_path_factory.mktemp("tls") / "pair.pem"
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pair)
    trusting = ssl.create_default_context()
    authority.configure_trust(trusting)
    return start("--api-cert", pair, "--api-key", pair), trusting


@either_client
def test_tls(secured, status, tmp_path):
    daemon, trusting = secured
    assert status(daemon.dir).agent == "admin"
    remote = {name: endpoint(daemon)[name] for name in ("url", "token")}
    assert status(**remote, tls=trusting).agent == "admin"
    with pytest.raises(factmesh.Unavailable, match="CERTIFICATE_VERIFY_FAILED"):
        status(**remote)
    (tmp_path / "api.json").write_text(json.dumps(endpoint(daemon) | {"fingerprint": "00"}))
    with pytest.raises(factmesh.Unavailable, match="another program"):
        status(tmp_path)


def test_a_forked_process_makes_its_own_connections(admin, ns):
    admin.status()
    child = os.fork()
    name = "parent" if child else "child"
    echoed = False
    try:
        echoed = all(
            admin.write(ns, name, "p", f"{name}{i}").current.object == f"{name}{i}" for i in range(50)
        )
    finally:
        if not child:
            os._exit(0 if echoed else 1)
    assert echoed
    assert os.waitpid(child, 0)[1] == 0


def test_a_client_and_its_watch_outlive_the_daemon(start):
    daemon = start()
    with Client(daemon.dir) as client, client.watch("facts") as changes, ThreadPoolExecutor() as pool:
        client.write("facts", "s", "p", "1")
        assert next(changes).object == "1"
        with client.watch(patience=0) as impatient:
            daemon.kill()
            (daemon.dir / "api.json").unlink()
            with pytest.raises(factmesh.Unavailable):
                next(impatient)
        second = pool.submit(next, changes)
        daemon.start()
        client.write("facts", "s", "p", "2")
        assert second.result().object == "2"


def test_watch_resumes_and_ends(admin, ns):
    large = "line\n\ndata: x" * 20_000
    with admin.watch(ns) as changes, ThreadPoolExecutor() as pool:
        for value in "1", large:
            admin.write(ns, "s", "p", value)
        first = next(changes)
        assert (first.object, changes.cursor) == ("1", first.cursor)
        assert next(changes).object == large
        rest = pool.submit(list, changes)
        changes.close()
        assert rest.result() == []
    with admin.watch(ns, cursor=first.cursor) as changes:
        assert next(changes).object == large
    with pytest.raises(factmesh.PermissionDenied):
        next(admin.register("blind").watch(ns))


def test_a_watch_that_timed_out_misses_nothing(daemon, ns):
    async def main():
        async with AsyncClient(daemon.dir) as client, client.watch(ns) as changes:
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(anext(changes), 0.01)
            await client.write(ns, "s", "p", "1")
            assert (await anext(changes)).object == "1"

    asyncio.run(main())
