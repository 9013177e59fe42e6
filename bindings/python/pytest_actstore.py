"""Fixtures for tests that need an activation store. Load with `pytest -p pytest_actstore`."""

from collections.abc import Iterator
from datetime import timedelta

import pytest

from actstore import Store

START_MS = 1_700_000_000_000


class Clock:
    """The store's time, which stands still until it is moved."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.now_ms = START_MS

    def advance(self, by: timedelta) -> None:
        self.now_ms += by // timedelta(milliseconds=1)
        self._store.set_clock(self.now_ms)


@pytest.fixture
def store() -> Iterator[Store]:
    """An empty store in memory, with its clock stopped."""
    with Store(":memory:", {"clock.now": START_MS}) as opened:
        yield opened


@pytest.fixture
def clock(store: Store) -> Clock:
    return Clock(store)
