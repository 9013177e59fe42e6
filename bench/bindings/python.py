"""What the Python package adds to the C library's time for a list of 200, without JSON parsing.

Usage: LD_LIBRARY_PATH=build PYTHONPATH=bindings/python python3 bench/bindings/python.py

The C side is a loop of actstore_list, compiled here and run in this process on a handle of its own.
The sides take turns, so that a busy machine slows both alike. All threads share one core: otherwise
the result depends on whether the kernel puts a side's I/O thread on its caller's core.
"""
import asyncio
import ctypes
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import actstore

ROOT = Path(__file__).resolve().parents[2]
ROUNDS, LISTS = 100, 10
C_SIDE = """#include <actstore/actstore.h>
#include <stdlib.h>
static actstore_store *store;
void open_store(const char *path) {
    actstore_config *config;
    if (actstore_config_new(&config, 0) || actstore_config_set(config, "connection", path, 0) ||
        actstore_open(config, &store, 0)) abort();
}
void list(const char *docs, int times) {
    while (times--) {
        actstore_query *query;
        actstore_result *result;
        if (actstore_query_new("guest", &query, 0) || actstore_query_set(query, "limit", "200", 0)
            || actstore_query_set(query, "docs", docs, 0) || actstore_list(store, query, &result, 0)
            || actstore_result_count(result) != 200) abort();
        actstore_result_free(result);
        actstore_query_free(query);
    }
}"""


def record(number):
    start = int(time.time() * 1000) + number
    return {"namespace": "guest", "name": "hello", "subject": "guest", "version": "0.0.1",
            "activationId": f"{number:032x}", "start": start, "end": start + 40, "duration": 40,
            "annotations": [{"key": "path", "value": "guest/hello"}], "logs": ["x" * 700],
            "response": {"statusCode": 0, "result": {"greeting": "Hello"}}}


async def compare(c_side, store, async_store, docs):
    laps = []
    for _ in range(ROUNDS):
        began = time.perf_counter()
        c_side.list(b"true" if docs else b"false", LISTS)
        after_c = time.perf_counter()
        for _ in range(LISTS):
            page = store.page("guest", limit=200, docs=docs)
        after_blocking = time.perf_counter()
        for _ in range(LISTS):
            async_page = await async_store.page("guest", limit=200, docs=docs)
        laps.append((after_c - began, after_blocking - after_c,
                     time.perf_counter() - after_blocking))
    assert len(page.records) == len(async_page.records) == 200
    c, blocking, awaited = (statistics.median(side) / LISTS * 1e6 for side in zip(*laps))
    print(f"{'whole records' if docs else 'summaries':14} C {c:5.0f} us"
          f"   Store {blocking:5.0f} us ({blocking / c - 1:+.0%})"
          f"   AsyncStore {awaited:5.0f} us ({awaited / c - 1:+.0%})")


async def main(folder):
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", "-xc", "-", f"-I{ROOT}/include",
                    f"-L{ROOT}/build", "-lactstore", "-o", f"{folder}/c_side.so"],
                   input=C_SIDE, text=True, check=True)
    c_side, path = ctypes.CDLL(f"{folder}/c_side.so"), f"{folder}/store.db"
    with actstore.Store(path) as store:
        async with actstore.AsyncStore(path) as async_store:
            await asyncio.gather(*(async_store.put(record(number)) for number in range(1000)))
            c_side.open_store(path.encode())
            for docs in False, True:
                await compare(c_side, store, async_store, docs)


if __name__ == "__main__":
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(scratch))
