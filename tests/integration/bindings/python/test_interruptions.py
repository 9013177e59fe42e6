"""Signals, cancelled tasks and closing, while the service hangs."""
import asyncio
import linecache
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import count

import pytest
from test_store import ID, numbered, status_of

from actstore import AsyncStore, Store

PATIENCE_S = 20  # less than the default timeout


@contextmanager
def alarm(handler, after_s=0.05):
    before = signal.signal(signal.SIGALRM, lambda *_: handler())
    signal.setitimer(signal.ITIMER_REAL, after_s)
    began = time.monotonic()
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
    assert time.monotonic() - began < PATIENCE_S


def interrupt():
    raise KeyboardInterrupt


def test_ctrl_c_ends_a_program_whose_threads_all_wait(cosmos_sim, cosmos_store):
    cosmos_sim.inject(outage="hang")
    code = """import actstore, signal, sys, threading
signal.signal(signal.SIGINT, signal.default_int_handler)
with actstore.Store(sys.argv[1]) as store:
    threading.Thread(target=store.list, args=["guest"]).start()
    print(flush=True)
    store.list("guest")"""
    with subprocess.Popen([sys.executable, "-c", code, cosmos_sim.connection],
                          stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as program:
        program.stdout.readline()
        time.sleep(0.05)
        program.send_signal(signal.SIGINT)
        assert program.wait(PATIENCE_S) == -signal.SIGINT


def test_a_handler_may_close_the_store_that_it_interrupted(cosmos_sim, cosmos_store):
    cosmos_sim.inject(outage="hang")
    with alarm(cosmos_store.close):
        assert status_of(cosmos_store.list, "guest") in ("cancelled", "closed")
    assert status_of(cosmos_store.list, "guest") == "closed"


@contextmanager
def at_line(number, handler):
    """Runs `handler` after that many lines of Python, as a signal could. Yields whether it did."""
    lines, ran = count(), []

    def trace(frame, event, argument):
        if "/actstore/_" not in frame.f_code.co_filename or frame.f_code.co_name == "__del__":
            return None
        # CPython runs no handler between entering a `finally` and its first call.
        is_cleanup = "calls.discard" in linecache.getline(frame.f_code.co_filename, frame.f_lineno)
        if event == "line" and not is_cleanup and next(lines) == number:
            ran.append(True)
            handler()
        return trace
    sys.settrace(trace)
    try:
        yield ran
    finally:
        sys.settrace(None)


def test_a_handler_may_close_the_store_at_any_line():
    for number in count():
        with Store(":memory:") as store, at_line(number, store.close) as ran:
            assert status_of(lambda: list(store.export())) in ("ok", "closed", "cancelled")
        if not ran:
            break
    assert number > 50


def test_an_export_loses_nothing_to_ctrl_c_at_any_line(store):
    store.put(numbered(1))
    for number in count():
        records, got = store.export(), []
        with suppress(KeyboardInterrupt), at_line(number, interrupt) as ran:
            got.append(next(records))
        assert len(got + list(records)) == 1, number
        if not ran:
            break
    assert number > 30


def test_closing_ends_followers_and_waits(store):
    with ThreadPoolExecutor() as pool:
        following = pool.submit(list, store.follow("guest", interval=600))
        waiting = pool.submit(status_of, store.get, "guest", ID, wait=600)
        time.sleep(0.05)
        store.close()
        assert following.result(PATIENCE_S) == []
        assert waiting.result(PATIENCE_S) in ("cancelled", "closed")


def test_an_export_that_is_closed_does_not_look_whole(store):
    records = store.export()
    store.close()
    assert status_of(list, records) == "closed"


def test_ctrl_c_ends_a_close_that_waits_for_another_thread(cosmos_sim, cosmos_store):
    cosmos_sim.inject(outage="hang")
    with ThreadPoolExecutor() as pool:
        listing = pool.submit(status_of, cosmos_store.list, "guest")
        while not cosmos_store._handle.calls:
            time.sleep(0.01)
        time.sleep(0.05)
        with alarm(interrupt), pytest.raises(KeyboardInterrupt):
            cosmos_store.close()
        assert listing.result(PATIENCE_S) == "cancelled"


def test_another_thread_cancels(store):
    ended = threading.Event()

    def keep_cancelling():
        while not ended.wait(0.02):
            store.cancel()
    with ThreadPoolExecutor() as pool:
        pool.submit(keep_cancelling)
        statuses = [status_of(store.get, "guest", ID, wait=PATIENCE_S),
                    status_of(next, store.follow("guest"))]
        ended.set()
    assert statuses == ["cancelled"] * 2 and store.count("guest") == 0


@pytest.mark.parametrize("lateness_s", [0, 0.1])
def test_a_cancelled_task_costs_a_follower_no_record(lateness_s):
    async def follow():
        async with AsyncStore(":memory:") as store:
            await store.put(numbered(1))
            follower = store.follow("guest", since=0)
            task = asyncio.ensure_future(anext(follower))
            await asyncio.sleep(0)
            time.sleep(lateness_s)  # the batch may end before the cancellation reaches it
            task.cancel()
            await asyncio.wait([task])
            assert task.cancelled() and len(await follower.poll()) == 1
    asyncio.run(follow())


def test_an_async_store_may_move_to_a_later_loop():
    store = AsyncStore(":memory:")
    assert asyncio.run(store.put(numbered(1))) and asyncio.run(store.count("guest")) == 1
    asyncio.run(store.close())
