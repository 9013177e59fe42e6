"""Plays ../cases.json, on Store and on AsyncStore."""
import asyncio
import gc
import inspect
import json
import os
import signal
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime, timedelta, timezone
from itertools import count
from pathlib import Path

import pytest
from pytest_actstore import CosmosSim

import actstore

FILE = json.loads((Path(__file__).parents[1] / "cases.json").read_text("utf-8"))
DELAY_S = 0.05
PATIENCE_S = 60
databases = count()


def expand(members):
    def value_of(key, value):
        if key in ("id", "cause", "activationId") and isinstance(value, int):
            return f"{value:032x}"
        if isinstance(value, dict) and "instant" in value:
            return (datetime.fromtimestamp(0, timezone(timedelta(hours=-7)))
                    + timedelta(milliseconds=value["instant"]))
        return value
    return {key: value_of(key, value) for key, value in members.items()}


def ids(records):
    return [int(record["activationId"], 16) for record in records]


def drawn(node):
    children = " ".join(map(drawn, node.get("children", [])))
    return f"{ids([node])[0]}({children})" if children else f"{ids([node])[0]}"


async def done(value):
    return await value if inspect.isawaitable(value) else value


async def items(iterable):
    return [each async for each in iterable] if hasattr(iterable, "__aiter__") else list(iterable)


class Player:
    """Has a method for each call, whose parameters are the members that the call takes."""

    def __init__(self, kind, connection, settings, simulator):
        self.kind, self.connection, self.settings = kind, connection, settings
        self.simulator = simulator
        self.lines = []
        self.store = self.open(connection, settings)

    def open(self, connection, settings, **options):
        return self.kind(connection, settings, log=lambda _, line: self.lines.append(line),
                         **options)

    async def play(self, step):
        members = expand(step)
        expected = members.pop("expect", {})
        meanwhile, cancel = members.pop("meanwhile", None), members.pop("cancel", False)
        call = getattr(self, members.pop("call"))
        if "query" in members:
            members["query"] = expand(members["query"])
        self.expected = expected
        later = meanwhile and self.later(meanwhile)
        work = call(**members)  # a member that it does not know fails here
        try:
            got = await (self.cancelled(work) if cancel else work) or {}
        except actstore.Unfinished:
            got = {"unfinished": True}
        except actstore.Error as error:
            got = {"error": error.status, "retriable": error.retriable, "message": str(error)}
        except TypeError as error:
            got = {"error": "type", "message": str(error)}
        if later:
            await later
        assert got.get("error") == expected.get("error"), (step, got)
        for key, value in expected.items():
            if key in ("message", "text", "logged"):
                assert value in got[key], step
            elif key == "json":
                assert {name: got[key][name] for name in value} == value, step
            else:
                assert got[key] == value, step

    def later(self, step):
        async def delayed():
            await asyncio.sleep(DELAY_S)
            await self.play(step)
        if self.kind is actstore.AsyncStore:
            return asyncio.create_task(delayed())
        return asyncio.get_running_loop().run_in_executor(None, asyncio.run, delayed())

    async def cancelled(self, work):
        """A task is cancelled by its timeout, and a blocking call by Ctrl-C."""
        before = signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            if self.kind is actstore.AsyncStore:
                return await asyncio.wait_for(work, DELAY_S)
            threading.Timer(DELAY_S, os.kill, [os.getpid(), signal.SIGINT]).start()
            return await work
        except (asyncio.TimeoutError, KeyboardInterrupt):
            return {"error": "cancelled"}
        finally:
            signal.signal(signal.SIGINT, before)

    async def init(self):
        return {"object": isinstance(await done(self.store.init()), dict)}

    async def put(self, record, flags=()):
        record = {**FILE["template"], **expand(record)}
        return {"stored": await done(self.store.put(record, **dict.fromkeys(flags, True)))}

    async def get(self, id, ns="orchard", part="record", wait_ms=0):
        return {"json": await done(self.store.get(ns, id, part=part, wait=wait_ms / 1000))}

    async def delete(self, id, ns="orchard"):
        await done(self.store.delete(ns, id))

    async def list(self, ns="orchard", query={}):
        page = await done(self.store.page(ns, **query))
        if page.unfinished:
            with pytest.raises(actstore.Unfinished):
                await done(self.store.list(ns, **query))
        else:
            assert await done(self.store.list(ns, **query)) == page.records
        return {"ids": ids(page.records), "whole": any("logs" in each for each in page.records[:1]),
                "cursor": bool(page.cursor), "unfinished": page.unfinished,
                "source": page.answer.source, "reason": page.answer.reason,
                "charged": page.answer.charge > 0}

    async def pages(self, ns="orchard", query={}):
        pages = [page.records for page in await items(self.store.pages(ns, **query))]
        return {"ids": ids(sum(pages, [])), "sizes": [len(page) for page in pages if page]}

    async def list_all(self, ns="orchard", query={}):
        return {"ids": ids(await items(self.store.list_all(ns, **query)))}

    async def count(self, ns="orchard", query={}):
        return {"count": await done(self.store.count(ns, **query)), "unfinished": False}

    async def stats(self, ns="orchard", query={}):
        rows = await done(self.store.stats(ns, **query))
        return {"rows": sorted([row["name"], row["count"], row["failures"]] for row in rows),
                "unfinished": False}

    async def tree(self, id, ns="orchard"):
        return {"tree": drawn(await done(self.store.tree(ns, id))), "unfinished": False}

    async def export(self, ns="orchard"):
        return {"ids": sorted(ids(await items(self.store.export(ns))))}

    async def follow(self, take, ns="orchard", query={}, resume=False):
        follower = self.store.follow(ns, token=self.token if resume else None, interval=0.02,
                                     **query)
        advance = anext if self.kind is actstore.AsyncStore else next
        records = [await done(advance(follower)) for _ in range(take)]
        assert await done(follower.poll()) == []
        self.token = follower.token
        return {"ids": ids(records)}

    async def metrics(self, format):
        if format == "json":
            return {"text": json.dumps(await done(self.store.metrics()))}
        return {"text": await done(self.store.prometheus())}

    async def burst(self, count):
        records = [{**FILE["template"], "activationId": f"{1000 + n:032x}", "start": 1 + n}
                   for n in range(count)]
        if self.kind is actstore.AsyncStore:
            return {"stored": sum(await asyncio.gather(*map(self.store.put, records)))}
        with ThreadPoolExecutor(count) as pool:
            return {"stored": sum(pool.map(self.store.put, records))}

    async def reopen(self, settings={}, token=...):
        def give():
            if token is None:
                raise LookupError("there is no token")
            return token, time.time() + 3600
        await self.close()
        keyless = self.connection.partition("AccountKey")[0]
        self.store = self.open(self.connection if token is ... else keyless,
                               {**self.settings, **settings}, token=None if token is ... else give)

    async def log(self):
        deadline = time.monotonic() + PATIENCE_S
        while self.expected["logged"] not in "".join(self.lines) and time.monotonic() < deadline:
            await asyncio.sleep(0.01)
        return {"logged": "\n".join(self.lines)}

    async def sim(self, path, body):
        self.simulator.control(path, **body)

    async def close(self):
        await done(self.store.close())

    async def drop(self):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            await done(self.open(self.connection, self.settings).count("orchard"))
            gc.collect()
        return {"warned": [each.category for each in caught] == [ResourceWarning]}

    async def wrong_type(self, what):
        await done({"null_connection": lambda: self.kind(None),
                    "null_namespace": lambda: self.store.list(None),
                    "number_id": lambda: self.store.get("orchard", 7),
                    "object_filter": lambda: self.store.list("orchard", name={}),
                    "number_record": lambda: self.store.put(7)}[what]())


@pytest.fixture(scope="module")
def simulator():
    with closing(CosmosSim("--ranges", "2")) as opened:
        yield opened


@pytest.mark.parametrize("kind", [actstore.Store, actstore.AsyncStore])
@pytest.mark.parametrize("case, backend", [
    pytest.param(case, backend, id=f"{case['name']}-{backend}") for case in FILE["cases"]
    for backend in ("sqlite", "cosmos") if case.get("only", backend) == backend])
def test_case(case, backend, kind, simulator, tmp_path):
    assert set(case) <= {"name", "only", "settings", "empty", "steps"}
    settings = {**FILE["settings"], **case.get("settings", {}), "database": f"d{next(databases)}"}
    connection = simulator.connection if backend == "cosmos" else tmp_path / "store.db"

    async def play():
        player = Player(kind, connection, settings, simulator)
        try:
            await player.init()
            for record in [] if case.get("empty") else FILE["records"]:
                await player.put(record)
            for step in case["steps"]:
                await player.play(step)
        finally:
            await player.close()
            simulator.inject(outage="none")
    asyncio.run(play())
