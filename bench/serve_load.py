#!/usr/bin/env python3
"""`actstore serve` under slow clients, a greedy tenant and outages.

Runs real processes, on the Cosmos DB simulator and on SQLite, and prints what
it measures. The clients share one Python thread, which adds to every latency.
The simulator has one thread too, and takes milliseconds for each large document
that it looks at, so there the slow clients also delay its answers to others.
"""
import argparse
import asyncio
import re
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests/integration/cli"))
from harness import Program, Simulator, id_of, record  # noqa: E402
from pollers import (  # noqa: E402
    NAMESPACES,
    POLL_EVERY_S,
    key_of,
    peak_memory_mb,
    raise_open_file_limit,
)
from serving import LIST, Server, basic  # noqa: E402

GREEDY = NAMESPACES - 1  # pollers use the namespaces from 0 on
POLLED = 50
DAY_S = 86400  # further back than the view reaches, so that a first poll fans out
POLL = "?docs=true&limit=0&skip=0&since="


@dataclass
class Tally:
    latencies_s: list[float] = field(default_factory=list)
    statuses: Counter[int] = field(default_factory=Counter)

    def __str__(self) -> str:
        ordered = sorted(self.latencies_s) or [float("nan")]
        median, p99, most = (1000 * ordered[(len(ordered) - 1) * share // 100]
                             for share in (50, 99, 100))
        return (f"statuses {dict(self.statuses)}, median {median:.0f} ms, "
                f"p99 {p99:.0f} ms, longest {most:.0f} ms")


@dataclass
class Rig:
    program: Program
    sim: Simulator | None

    def serve(self) -> Server:
        return Server(self.program, "--keys", "keys")

    def delay(self, latency_ms: int) -> None:
        if self.sim:
            self.sim.control("account", latency_ms=latency_ms)


@contextmanager
def rig_on(store: str, ranges: int = 50) -> Iterator[Rig]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (folder / "keys").write_text(
            "".join(f"{key_of(n)} ns{n}\n" for n in range(NAMESPACES)))
        sim = (stack.enter_context(closing(Simulator(ranges)))
               if store == "cosmos" else None)
        program = stack.enter_context(closing(
            Program(folder, sim.connection if sim else "store.db")))
        program("init", "-X", "writers=actstore", "-X", "view.fill=all")
        program.put(record(n, 2 * DAY_S, namespace=f"ns{n}")
                    for n in range(POLLED))
        yield Rig(program, sim)


def request_for(suffix: str, key: str) -> bytes:
    return (f"GET {LIST}{suffix} HTTP/1.1\r\n"
            f"Authorization: {basic(key)}\r\n\r\n").encode()


async def ask(server: Server, suffix: str, key: str, tally: Tally) -> None:
    """One request, on a new connection."""
    began = time.monotonic()
    reader, writer = await asyncio.open_connection("127.0.0.1", server.port)
    with closing(writer):
        writer.write(request_for(suffix, key))
        head = await reader.readuntil(b"\r\n\r\n")
        await reader.readexactly(
            int(re.findall(rb"Content-Length: (\d+)", head)[0]))
    tally.statuses[int(head.split()[1])] += 1
    tally.latencies_s.append(time.monotonic() - began)


async def repeat(server: Server, clients: int, seconds: float,
                 request: Callable[[int, int], tuple[str, str]],
                 pause_s: float = 0, together: bool = False) -> Tally:
    """`request` gives the suffix and key for a client and a round."""
    tally = Tally()
    end = time.monotonic() + seconds

    async def client(number: int) -> None:
        await asyncio.sleep(0 if together else pause_s * number / clients)
        rounds = 0
        while time.monotonic() < end:
            await ask(server, *request(number, rounds), tally)
            rounds += 1
            await asyncio.sleep(pause_s)

    await asyncio.gather(*map(client, range(clients)))
    return tally


def answers(server: Server) -> Counter[str]:
    found = re.findall(r'answers_total\{.*reason="(\w+)"\} (\d+)', server.metrics())
    return Counter({reason: int(count) for reason, count in found})


async def pollers(server: Server, seconds: float, clients: int = 200,
                  namespaces: int = POLLED, together: bool = False,
                  age_s: int = 0) -> str:
    before = answers(server)
    suffix = POLL + str(int(time.time() - age_s) * 1000 + 1000)
    tally = await repeat(server, clients, seconds,
                         lambda n, _: (suffix, key_of(n % namespaces)),
                         POLL_EVERY_S, together)
    return f"{tally}; all answers {dict(answers(server) - before)}"


async def slow_clients(store: str, seconds: int) -> None:
    async def never_read(server: Server, suffix: str, key: str) -> None:
        _, writer = await asyncio.open_connection("127.0.0.1", server.port)
        with closing(writer):
            writer.write(request_for(suffix, key))
            await asyncio.sleep(seconds)

    tenants = range(GREEDY - 3, GREEDY + 1)
    for count, size in (200, 10**6), (12, 16 * 10**6):
        with rig_on(store) as rig:
            for tenant in tenants:
                rig.program.put(
                    record(n, namespace=f"ns{tenant}", logs=["x" * size])
                    for n in range(count))
            rig.delay(20)
            for name, clients, suffix in [
                    ("lists", 400, lambda n: f"?docs=true&limit=0&since={n}"),
                    ("summaries", 8, lambda n: f"?limit=0&since={n}"),
                    ("gets", 400, lambda n: f"/{id_of(n % count)}")]:
                with rig.serve() as server:
                    others, *_ = await asyncio.gather(
                        pollers(server, seconds),
                        *(never_read(server, suffix(n), key_of(tenants[n % 4]))
                          for n in range(clients)))
                    print(f"  {clients} clients, {name} of {count} x {size // 10**6} MB: "
                          f"peak {peak_memory_mb(server.process.pid):.0f} MB\n"
                          f"    pollers: {others}")


async def greedy_tenant(store: str, seconds: int) -> None:
    def dearest(client: int, rounds: int) -> tuple[str, str]:
        varied = (client + 50 * rounds) % 900
        return (f"?skip={24000 + varied}" if client % 2 else
                f"?count=true&since={1 + varied}"), key_of(GREEDY)

    with rig_on(store) as rig:
        rig.program.put(record(n, namespace=f"ns{GREEDY}") for n in range(25000))
        rig.delay(20)
        with rig.serve() as server:
            await pollers(server, 2 * POLL_EVERY_S)
            print("  pollers before:", await pollers(server, seconds))
            others, greedy = await asyncio.gather(
                pollers(server, seconds), repeat(server, 50, seconds, dearest))
            print(f"  pollers during: {others}\n  the tenant: {greedy}")


async def primary_down(_: str, seconds: int) -> None:
    def get(client: int, _: int) -> tuple[str, str]:
        return f"/{id_of(client)}", key_of(client)

    def requests(server: Server) -> int:
        return int(re.findall(r'requests_total\{container="primary"\} (\d+)',
                              server.metrics())[0])

    for outage in "503", "hang", "refused":
        with rig_on("cosmos") as rig, rig.serve() as server:
            assert rig.sim
            rig.delay(20)
            await repeat(server, 7, 1, get, 0.1)
            if outage == "refused":
                rig.sim.close()
            else:
                rig.sim.control("controls/activations", outage=outage)
            first = await repeat(server, 7, 1, get, 0.1)
            before, began = requests(server), time.monotonic()
            later = await repeat(server, 7, seconds, get, 0.1)
            rate = (requests(server) - before) / (time.monotonic() - began)
            print(f"  {outage}: first reads: {first}\n    later reads: {later}\n"
                  f"    {rate:.1f} requests a second sent to the primary\n"
                  f"    log: {server.await_log('warning.*')[0]}")


async def wsk_loop(store: str, seconds: int) -> None:
    with rig_on(store) as rig, rig.serve() as server:
        async def loop(name: str, suffix: str, key: str) -> None:
            began = time.monotonic()
            tally = await repeat(server, 200, seconds, lambda *_: (suffix, key))
            rate = len(tally.latencies_s) / 200 / (time.monotonic() - began)
            print(f"  200 clients, {name}: {rate:.2f} requests a second each; {tally}")

        others, *_ = await asyncio.gather(
            pollers(server, seconds), loop("a wrong key", POLL + "1", "wrong:key"),
            loop("a bad parameter", POLL + "soon", key_of(0)))
        print(f"  pollers: {others}\n  peak {peak_memory_mb(server.process.pid):.0f} MB")


async def cold_start(_: str, seconds: int) -> None:
    with rig_on("cosmos") as rig:
        rig.delay(50)
        with rig.serve() as server:
            spent = 0.0
            for name, length_s in ("first", 2 * POLL_EVERY_S), ("next", seconds):
                began = time.monotonic()
                outcome = await pollers(server, length_s, namespaces=NAMESPACES,
                                        together=name == "first", age_s=DAY_S)
                charge = sum(map(float, re.findall(
                    r"request_units_total\{.*\} (\S+)", server.metrics()))) - spent
                spent += charge
                print(f"  {name} {length_s} s: "
                      f"{charge / (time.monotonic() - began):.0f} RU/s; {outcome}")


CASES = {"slow": (slow_clients, ("cosmos", "sqlite")),
         "greedy": (greedy_tenant, ("cosmos", "sqlite")),
         "down": (primary_down, ("cosmos",)),
         "wsk": (wsk_loop, ("cosmos", "sqlite")),
         "cold": (cold_start, ("cosmos",))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", action="append", choices=CASES)
    parser.add_argument("--store", choices=("cosmos", "sqlite"))
    parser.add_argument("--seconds", type=int, default=20, help="of each phase")
    options = parser.parse_args()
    raise_open_file_limit()
    for name in options.case or CASES:
        case, stores = CASES[name]
        for store in stores:
            if options.store in (None, store):
                print(f"{name}, on {store}:", flush=True)
                asyncio.run(case(store, options.seconds))


if __name__ == "__main__":
    main()
