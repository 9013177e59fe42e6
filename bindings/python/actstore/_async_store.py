"""The store for asyncio. The event loop watches the library's queue, so no thread is involved."""

from __future__ import annotations

import asyncio
import builtins
import os
from collections.abc import AsyncIterator, Mapping
from ctypes import c_void_p
from datetime import timedelta
from typing import Any

from . import _requests
from ._answers import Error, Page, Record, Result, as_count, as_record, as_records, noted
from ._handle import PAUSE_S, Call, Log, Owner, Token
from ._native import Queue, lib
from ._reader import NEXT_BATCH, Reader
from ._requests import Part, Request, Term, query

_DEFAULT_QUEUE_MAX = 4096


class _AsyncCall(Call):
    outcome: Result | Error | None = None
    ended: asyncio.Future[None]


class _Inbox:
    """Hands each event to its call. The loop holds on to this, and so not to the store."""

    def __init__(self, queue_max: int) -> None:
        self.queue = Queue()
        self.calls: dict[int, _AsyncCall] = {}
        self.attach(queue_max)

    def attach(self, queue_max: int) -> None:
        self.loop = asyncio.get_running_loop()
        self.room = asyncio.Semaphore(queue_max)
        self.loop.add_reader(self.queue.fd, self.drain)

    def drain(self) -> None:
        while self.queue.take():
            event = self.queue.event.contents
            if call := self.calls.pop(event.ticket, None):
                call.outcome = event.outcome()
                if not call.ended.done():
                    call.ended.set_result(None)

    def close(self) -> None:
        self.loop.remove_reader(self.queue.fd)


class AsyncStore(Owner):
    """Store's methods as coroutines, for one event loop at a time. Cancelling a task cancels its
    call. Close it, or use it in an `async with` statement."""

    _inbox: _Inbox | None = None

    def __init__(self, connection: str | os.PathLike[str],
                 settings: Mapping[str, object] | None = None, *,
                 log: Log | None = None, token: Token | None = None) -> None:
        super().__init__(connection, settings, log=log, token=token)
        queue_max = str((settings or {}).get("queue.max", ""))
        self._queue_max = int(queue_max) if queue_max.isdecimal() else _DEFAULT_QUEUE_MAX

    async def init(self) -> Record:
        return as_record(await self._run((lib.init_async,)))

    async def put(self, record: Mapping[str, Any] | str | bytes, *, blocking: bool = False,
                  extra_logging: bool = False, opted_out: bool = False) -> bool:
        request = _requests.put(record, blocking, extra_logging, opted_out)
        return (await self._run(request)).records > 0

    async def get(self, namespace: str, activation_id: str, *, part: Part = "record",
                  wait: float | timedelta = 0) -> Record:
        request = _requests.get(namespace, activation_id, part, wait)
        return as_record(await self._run(request, bool(wait)))

    async def delete(self, namespace: str, activation_id: str) -> None:
        await self._run(_requests.delete(namespace, activation_id))

    async def list(self, namespace: str, **terms: Term) -> builtins.list[Record]:
        return as_records(await self._run((lib.list_async, query(namespace, terms))))

    async def page(self, namespace: str, **terms: Term) -> Page:
        return Page(await self._run((lib.list_async, query(namespace, terms))))

    async def pages(self, namespace: str, **terms: Term) -> AsyncIterator[Page]:
        page = await self.page(namespace, **terms)
        yield page
        while page.cursor:
            page = await self.page(namespace, **_requests.next_page(terms, page.cursor))
            yield page

    def list_all(self, namespace: str, **terms: Term) -> AsyncIterator[Record]:
        return _Records(self, Reader(self._handle, (lib.list_all, query(namespace, terms))))

    def export(self, namespace: str | None = None) -> AsyncIterator[Record]:
        return _Records(self, Reader(self._handle, _requests.export(namespace)))

    def follow(self, namespace: str, *, token: str | None = None, interval: float = 1,
               **terms: Term) -> AsyncFollower:
        request = _requests.follow(namespace, token, terms)
        return AsyncFollower(self, Reader(self._handle, request, interval or 0))

    async def count(self, namespace: str, **terms: Term) -> int:
        return as_count(await self._run((lib.count_async, query(namespace, terms))))

    async def stats(self, namespace: str, **terms: Term) -> builtins.list[Record]:
        return as_records(await self._run((lib.stats_async, query(namespace, terms))))

    async def tree(self, namespace: str, activation_id: str) -> Record:
        return as_record(await self._run(_requests.tree(namespace, activation_id)))

    async def metrics(self) -> Record:
        return as_record(await self._run((lib.metrics_async, 0)))

    async def prometheus(self) -> str:
        return (await self._run((lib.metrics_async, 1))).json.decode()

    async def close(self) -> None:
        """Waits for the calls in flight. Those that still wait for room fail with "closed"."""
        handle = self._handle
        if handle.inherited:
            return
        handle.begin_close()
        try:
            while handle.calls:
                await asyncio.sleep(PAUSE_S)
            await asyncio.to_thread(handle.close)
        except asyncio.CancelledError:
            handle.cancel()
            handle.close()
            raise
        finally:
            if self._inbox:
                self._inbox.drain()
                self._inbox.close()
                self._inbox = None

    async def __aenter__(self) -> AsyncStore:
        return self

    async def __aexit__(self, kind: object, exception: object, traceback: object) -> None:
        if isinstance(exception, (asyncio.CancelledError, KeyboardInterrupt, SystemExit)):
            self.cancel()
        await self.close()

    def __del__(self, *unused: Any, **more: Any) -> None:
        inbox = self._inbox
        if inbox and not inbox.loop.is_closed() and not self._handle.inherited:
            inbox.loop.call_soon_threadsafe(inbox.close)
        super().__del__()

    def _this_loops_inbox(self) -> _Inbox:
        self._handle.check_open()
        if not self._inbox:
            self._inbox = _Inbox(self._queue_max)
        elif self._inbox.loop.is_closed():
            self._inbox.attach(self._queue_max)
        elif self._inbox.loop is not asyncio.get_running_loop():
            raise Error("misuse", "this AsyncStore is in use by another event loop")
        return self._inbox

    async def _finish(self, call: _AsyncCall, request: Request,
                      stream: c_void_p | None = None) -> Result | Error:
        """Submits the call, unless an earlier attempt has, and waits for its end."""
        handle, inbox = self._handle, self._this_loops_inbox()
        cancellations = handle.cancellations
        async with inbox.room:
            try:
                handle.calls.add(call)
                handle.check_open(cancellations)
                # A cancelled call keeps its place in the library's queue a little longer.
                while not call.ticket and not handle.submit(call, request, inbox.queue, stream):
                    await asyncio.sleep(PAUSE_S)
                    handle.check_open(cancellations)
                while call.outcome is None:
                    call.ended = inbox.loop.create_future()
                    inbox.calls[call.ticket.value] = call
                    await call.ended
                return call.outcome
            except BaseException:
                if call.ticket:
                    handle.cancel(call)
                raise
            finally:
                handle.calls.discard(call)

    async def _run(self, request: Request, waits: bool = False) -> Result:
        outcome = await self._finish(_AsyncCall(waits), request)
        if isinstance(outcome, Error):
            try:
                raise outcome
            finally:
                del outcome  # or its traceback would hold this frame, and the store, in a cycle
        return noted(outcome)


class _Records(AsyncIterator[Record]):
    """A failure or a cancellation loses nothing: iterate again to go on."""

    def __init__(self, store: AsyncStore, reader: Reader[_AsyncCall]) -> None:
        self._store = store
        self._reader = reader

    async def __anext__(self) -> Record:
        while not self._reader.records:
            if self._reader.caught_up:
                raise StopAsyncIteration
            await self._fetch()
        return self._reader.records.popleft()

    async def _fetch(self) -> None:
        reader = self._reader
        call = reader.pending = reader.pending or _AsyncCall(reader.interval is not None)
        reader.check_idle(call)
        abandoned = call.cancelled
        reader.accept(await self._store._finish(call, NEXT_BATCH, reader.pointer), abandoned)


class AsyncFollower(_Records):
    """Follower for asyncio. For one task at a time."""

    @property
    def token(self) -> str:
        return self._reader.token

    async def poll(self) -> list[Record]:
        reader = self._reader
        while not reader.records:
            await self._fetch()
            if reader.caught_up:
                break
        return reader.take_all()

    async def __anext__(self) -> Record:
        reader = self._reader
        cancellations = reader.handle.cancellations
        try:
            while not reader.records:
                while nap_s := reader.nap_s():
                    reader.handle.check_open(cancellations)
                    await asyncio.sleep(nap_s)
                reader.handle.check_open(cancellations)
                await self._fetch()
        except Error:
            if reader.handle.closing:
                raise StopAsyncIteration from None
            raise
        return reader.records.popleft()
