import ctypes
import gc
import json
import os
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest

import actstore
from actstore import Error, Store, Unfinished

RECORD = json.loads((Path(__file__).parents[1] / "record.json").read_text(encoding="utf-8"))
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


def test_the_package_and_its_library_are_the_installed_ones():
    package = Path(actstore.__file__).parent
    assert package.is_relative_to(sys.prefix) and (package / "py.typed").exists()
    assert str(package / "libactstore.so") in Path("/proc/self/maps").read_text()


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


def test_times_and_text(store):
    assert store.put(json.dumps(RECORD))
    start = datetime.fromtimestamp(RECORD["start"] // 1000, timezone.utc)
    tick = timedelta(microseconds=1)
    assert store.count("guest", since=start, upto=start) == 1
    assert store.count("guest", since=start + tick) == store.count("guest", upto=start - tick) == 0
    store.set_clock(start + timedelta(hours=1))
    assert [store.count("guest", since=timedelta(minutes=m)) for m in (59, 61)] == [0, 1]
    with pytest.raises(ValueError, match="time zone"):
        store.count("guest", since=datetime.now())
    assert status_of(store.set_clock, 2**64) == "invalid"


@pytest.mark.parametrize("terms", [{"name": 5}, {"limit": True}, {"since": 1.5}, {"grep": b"a"}])
def test_a_term_of_the_wrong_type_is_named(store, terms):
    with pytest.raises(TypeError, match=next(iter(terms))):
        store.list("guest", **terms)


def test_an_unfinished_search_goes_on_from_its_cursor():
    with Store(":memory:", {"scan.max": 1}) as store:
        for number in range(3):
            store.put(numbered(number))
        with pytest.raises(Unfinished) as caught:
            store.list("guest", grep="žluť")
        sent = pickle.loads(pickle.dumps(caught.value))
        rest = store.list_all("guest", grep="žluť", cursor=sent.cursor)
        assert sent.partial and sent.partial + list(rest) == store.list("guest")


def test_a_token_never_passes_a_record_that_was_not_handed_out(store):
    for number in range(3):
        store.put(numbered(number))
    follower = store.follow("guest", since=0)
    next(follower)
    assert len(store.follow("guest", token=follower.token).poll()) >= 2
    assert len(follower.poll()) == 2
    assert store.follow("guest", token=follower.token).poll() == []


def test_answers_are_collected_within_the_block(cosmos_store, cosmos_sim):
    cosmos_sim.inject("activations_query", outage="503")
    with actstore.answers() as answers:
        cosmos_store.list("guest")
    cosmos_store.count("guest")
    [answer] = answers
    assert (answer.source, answer.reason) == ("primary", "view_failed") and answer.charge > 0


def test_the_log_goes_to_logging(cosmos_store, cosmos_sim, caplog):
    with Store(cosmos_sim.connection, {"primary.throughput": 1000}) as store:
        store.init()
    assert any((each.name, each.levelname) == ("actstore", "WARNING") for each in caplog.records)


def test_a_dropped_store_gives_back_its_descriptors():
    gc.collect()
    before = os.listdir("/proc/self/fd")
    with pytest.warns(ResourceWarning):
        assert status_of(Store(":memory:").get, "guest", ID) == "not_found"
    gc.collect()
    assert os.listdir("/proc/self/fd") == before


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
    class Info(ctypes.Structure):
        _fields_ = [("fields", ctypes.c_size_t * 10)]
    libc = ctypes.CDLL(None)
    libc.mallinfo2.restype = Info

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
            list(store.export())
            store.follow("guest", since=0).poll()
            fail_in_every_way(store)
        growths.append(heap_in_use() - before)
