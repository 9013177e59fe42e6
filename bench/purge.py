#!/usr/bin/env python3
"""How fast `actstore purge` erases a namespace, on the simulator and on SQLite."""
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests/integration/cli"))
from harness import NS, Program, Simulator, record  # noqa: E402

RECORDS = 30000


def fill(program: Program, *options: str) -> None:
    for first, namespace in enumerate((NS, "staying")):
        program.put((record(number, namespace=namespace, logs=["x" * 720])
                     for number in range(first, 2 * RECORDS, 2)), *options)


def measure(name: str, program: Program, *options: str) -> None:
    began = time.monotonic()
    report = program.json("purge", NS, "--yes", "--json", *options)
    seconds = time.monotonic() - began
    print(f"{name}: {report['records']} records and {report['copies']} copies in {seconds:.1f} s,"
          f" {report['records'] / seconds:.0f} records/s")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        with closing(Program(Path(folder), "store.db")) as program:
            fill(program)
            measure("SQLite", program)
        with closing(Simulator(ranges=8)) as sim, \
                closing(Program(Path(folder), sim.connection)) as program:
            program("init", "-X", "writers=actstore", "-X", "view.fill=all")
            fill(program)
            sim.control("account", latency_ms=5)
            measure("Cosmos DB", program)


if __name__ == "__main__":
    main()
