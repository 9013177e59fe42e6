"""The store whose calls block."""

from __future__ import annotations

import builtins
import threading
import time
from collections.abc import Iterator, Mapping
from datetime import timedelta
from functools import cached_property
from typing import Any

from . import _requests
from ._answers import Error, Page, Record, Result, as_count, as_record, as_records, noted
from ._handle import PAUSE_S, Call, Owner
from ._native import Queue, lib
from ._reader import NEXT_BATCH, Reader
from ._requests import Part, Request, Term, query

# Only the main thread runs signal handlers, and a signal that another thread took does not wake it.
_SLICE_MS = 200
_MAX_SPARE_QUEUES = 16


class _BlockingCall(Call):
    """Waits on a queue of its own, so the I/O thread wakes the caller's thread directly."""

    def __init__(self, queue: Queue, waits: bool) -> None:
        super().__init__(waits)
        self.queue = queue


class Store(Owner):
    """An open store, for any number of threads. Close it, or use it in a `with` statement. A forked
    child opens its own. The `terms` of a query are those of actstore_query_set."""

    def init(self) -> Record:
        """Creates what is missing, and describes the store."""
        return as_record(self._run((lib.init_async,)))

    def put(self, record: Mapping[str, Any] | str | bytes, *, blocking: bool = False,
            extra_logging: bool = False, opted_out: bool = False) -> bool:
        """Stores a record, or its JSON text, durably. False if the store level left it out."""
        return self._run(_requests.put(record, blocking, extra_logging, opted_out)).records > 0

    def get(self, namespace: str, activation_id: str, *, part: Part = "record",
            wait: float | timedelta = 0) -> Record:
        """Waits up to `wait` seconds for a missing record to be stored."""
        return as_record(self._run(_requests.get(namespace, activation_id, part, wait), bool(wait)))

    def delete(self, namespace: str, activation_id: str) -> None:
        self._run(_requests.delete(namespace, activation_id))

    def list(self, namespace: str, **terms: Term) -> builtins.list[Record]:
        """The newest `limit` matches. Raises Unfinished if a search used up its budget."""
        return as_records(self._run((lib.list_async, query(namespace, terms))))

    def page(self, namespace: str, **terms: Term) -> Page:
        """The same with its cursor, so an unfinished search is no error."""
        return Page(self._run((lib.list_async, query(namespace, terms))))

    def pages(self, namespace: str, **terms: Term) -> Iterator[Page]:
        """Follows the cursors to the end. A page may be empty."""
        page = self.page(namespace, **terms)
        yield page
        while page.cursor:
            page = self.page(namespace, **_requests.next_page(terms, page.cursor))
            yield page

    def list_all(self, namespace: str, **terms: Term) -> Iterator[Record]:
        """Every match, with no budget. "*" is every namespace."""
        return _Records(self, Reader(self._handle, (lib.list_all, query(namespace, terms))))

    def export(self, namespace: str | None = None) -> Iterator[Record]:
        """Every record in stored form, in no particular order."""
        return _Records(self, Reader(self._handle, _requests.export(namespace)))

    def follow(self, namespace: str, *, token: str | None = None, interval: float = 1,
               **terms: Term) -> Follower:
        """The records from `since` or `token`, if given, then each that arrives. Once it has caught
        up, it asks every `interval` seconds."""
        request = _requests.follow(namespace, token, terms)
        return Follower(self, Reader(self._handle, request, interval or 0))

    def count(self, namespace: str, **terms: Term) -> int:
        return as_count(self._run((lib.count_async, query(namespace, terms))))

    def stats(self, namespace: str, **terms: Term) -> builtins.list[Record]:
        """A row for each action, or with "*" for each namespace."""
        return as_records(self._run((lib.stats_async, query(namespace, terms))))

    def tree(self, namespace: str, activation_id: str) -> Record:
        """All that one trigger or sequence caused, from any of its members."""
        return as_record(self._run(_requests.tree(namespace, activation_id)))

    def metrics(self) -> Record:
        return as_record(self._run((lib.metrics_async, 0)))

    def prometheus(self) -> str:
        """The metrics in Prometheus's text format."""
        return self._run((lib.metrics_async, 1)).json.decode()

    def close(self) -> None:
        """Waits for the calls of other threads. A signal handler may call it, and so cancels the
        call that it interrupted. Closing twice is harmless."""
        self._handle.close()

    def __enter__(self) -> Store:
        return self

    def __exit__(self, kind: object, exception: object, traceback: object) -> None:
        if isinstance(exception, (KeyboardInterrupt, SystemExit)):
            self.cancel()
        self.close()

    @cached_property
    def _spare_queues(self) -> builtins.list[Queue]:
        return []

    def _new_call(self, waits: bool) -> _BlockingCall:
        try:
            return _BlockingCall(self._spare_queues.pop(), waits)
        except IndexError:
            return _BlockingCall(Queue(), waits)

    def _recycle(self, call: _BlockingCall) -> None:
        """Only for a call whose event has been taken."""
        call.queue.take()  # frees that event
        if len(self._spare_queues) < _MAX_SPARE_QUEUES:
            self._spare_queues.append(call.queue)

    def _finish(self, call: _BlockingCall, request: Request, stream: Any = None) -> Result | Error:
        """Submits the call, unless an earlier attempt has, and waits for its end."""
        handle = self._handle
        cancellations = handle.cancellations
        try:
            handle.calls.add(call)
            while not call.ticket and not handle.submit(call, request, call.queue, stream):
                time.sleep(PAUSE_S)
                handle.check_open(cancellations)
            queue = call.queue
            return (queue.event.contents if queue.event else queue.wait(_SLICE_MS)).outcome()
        except BaseException:
            if call.ticket:
                handle.cancel(call)
            raise
        finally:
            handle.calls.discard(call)

    def _run(self, request: Request, waits: bool = False) -> Result:
        call = self._new_call(waits)
        outcome = self._finish(call, request)
        self._recycle(call)
        if isinstance(outcome, Error):
            try:
                raise outcome
            finally:
                del outcome  # or its traceback would hold this frame, and the store, in a cycle
        return noted(outcome)


class _Records(Iterator[Record]):
    """A failure loses nothing: iterate again to go on."""

    def __init__(self, store: Store, reader: Reader[_BlockingCall]) -> None:
        self._store = store
        self._reader = reader

    def __next__(self) -> Record:
        while not self._reader.records:
            if self._reader.caught_up:
                raise StopIteration
            self._fetch()
        return self._reader.records.popleft()

    def _fetch(self) -> None:
        reader = self._reader
        call = reader.pending = reader.pending or self._store._new_call(reader.interval is not None)
        reader.check_idle(call)
        call.thread = threading.get_ident()
        abandoned = call.cancelled
        reader.accept(self._store._finish(call, NEXT_BATCH, reader.pointer), abandoned)
        self._store._recycle(call)


class Follower(_Records):
    """Whole records as they arrive, until the store is closed. For one thread at a time."""

    @property
    def token(self) -> str:
        """Resumes after the records handed out so far. It may repeat some, and loses none."""
        return self._reader.token

    def poll(self) -> list[Record]:
        """The next batch, without waiting for any to arrive. Empty once it has caught up."""
        reader = self._reader
        while not reader.records:
            self._fetch()
            if reader.caught_up:
                break
        return reader.take_all()

    def __next__(self) -> Record:
        reader = self._reader
        cancellations = reader.handle.cancellations
        try:
            while not reader.records:
                while nap_s := reader.nap_s():
                    reader.handle.check_open(cancellations)
                    time.sleep(nap_s)
                reader.handle.check_open(cancellations)
                self._fetch()
        except Error:
            if reader.handle.closing:
                raise StopIteration from None
            raise
        return reader.records.popleft()
