import gc
import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import pytest
from cffi import FFI

from actstore import Error, Store

RECORD = json.loads((Path(__file__).parent / "record.json").read_text(encoding="utf-8"))
ID = RECORD["activationId"]


def numbered(number):
    return {**RECORD, "activationId": f"{number:032x}", "start": RECORD["start"] + number}


def status_of(function, *arguments, **terms):
    try:
        function(*arguments, **terms)
    except Error as error:
        assert str(error) and not error.retriable
        return error.status
    return "ok"


def test_values_come_back_unchanged(store):
    assert store.put(RECORD)
    result = store.get("guest", ID)["response"]["result"]
    assert result == {"big": 2**63 - 1, "text": "žluť 🐎\0"}


def test_lists_counts_and_deletes(store):
    for number in range(3):
        store.put(numbered(number))
    store.delete("guest", f"{2:032x}")
    assert store.count("guest", name=None) == 2
    [newest] = store.list("guest", limit=1, docs=True)
    assert newest["activationId"] == f"{1:032x}" and "logs" in newest


def test_a_skipped_put_says_so():
    with Store(":memory:", {"level": "STORE_FAILURES"}) as store:
        assert not store.put(RECORD)


def test_records_expire_as_the_clock_moves(store, clock):
    store.put(RECORD)
    clock.advance(timedelta(days=6))
    assert store.count("guest") == 1
    clock.advance(timedelta(days=2))
    assert store.count("guest") == 0


def fail_in_every_way(store):
    assert status_of(store.put, {**RECORD, "name": "other"}) == "conflict"
    assert status_of(store.put, {}) == "invalid"
    assert status_of(store.get, "guest", "f" * 32) == "not_found"
    assert status_of(store.get, "guest\0other", ID) == "invalid"
    assert status_of(store.list, "guest", since="soon") == "invalid"
    assert status_of(Store, ":memory:", {"no.such": 1}) == "invalid"


def test_errors_carry_a_status(store):
    store.put(RECORD)
    fail_in_every_way(store)


def test_closing_while_threads_call(store):
    with ThreadPoolExecutor(4) as pool:
        calls = [pool.submit(status_of, store.put, numbered(n)) for n in range(200)]
        assert calls[0].result() == "ok"
        store.close()
    assert {call.result() for call in calls} <= {"ok", "closed"}
    assert status_of(store.count, "guest") == "closed"


@pytest.fixture
def heap_in_use():
    ffi = FFI()
    ffi.cdef("struct info { size_t fields[10]; }; struct info mallinfo2(void);")
    libc = ffi.dlopen(None)

    def measure():
        gc.collect()
        info = libc.mallinfo2()
        return info.fields[4] + info.fields[7]  # hblkhd and uordblks
    return measure


def test_the_native_heap_stays_flat(store, heap_in_use):
    """The heap must settle. With one block lost a round, 32 bytes at the least, it never would."""
    rounds, growths = 100, []
    while len(growths) < 3 or max(growths[-3:]) >= 16 * rounds:
        assert len(growths) < 30, growths
        before = heap_in_use()
        for _ in range(rounds):
            store.put(RECORD)
            store.get("guest", ID)
            store.list("guest")
            store.count("guest")
            fail_in_every_way(store)
        growths.append(heap_in_use() - before)
