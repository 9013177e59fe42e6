#!/usr/bin/env python3
"""Many `wsk activation poll` clients at once against `actstore serve`.

The store is the Cosmos DB simulator. Exits 1 on any error, or if the server's
peak resident memory reaches 64 MB.
"""
import argparse
import asyncio
import json
import re
import resource
import sys
import tempfile
import time
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests/integration/cli"))
from harness import Program, Simulator, json_lines, record  # noqa: E402
from serving import LIST, Server, basic, make_certificate  # noqa: E402

NAMESPACES = 100
WRITES_PER_S = 20
POLL_EVERY_S = 2
MEMORY_LIMIT_MB = 64


@dataclass
class Tally:
    latencies_s: list[float] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    records: int = 0


def key_of(number: int) -> str:
    return f"{number % NAMESPACES:036}:{'k' * 64}"


async def read_list(reader: asyncio.StreamReader) -> list[dict]:
    head = await reader.readuntil(b"\r\n\r\n")
    length = re.search(rb"Content-Length: (\d+)", head)
    if not length or not head.startswith(b"HTTP/1.1 200"):
        raise ValueError(head.split(b"\r\n")[0])
    return json.loads(await reader.readexactly(int(length[1])))


async def poll(server: Server, number: int, rounds: int, tally: Tally) -> None:
    since = int(time.time() * 1000)
    try:
        reader, writer = await asyncio.open_connection(
            "127.0.0.1", server.port, ssl=server.context)
        with closing(writer):
            for _ in range(rounds):
                began = time.monotonic()
                writer.write(
                    f"GET {LIST}?docs=true&limit=0&since={since}&skip=0 "
                    f"HTTP/1.1\r\nAuthorization: {basic(key_of(number))}"
                    "\r\n\r\n".encode())
                records = await asyncio.wait_for(read_list(reader), 30)
                tally.latencies_s.append(time.monotonic() - began)
                tally.records += len(records)
                since = records[0]["start"] + 1 if records else since
                await asyncio.sleep(POLL_EVERY_S)
    except (OSError, EOFError, ValueError, asyncio.TimeoutError) as error:
        tally.errors.append(repr(error))


async def write(program: Program, seconds: int) -> None:
    put = program.start("put")
    for number in range(seconds * WRITES_PER_S):
        put.stdin.write(json_lines([record(
            number, namespace=f"ns{number % NAMESPACES}", logs=["x" * 720])]))
        await asyncio.sleep(1 / WRITES_PER_S)
    errors = (await asyncio.to_thread(put.communicate))[1]
    if put.returncode != 0:
        raise RuntimeError(errors)


async def load(program: Program, server: Server, pollers: int,
               seconds: int) -> Tally:
    tally = Tally()
    await asyncio.gather(
        write(program, seconds),
        *(poll(server, number, seconds // POLL_EVERY_S, tally)
          for number in range(pollers)))
    return tally


def raise_open_file_limit() -> None:
    """Each client takes a descriptor here and one in the server, which inherits the limit."""
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))


def peak_memory_mb(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def measure(folder: Path, tls: bool, pollers: int, seconds: int) -> bool:
    keys = folder / "keys"
    keys.write_text("".join(f"{key_of(n)} ns{n}\n" for n in range(NAMESPACES)))
    with closing(Simulator()) as sim, \
            closing(Program(folder, sim.connection)) as program:
        program("init", "-X", "writers=actstore", "-X", "view.fill=all")
        with Server(program, "--keys", keys,
                    tls=make_certificate(folder) if tls else None) as server:
            tally = asyncio.run(load(program, server, pollers, seconds))
            peak_mb = peak_memory_mb(server.process.pid)
    ordered = sorted(tally.latencies_s) or [float("nan")]
    print(f"{'https' if tls else 'http':5}  {len(tally.latencies_s)} polls  "
          f"{tally.records} records  {len(tally.errors)} errors  "
          f"peak {peak_mb:.1f} MB  "
          f"median {ordered[len(ordered) // 2] * 1000:.0f} ms  "
          f"p99 {ordered[len(ordered) * 99 // 100] * 1000:.0f} ms",
          *set(tally.errors))
    return not tally.errors and peak_mb < MEMORY_LIMIT_MB


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pollers", type=int, default=1000)
    parser.add_argument("--seconds", type=int, default=20)
    options = parser.parse_args()
    raise_open_file_limit()
    with tempfile.TemporaryDirectory() as folder:
        passed = [measure(Path(folder), tls, options.pollers, options.seconds)
                  for tls in (False, True)]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
