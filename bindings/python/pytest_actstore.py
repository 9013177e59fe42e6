"""Fixtures for tests that need an activation store. Load with `pytest -p pytest_actstore`."""

import json
import os
import shutil
import subprocess
import urllib.request
from collections.abc import Iterator
from contextlib import closing
from datetime import timedelta
from pathlib import Path
from typing import Any

import pytest

import actstore
from actstore import Store

START_MS = 1_700_000_000_000
_KEY = "YWN0c3RvcmUtc2ltdWxhdG9yLXRlc3Qta2V5LTAwMDAw"  # public, and guards nothing


class Clock:
    """The store's time, which stands still until it is moved."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.now_ms = START_MS

    def advance(self, by: timedelta) -> None:
        self.now_ms += by // timedelta(milliseconds=1)
        self._store.set_clock(self.now_ms)


class CosmosSim:
    """cosmos-sim on a free loopback port. `options` are those of its command line."""

    def __init__(self, *options: str) -> None:
        folders = [str(Path(actstore.__file__).parent), *os.get_exec_path()]
        program = shutil.which("cosmos-sim", path=os.pathsep.join(folders))
        if not program:
            raise FileNotFoundError("cosmos-sim is not on PATH, and was not built with this "
                                    "package, which takes libevent-dev and libmurmurhash-dev")
        self._process = subprocess.Popen([program, "--port", "0", *options], text=True,
                                         env={**os.environ, "COSMOS_SIM_KEY": _KEY},
                                         stdout=subprocess.PIPE)
        assert self._process.stdout
        self.endpoint = self._process.stdout.readline().strip()
        self.connection = f"AccountEndpoint={self.endpoint};AccountKey={_KEY};"
        if not self.endpoint:
            self.close()
            raise RuntimeError("cosmos-sim did not start")

    def control(self, path: str, **body: object) -> dict[str, Any]:
        """Calls /_sim/PATH, such as "meters/activations", and gives its answer."""
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        data = json.dumps(body).encode() if body else None
        with opener.open(f"{self.endpoint}_sim/{path}", data) as reply:
            return dict(json.load(reply))

    def inject(self, container: str | None = None, **faults: object) -> None:
        """Sets faults, such as outage="503" or throttle_every=3, on one container or on both."""
        for name in [container] if container else ["activations", "activations_query"]:
            self.control(f"controls/{name}", **faults)

    def close(self) -> None:
        with self._process:
            self._process.terminate()


@pytest.fixture
def store() -> Iterator[Store]:
    """An empty store in memory, with its clock stopped."""
    with Store(":memory:", {"clock.now": START_MS}) as opened:
        yield opened


@pytest.fixture
def clock(store: Store) -> Clock:
    return Clock(store)


@pytest.fixture
def cosmos_sim() -> Iterator[CosmosSim]:
    """An empty simulated Cosmos DB account."""
    with closing(CosmosSim("--ranges", "4")) as simulator:
        yield simulator


@pytest.fixture
def cosmos_store(cosmos_sim: CosmosSim) -> Iterator[Store]:
    """An empty store in that account."""
    with Store(cosmos_sim.connection, {"writers": "actstore", "view.fill": "all"}) as opened:
        opened.init()
        yield opened
