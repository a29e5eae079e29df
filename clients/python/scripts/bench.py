"""Time the client against a daemon of its own: python bench.py PATH_TO_PEERD

Each line has the time that one call takes, and how much of that is this process's CPU.
"""

import asyncio
import sys
import time
from functools import partial

from langgraph.store.base import PutOp
from scratch import scratch_daemon

from factmesh import AsyncClient, Client
from factmesh.langgraph import FactmeshStore


def measure(name, times, call):
    wall, cpu = time.perf_counter(), time.process_time()
    for i in range(times):
        call(i)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(f"{name:44}{wall / times * 1e3:10.2f} ms{cpu / times * 1e3:10.2f} ms CPU", flush=True)


def facts(client):
    measure("write", 2000, lambda i: client.write("small", str(i), "p", "value"))
    measure("read one", 2000, lambda i: client.read("small", str(i), "p"))
    large = "x" * (1 << 20)
    measure("write 1 MiB", 20, lambda i: client.write("large", str(i), "p", large))
    measure("read 1 MiB", 20, lambda i: client.read("large", str(i)))
    ops = [{"subject": str(i), "predicate": "p", "object": "value"} for i in range(100_000)]
    measure("batch of 10,000", 10, lambda i: client.batch("many", ops[i::10]))
    measure("read 100,000", 1, lambda _: client.read("many"))
    with client.watch("many", cursor="start") as changes:
        measure("watch 100,000", 1, lambda _: [next(changes) for _ in ops])


async def concurrent_writes(directory):
    async with AsyncClient(directory) as client:
        await asyncio.gather(*(client.write("async", str(i), "p", "value") for i in range(2000)))


def store(client, size):
    store, timed = FactmeshStore(client, f"store{size}"), partial(measure, times=20)
    store.batch(PutOp(("users", str(i % 100)), str(i), {"n": i, "text": "value"}) for i in range(size))
    timed(f"store of {size:,}: put", call=lambda i: store.put(("new",), str(i), {"n": 0}))
    timed(f"store of {size:,}: get", call=lambda i: store.get(("users", str(i)), str(i)))
    timed(f"store of {size:,}: search a prefix", call=lambda i: store.search(("users", str(i))))
    timed(f"store of {size:,}: list 100 namespaces", call=lambda _: store.list_namespaces())
    measure(
        f"store of {size:,}: filter all, no match", 3, lambda _: store.search((), filter={"text": "other"})
    )
    measure(
        f"store of {size:,}: $lt on all, no match", 1, lambda _: store.search((), filter={"n": {"$lt": 0}})
    )


def main():
    with scratch_daemon(sys.argv[1]) as directory, Client(directory) as client:
        facts(client)
        measure("2,000 async writes at once", 1, lambda _: asyncio.run(concurrent_writes(directory)))
        for size in 1000, 100_000:
            store(client, size)


if __name__ == "__main__":
    main()
