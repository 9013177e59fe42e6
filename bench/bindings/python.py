"""The Python side of run.sh. Takes the path of bench_list, and that of a new SQLite file."""
import asyncio
import subprocess
import sys
import time
from statistics import median

import actstore

TURNS, LISTS = 200, 50


async def median_us(list_page):
    times = []
    for _ in range(LISTS):
        began = time.perf_counter()
        page = list_page()
        if not isinstance(page, actstore.Page):
            page = await page
        times.append(time.perf_counter() - began)
    assert len(page.records) == 200
    return median(times) * 1e6


async def compare(c_side, store, label):
    for docs in False, True:
        in_c, in_python = [], []
        for _ in range(TURNS):
            print(str(docs).lower(), file=c_side.stdin, flush=True)
            in_c.append(float(c_side.stdout.readline()))
            in_python.append(await median_us(lambda: store.page("guest", limit=200, docs=docs)))
        added = median(python / c for python, c in zip(in_python, in_c)) - 1
        print(f"{label:20}{'records' if docs else 'summaries':10} C {median(in_c):.0f} us"
              f"  {added:+.0%}")


async def main(program, path):
    with subprocess.Popen([program, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          text=True) as c_side:
        assert c_side.stdout and c_side.stdout.readline() == "ready\n"
        with actstore.Store(path) as store:
            await compare(c_side, store, "Python")
        async with actstore.AsyncStore(path) as async_store:
            await compare(c_side, async_store, "Python, asyncio")


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
