#!/usr/bin/env python3
"""The CPU that one `wsk activation poll` request costs `actstore serve` and a real controller.

Needs OPENWHISK_LIB, as tests/peers/openwhisk/README.md describes. All read one simulated account.
A figure is the server process's own user and system time, divided by the polls that it answered.
The threads of the JVM's compilers are left out, since a controller that has run for hours no longer
pays for them. All windows after the warm-up are shown. The controller logs only warnings.
"""
import argparse
import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1] / "tests"
sys.path[:0] = [str(TESTS / "integration/cli"), str(TESTS / "peers/openwhisk")]
import whisk  # noqa: E402
from gateway import Gateway  # noqa: E402
from harness import Program, Simulator, record  # noqa: E402
from serving import KEY, LIST, Server, basic, read_reply  # noqa: E402

CLIENTS = 4
# The time of a compiler thread that has ended could not be told from the rest.
JVM_OPTIONS = ["-XX:-UseDynamicNumberOfCompilerThreads"]


def ticks(stat: str) -> int:
    fields = stat.rpartition(")")[2].split()
    return int(fields[11]) + int(fields[12])


def cpu_s(pid: int) -> float:
    total = ticks(Path(f"/proc/{pid}/stat").read_text())
    for thread in Path(f"/proc/{pid}/task").iterdir():
        with suppress(FileNotFoundError, ProcessLookupError):
            stat = (thread / "stat").read_text()
            total -= ticks(stat) if "CompilerThre" in stat else 0
    return total / os.sysconf("SC_CLK_TCK")


def poll(server, start: int, found: int, polls: int) -> None:
    """Each poll finds the one record, which began at `start`, or nothing."""
    def client(number: int) -> None:
        # The clients differ in `since`, or actstore would answer several with one query.
        since = start - number if found else start + 1 + number
        with closing(server.connect()) as connection:
            for _ in range(polls // CLIENTS):
                connection.request("GET", f"{LIST}?docs=true&limit=0&since={since}&skip=0",
                                   headers={"Authorization": basic(KEY)})
                reply = read_reply(connection)
                if reply.status != 200 or len(reply.body) != found:
                    raise RuntimeError(reply)

    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(client, range(CLIENTS)))


def measure(name: str, server, start: int, options: argparse.Namespace) -> None:
    for found in (0, 1):
        poll(server, start, found, options.warm_up // 2)
    for found in (0, 1):
        windows = []
        for _ in range(options.windows):
            before = cpu_s(server.process.pid)
            poll(server, start, found, options.polls)
            windows.append((cpu_s(server.process.pid) - before) / options.polls * 1e6)
        print(f"{name:34} {found:7} ", *(f"{each:7.0f}" for each in windows), flush=True)


def compare(folder: Path, options: argparse.Namespace) -> None:
    with (closing(Simulator(options.ranges)) as sim, Gateway(sim, folder) as gateway,
          closing(Program(folder, sim.connection)) as program):
        program("init", "-X", "writers=actstore", "-X", "view.fill=all")
        newest = record(1, logs=["x" * 720])
        program.put([newest])
        print(f"{'server':34} records  CPU microseconds for each poll")
        with whisk.RealController(folder / "stock", whisk.cosmos_settings(gateway.endpoint),
                                  options=JVM_OPTIONS + gateway.jvm_options) as stock:
            measure("controller, its own store", stock, newest["start"], options)
            for name, settings in (("view", ()), ("local view", ("-Xview.connection=:memory:",))):
                with Server(program, "--controller", stock.url, *settings) as server:
                    measure(f"serve, {name}", server, newest["start"], options)
        provided = {**whisk.PROVIDER, "whisk.actstore.connection": sim.connection}
        with whisk.RealController(folder / "provided", provided, JVM_OPTIONS) as controller:
            measure("controller with the provider, view", controller, newest["start"], options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranges", type=int, default=4, help="of each container")
    parser.add_argument("--warm-up", type=int, default=12000, help="polls")
    parser.add_argument("--polls", type=int, default=1500, help="in each window")
    parser.add_argument("--windows", type=int, default=3)
    options = parser.parse_args()
    if not whisk.LIB:
        print("skipped: OPENWHISK_LIB does not name the folder of a controller's jars")
        return
    with tempfile.TemporaryDirectory() as folder:
        compare(Path(folder), options)


if __name__ == "__main__":
    main()
