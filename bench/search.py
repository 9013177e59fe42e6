#!/usr/bin/env python3
"""Searches and followers, with real processes and a simulator that has 5 ms of latency.

local      whole commands on a local view, at a tenth of --records and at all of them
followers  clients of `serve`'s events, while records arrive
neighbour  one tenant's lists, alone and beside another's searches

Records have 1 KB, and a tenth of them are in the namespace that is searched. Needs jq.
"""
import argparse
import json
import random
import re
import select
import statistics
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing

from local_view import FILL, LOCAL, cpu_s, empty_view, key_of, metric, milliseconds
from harness import BUILD, Program, json_lines, record
from pollers import peak_memory_mb, raise_open_file_limit
from serving import LIST, Server, basic, read_reply

NS = "tenant0000"
SPAN_MS = 3000000
STEPS = 3
LINE = "2024-05-01T12:00:00.000Z stdout: request %08x was answered by the upstream service"
JQ = 'select(any(.logs[], (.response.result | .. | strings); contains("ECONNRESET"))) | .start'
FULL_COPY = ("-X", "view.ttl=7d")


def family(dice: random.Random, ns: str, start: int) -> list[dict]:
    """A trigger, its sequence and that one's steps. One family in a thousand fails."""
    ids = [dice.getrandbits(128) for _ in range(STEPS + 2)]
    trigger, sequence, *steps = (f"{number:032x}" for number in ids)
    members: list[dict] = [
        {"name": "tick", "end": 0, "duration": None,
         "logs": [json.dumps({"rule": "rule", "activationId": sequence})]},
        {"name": "flow", "logs": steps, "annotations": [{"key": "kind", "value": "sequence"}]}]
    members += [{"name": f"step{dice.randrange(20)}", "cause": sequence,
                 "duration": int(dice.lognormvariate(5, 1)),
                 "logs": [LINE % dice.getrandbits(32) for _ in range(5)],
                 "annotations": [{"key": "kind", "value": "nodejs:20"},
                                 {"key": "waitTime", "value": 9}]}
                for _ in steps]
    note = "read ECONNRESET" if dice.randrange(1000) == 0 else "fine"
    records = [record(number, namespace=ns, start=start + place, **member)
               for place, (number, member) in enumerate(zip(ids, members))]
    for each, padding in zip(records, [640, 570] + [170] * STEPS):
        each["response"] = {"statusCode": 0, "result": {"note": note, "body": "x" * padding}}
    return records


def families(count: int, seed: int) -> Iterator[list[dict]]:
    dice = random.Random(seed)
    first = int(time.time() * 1000) - SPAN_MS
    for number in range(count):
        yield family(dice, f"tenant{number % 10:04}", first + number * SPAN_MS // count)


def load(program: Program, records: int, seed: int) -> list[dict]:
    """Adds records over the last 50 minutes, and returns a family from the middle."""
    put = program.start("put", "-X", "view.connection=:memory:", stderr=subprocess.DEVNULL)
    count = records // (STEPS + 2)
    for number, members in enumerate(families(count, seed)):
        put.stdin.write(json_lines(members))
        if number == count // 20 * 10:
            chosen = members
    put.stdin.close()
    if put.wait() != 0 or program.start(*FILL, *FULL_COPY, "--until-idle").wait() != 0:
        raise RuntimeError("loading failed")
    return chosen


def timed(label: str, runs: int, run: Callable[[], int]) -> None:
    """`run` gives the number of things that it found."""
    seconds = []
    for _ in range(runs):
        began = time.monotonic()
        found = run()
        seconds.append(time.monotonic() - began)
    print(f"  {label:<28}{statistics.median(seconds) * 1000:7.0f} ms, found {found}", flush=True)


def local(options: argparse.Namespace) -> None:
    with empty_view(options) as program:
        def count(word: str, *arguments: str) -> int:
            return program(*arguments, "--json", *LOCAL).stdout.count(word)

        def with_jq() -> int:
            return subprocess.check_output(
                ["sh", "-c", f'"$0" export {NS} --since 0 {" ".join(LOCAL)} | jq -r "$1"',
                 BUILD / "actstore", JQ], cwd=program.folder, env=program.env).count(b"\n")

        tenth = options.records // 10
        for seed, (added, total) in enumerate([(tenth, tenth), (9 * tenth, 10 * tenth)]):
            members = load(program, added, seed)
            sequence, step = members[1]["activationId"], members[-1]["activationId"]
            print(f" {total} records")
            timed("list, for comparison", 9, lambda: count('"start"', "list", NS))
            timed("list --cause", 9, lambda: count('"start"', "list", NS, "--cause", sequence))
            timed("tree", 9, lambda: count('"start"', "tree", NS, step))
            timed("stats", 5, lambda: count('"name"', "stats", NS, "--since", "0"))
            timed("list --all --grep", 5,
                  lambda: count('"start"', "list", NS, "--all", "--grep", "ECONNRESET"))
            timed("export | jq", 3, with_jq)
        if options.hold:
            input(f"{program.folder} {program.env['ACTSTORE_CONNECTION']}\n")


def read_events(server: Server, options: argparse.Namespace, ready: threading.Event,
                expected: dict[int, int]) -> None:
    """Counts each client's events by their ends. Every tenth client's ids are compared too."""
    poller = select.epoll()
    clients = {}
    for number in range(options.followers):
        ns = number % options.namespaces
        connection = server.socket()
        connection.sendall(f"GET {LIST}/events HTTP/1.0\r\n"
                           f"Authorization: {basic(key_of(ns))}\r\n\r\n".encode())
        connection.recv(4096)
        poller.register(connection, select.EPOLLIN)
        clients[connection.fileno()] = connection, ns, [0], set[bytes](), [b""]
    ready.set()
    while events := poller.poll(10):
        for descriptor, _ in events:
            connection, _, got, ids, rest = clients[descriptor]
            text = rest[0] + connection.recv(1 << 20)
            whole, _, rest[0] = text.rpartition(b"\n\n")
            got[0] += whole.count(b"\ndata: ")
            if descriptor % 10 == 0:
                ids.update(re.findall(rb'"activationId":"(\w+)"', whole))
    wrong = sum(got[0] != expected[ns] or (descriptor % 10 == 0 and len(ids) != got[0])
                for descriptor, (_, ns, got, ids, _) in clients.items())
    print(f"  {sum(client[2][0] for client in clients.values())} events; "
          f"{wrong} of {len(clients)} followers missed or repeated a record")


def followers(options: argparse.Namespace) -> None:
    with empty_view(options) as program, Server(program, "--keys", "keys", *LOCAL) as server:
        ready = threading.Event()
        expected = dict.fromkeys(range(options.namespaces), 0)
        reader = threading.Thread(target=read_events, args=(server, options, ready, expected))
        reader.start()
        ready.wait()
        put = program.start("put", "-X", "view.connection=:memory:")
        began, used_s = time.monotonic(), cpu_s(server.process.pid)
        for number in range(options.rate * options.seconds):
            time.sleep(max(began + number / options.rate - time.monotonic(), 0))
            expected[number % options.namespaces] += 1
            put.stdin.write(json_lines([record(
                number, namespace=f"tenant{number % options.namespaces:04}", logs=["x" * 740])]))
        put.stdin.close()
        reader.join()
        print(f"  serve: {(cpu_s(server.process.pid) - used_s) / options.seconds:.0%} of a core, "
              f"{peak_memory_mb(server.process.pid):.0f} MB, "
              f"{metric(server, 'request_units_total'):.0f} RU in all")


def neighbour(options: argparse.Namespace) -> None:
    def ask_until(until: float, target: str, key: str, latencies_s: list[float]) -> None:
        with closing(server.connect()) as connection:
            while (asked := time.monotonic()) < until:
                connection.request("GET", LIST + target, headers={"Authorization": basic(key)})
                if read_reply(connection).status == 200:
                    latencies_s.append(time.monotonic() - asked)
                time.sleep(0.01)

    with empty_view(options) as program:
        load(program, options.records // 10, 0)
        poll = f"?docs=true&limit=0&since={int(time.time() * 1000) - 20000}"
        with Server(program, "--keys", "keys", *LOCAL) as server:
            ask_until(time.monotonic() + 3, poll, key_of(1), [])
            for searchers in 0, 50:
                until = time.monotonic() + options.seconds
                polls: list[float] = []
                searches: list[float] = []
                threads = [threading.Thread(target=ask_until, args=(
                    until, f"/stats?since={number}", key_of(0), searches))
                    for number in range(searchers)]
                for thread in threads:
                    thread.start()
                ask_until(until, poll, key_of(1), polls)
                for thread in threads:
                    thread.join()
                print(f"  polls beside {searchers} clients, who finished {len(searches)} searches: "
                      f"{milliseconds(polls)}")


CASES = {case.__name__: case for case in (local, followers, neighbour)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--case", action="append", choices=CASES)
    parser.add_argument("--records", type=int, default=1000000)
    parser.add_argument("--hold", action="store_true", help="keep the local view, for a profiler")
    parser.add_argument("--followers", type=int, default=1000)
    parser.add_argument("--namespaces", type=int, default=1, help="that they and the records share")
    parser.add_argument("--rate", type=int, default=500, help="records a second, for the followers")
    parser.add_argument("--seconds", type=int, default=20)
    parser.set_defaults(max_size="1TB")
    options = parser.parse_args()
    raise_open_file_limit()
    for name in options.case or CASES:
        print(f"{name}:", flush=True)
        CASES[name](options)


if __name__ == "__main__":
    main()
