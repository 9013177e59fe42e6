#!/usr/bin/env python3
"""The local view's speed and size, with real processes and 5 ms of latency.

feed     a reader follows a steady stream of 1 KB records
backlog  a reader catches up with as many that were written while it was away
pollers  one `serve` with default settings, and clients that poll every 2 s
fresh    one client that loops on fresh lists

The writer, the simulator and the clients need processors too, and the simulator
keeps every record in memory. CPU times are those of the reader alone.
"""
import argparse
import heapq
import json
import os
import random
import re
import select
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests/integration/cli"))
from harness import Program, Simulator, record  # noqa: E402
from pollers import POLL_EVERY_S, peak_memory_mb, raise_open_file_limit  # noqa: E402
from serving import LIST, Server, basic, read_reply  # noqa: E402

LOCAL = ("-X", "view.connection=view.db")
FILL = ("persist", "--from", "changes", "--to", "view", *LOCAL)
NAMESPACES = 1000
ACTIONS = 5
RECORD_BYTES = 1024
LATENCY_MS = 5


def key_of(number: int) -> str:
    return f"{number % NAMESPACES:036}:{'k' * 64}"


def made_up_records() -> Iterator[bytes]:
    """Lines of RECORD_BYTES that start now, with random ids and namespaces."""
    def line(padding: int) -> str:
        return json.dumps(record(
            0, namespace="tenant@N@@", name="action@", activationId="@ID" + "@" * 29,
            start=10**12, end=2 * 10**12, logs=["x" * padding]), separators=(",", ":"))

    template = line(RECORD_BYTES - len(line(0)))
    for old, new in [("@N@@", "%(ns)04d"), ("@ID" + "@" * 29, "%(id)032x"),
                     ("action@", "action%(action)d"), (str(10**12), "%(now)d"),
                     (str(2 * 10**12), "%(now)d")]:
        template = template.replace(old, new)
    dice = random.Random(1)
    while True:
        yield (template % {"ns": dice.randrange(NAMESPACES), "id": dice.getrandbits(128),
                           "action": dice.randrange(ACTIONS),
                           "now": time.time() * 1000} + "\n").encode()


def write(program: Program, count: int, per_s: float) -> float:
    """Returns the rate that the writer reached."""
    put = program.start("put", "-X", "view.connection=:memory:", stdout=subprocess.DEVNULL,
                        stderr=subprocess.DEVNULL)
    records = made_up_records()
    began = time.monotonic()
    batch = max(int(per_s / 100), 1)
    for done in range(0, count, batch):
        time.sleep(max(began + done / per_s - time.monotonic(), 0))
        put.stdin.write(b"".join(next(records) for _ in range(min(batch, count - done))))
    put.stdin.close()
    if put.wait() != 0:
        raise RuntimeError("put failed")
    return count / (time.monotonic() - began)


@contextmanager
def empty_view(options: argparse.Namespace) -> Iterator[Program]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (folder / "keys").write_text(
            "".join(f"{key_of(n)} tenant{n:04}\n" for n in range(NAMESPACES)))
        sim = stack.enter_context(closing(Simulator(50, ("--latency", str(LATENCY_MS)))))
        program = stack.enter_context(closing(Program(folder, sim.connection)))
        program("init", *LOCAL, "-X", f"view.max_size={options.max_size}")
        sim.control("controls/activations", range_ru_per_s=-1)
        yield program


def cpu_s(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def starved_s(pid: int) -> float:
    """How long its threads were ready to run, but had no processor."""
    return sum(int(path.read_text().split()[1])
               for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def metric(server: Server, name: str) -> float:
    return sum(map(float, re.findall(rf"^actstore_{name}\S* (\S+)$", server.metrics(), re.M)))


def milliseconds(latencies_s: list[float]) -> str:
    ordered = sorted(latencies_s)
    median, p99, most = (1000 * ordered[(len(ordered) - 1) * share // 100]
                         for share in (50, 99, 100))
    return f"median {median:.1f} ms, p99 {p99:.1f} ms, longest {most:.1f} ms"


def catch_up(program: Program) -> tuple[int, float, float]:
    """The records stored, the CPU seconds and the wall seconds."""
    began = time.monotonic()
    process = program.start(*FILL, "--until-idle")
    usage = os.wait4(process.pid, 0)[2]
    return (json.load(process.stdout)["stored"], usage.ru_utime + usage.ru_stime,
            time.monotonic() - began)


def print_cost(program: Program, records: int, used_s: float) -> None:
    size = (program.folder / "view.db").stat().st_size
    print(f"  {used_s / records * 1e6:.0f} us of CPU a record, or {records / used_s:.0f} "
          f"records/s on one core; the file is {size / 1e6:.0f} MB, "
          f"{size / records / RECORD_BYTES:.2f} times the records")


def feed(options: argparse.Namespace) -> None:
    with empty_view(options) as program:
        reader = program.start(*FILL, stderr=subprocess.DEVNULL)
        rate = write(program, options.records, options.rate)
        used_s, peak_mb = cpu_s(reader.pid), peak_memory_mb(reader.pid)
        reader.terminate()
        reader.wait()
        left, more_s, _ = catch_up(program)
        print(f"  {options.records} records written at {rate:.0f} a second; the reader was "
              f"{left} behind at the end, and its peak was {peak_mb:.0f} MB")
        print_cost(program, options.records, used_s + more_s)


def backlog(options: argparse.Namespace) -> None:
    with empty_view(options) as program:
        write(program, options.records, options.rate)
        stored, used_s, wall_s = catch_up(program)
        print(f"  {stored} records in {wall_s:.1f} s")
        print_cost(program, stored, used_s)


class Poller:
    """Like `wsk activation poll`, on a connection that it keeps."""

    def __init__(self, server: Server, number: int) -> None:
        self.socket = server.socket()
        self.authorization = basic(key_of(number))
        self.since = int(time.time() * 1000)
        self.asked = 0.0
        self.reply = b""

    def ask(self) -> None:
        self.asked = time.monotonic()
        self.socket.send(f"GET {LIST}?docs=true&limit=0&skip=0&since={self.since} HTTP/1.1\r\n"
                         f"Authorization: {self.authorization}\r\n\r\n".encode())

    def take_reply(self) -> int | None:
        """How many records it holds, or None if there is more to come."""
        if not (more := self.socket.recv(1 << 16)):
            raise RuntimeError("the server closed a connection")
        self.reply += more
        head, complete, body = self.reply.partition(b"\r\n\r\n")
        if not complete or len(body) < int(re.findall(rb"Content-Length: (\d+)", head)[0]):
            return None
        if not head.startswith(b"HTTP/1.1 200"):
            raise RuntimeError(self.reply.decode())
        self.reply = b""
        records = json.loads(body)
        self.since = records[0]["start"] + 1 if records else self.since
        return len(records)


def poll_for(server: Server, clients: dict[int, Poller], count: int,
             seconds: float) -> tuple[list[float], int]:
    """Connects pollers until there are `count`. Gives the latencies, and the records seen."""
    began = time.monotonic()
    known = list(clients)
    due = [(began + POLL_EVERY_S * n / count, known[n] if n < len(known) else -1)
           for n in range(count)]
    latencies_s: list[float] = []
    seen = waiting = 0
    with select.epoll() as ready:
        for fd in known:
            ready.register(fd, select.EPOLLIN)
        while due or waiting:
            # A client that has fallen behind must not leave replies unread while it catches up.
            for _ in range(20):
                if not due or due[0][0] > time.monotonic():
                    break
                fd = heapq.heappop(due)[1]
                if fd < 0:
                    poller = Poller(server, len(clients))
                    clients[fd := poller.socket.fileno()] = poller
                    ready.register(fd, select.EPOLLIN)
                clients[fd].ask()
                waiting += 1
            for fd, _ in ready.poll(0 if due and due[0][0] <= time.monotonic() else 0.001):
                poller = clients[fd]
                if (records := poller.take_reply()) is not None:
                    latencies_s.append(time.monotonic() - poller.asked)
                    seen += records
                    waiting -= 1
                    if poller.asked + POLL_EVERY_S < began + seconds:
                        heapq.heappush(due, (poller.asked + POLL_EVERY_S, fd))
    return latencies_s, seen


def pollers(options: argparse.Namespace) -> None:
    def pin() -> None:
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

    phases = [("connecting", 2 * POLL_EVERY_S), ("steady", options.seconds)]
    clients: dict[int, Poller] = {}
    with empty_view(options) as program, \
            Server(program, "--keys", "keys", *LOCAL, preexec_fn=pin) as server:
        total_s = sum(seconds for _, seconds in phases)
        writer = threading.Thread(target=write,
                                  args=(program, total_s * options.writes, options.writes))
        writer.start()
        pid = server.process.pid
        for name, seconds in phases:
            before = time.monotonic(), cpu_s(pid), metric(server, "request_units_total")
            starved_before_s = starved_s(pid)
            latencies_s, seen = poll_for(server, clients, options.pollers, seconds)
            wall_s, used_s = time.monotonic() - before[0], cpu_s(pid) - before[1]
            charge = metric(server, "request_units_total") - before[2]
            print(f"  {name}: {len(latencies_s) / wall_s:.0f} polls/s, {seen} records shown; "
                  f"{milliseconds(latencies_s)}\n    {used_s / wall_s:.0%} of a core, "
                  f"{used_s / len(latencies_s) * 1e6:.0f} us a poll, {charge / wall_s:.0f} RU/s, "
                  f"peak {peak_memory_mb(pid):.0f} MB; its threads waited "
                  f"{starved_s(pid) - starved_before_s:.1f} s for a processor", flush=True)
        writer.join()
        for poller in clients.values():
            poller.socket.close()


def fresh(options: argparse.Namespace) -> None:
    with empty_view(options) as program, Server(program, "--keys", "keys", *LOCAL) as server:
        write(program, 5 * NAMESPACES, options.rate)
        catch_up(program)
        target = f"{LIST}?limit=1"
        server.ask(target, key_of(0))
        latencies_s: list[float] = []
        began, charge = time.monotonic(), metric(server, "request_units_total")
        while (asked := time.monotonic()) < began + options.seconds:
            with closing(server.send(target, key_of(len(latencies_s) % 10))) as connection:
                if read_reply(connection).status != 200:
                    raise RuntimeError("a list failed")
            latencies_s.append(time.monotonic() - asked)
        wall_s = time.monotonic() - began
        print(f"  {len(latencies_s) / wall_s:.1f} lists/s; {milliseconds(latencies_s)}; "
              f"{(metric(server, 'request_units_total') - charge) / wall_s:.0f} RU/s")


CASES = {case.__name__: case for case in (feed, backlog, pollers, fresh)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--case", action="append", choices=CASES)
    parser.add_argument("--records", type=int, default=200000, help="for feed and backlog")
    parser.add_argument("--rate", type=int, default=10000, help="at which they are written")
    parser.add_argument("--max-size", default="1TB", help="view.max_size")
    parser.add_argument("--pollers", type=int, default=10000)
    parser.add_argument("--writes", type=int, default=20, help="a second, beside the pollers")
    parser.add_argument("--seconds", type=int, default=20, help="for pollers and fresh")
    options = parser.parse_args()
    raise_open_file_limit()
    for name in options.case or CASES:
        print(f"{name}:", flush=True)
        CASES[name](options)


if __name__ == "__main__":
    main()
