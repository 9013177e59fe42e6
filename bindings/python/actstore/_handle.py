"""An actstore_store, and how it is closed while it may be in use.

A signal handler may close the store between any two bytecodes of the main thread, so there is no
lock here, which that thread might hold. Two rules stand in for one:

- A thread lists a Call before it uses the store, and then checks `closing`. close() sets `closing`,
  and then waits for the calls of other threads. So one of them sees the other.
- It cannot wait for a call of its own thread, which it has interrupted. It clears the pointers
  instead. ctypes reads a pointer inside the foreign call, and the library refuses a null one.
"""

from __future__ import annotations

import logging
import os
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from ctypes import byref, c_uint64, c_void_p
from datetime import datetime
from typing import Any, NoReturn, Union

from . import _native
from ._answers import Error
from ._native import Config, Queue, check, lib
from ._requests import Request, epoch_ms, expect, int64, setting, text

Log = Callable[[int, str], object]
Token = Callable[[], tuple[str, Union[datetime, float]]]

PAUSE_S = 0.005
_LEVELS = (logging.ERROR, logging.WARNING, logging.INFO)
_logger = logging.getLogger("actstore")


class Call:
    """One use of the store. close() cancels one that `waits` for records to arrive."""

    def __init__(self, waits: bool = False) -> None:
        self.thread = threading.get_ident()
        self.waits = waits
        self.ticket = c_uint64()  # 0 until it is submitted
        self.cancelled = False


class Handle:
    def __init__(self, connection: str | os.PathLike[str], settings: Mapping[str, object],
                 log: Log | None, token: Token | None) -> None:
        expect("connection", connection, str, os.PathLike)
        for name, callback in ("log", log), ("token", token):
            if callback is not None and not callable(callback):
                raise TypeError(f"{name} must be callable, not {type(callback).__name__}")
        config, notices = Config(), Queue()
        check(lib.config_new, byref(config))
        for key, value in [*settings.items(), ("connection", connection)]:
            check(lib.config_set, config, text("a setting's key", key), setting(key, value))
        lib.config_set_queue(config, notices, _native.EVENT_LOG | _native.EVENT_CLOSED
                             | (_native.EVENT_TOKEN if token else 0))
        self.pointer = c_void_p()
        self.stream_pointers: dict[int, c_void_p] = {}  # by id(); cleared with `pointer`
        self.calls: set[Call] = set()
        self.closing = False
        self.cancellations = 0
        self._pid = os.getpid()
        self._listener = threading.Thread(target=self._listen, name="actstore", daemon=True,
                                          args=(notices, log or _logger.log, token))
        check(lib.open, config, byref(self.pointer))
        self._unclosed = [self.pointer.value]  # whoever pops it closes the store
        try:
            self._listener.start()
        except BaseException:
            self.close()
            raise

    @property
    def inherited(self) -> bool:
        return self._pid != os.getpid()

    def check_open(self, cancellations: int | None = None) -> None:
        """Also fails if cancel() was called since `self.cancellations` had the given value."""
        if self.inherited:
            raise Error("misuse",
                        "this store was opened before a fork; open a new one in the child")
        if self.closing:
            raise Error("closed", "the store is closed")
        if cancellations not in (None, self.cancellations):
            raise Error("cancelled", "the operation was cancelled")

    def call(self, function: Any, *arguments: object) -> None:
        """For a function that takes the store, or a stream, and returns at once."""
        with self._in_use():
            self.check_open()
            try:
                check(function, *arguments)
            except Error:
                self.check_open()
                raise

    def submit(self, call: Call, request: Request, queue: Queue,
               target: c_void_p | None = None) -> bool:
        """False if there is no room. The call must be listed. `target` is a stream, if any."""
        cancellations = self.cancellations
        self.check_open()
        try:
            check(request[0], self.pointer if target is None else target, *request[1:],
                  _native.TO_QUEUE, queue, byref(call.ticket))
        except Error as error:
            self.check_open()
            if error.status == "busy":
                return False
            raise
        if call.cancelled or cancellations != self.cancellations:  # just before it had a ticket
            self.cancel(call)
        return True

    def cancel(self, call: Call | None = None) -> None:
        """Cancels one call, or all."""
        if call:
            call.cancelled = True
        else:
            self.cancellations += 1
        with self._in_use():
            if not call or call.ticket:
                lib.cancel(self.pointer, call.ticket if call else 0)

    def begin_close(self) -> None:
        self.closing = True
        for call in self.calls.copy():
            if call.waits:
                self.cancel(call)

    def close(self) -> None:
        if self.inherited:
            return
        self.begin_close()
        me = threading.get_ident()
        for call in self.calls.copy():
            if call.thread == me:
                self.cancel(call)
        try:
            self._await_other_threads()
        except BaseException:  # such as Ctrl-C
            self.cancel()
            raise
        finally:
            self._free()

    def _free(self) -> None:
        for pointer in [self.pointer, *self.stream_pointers.values()]:
            pointer.value = None
        self._await_other_threads()  # a cancel or a token may have read the pointer just before
        with suppress(IndexError):
            lib.close(self._unclosed.pop())
        if self._listener.is_alive() and self._listener is not threading.current_thread():
            self._listener.join(1)  # for the last of the log; we may be holding logging's lock

    def _await_other_threads(self) -> None:
        me = threading.get_ident()
        while any(call.thread != me for call in self.calls.copy()):
            time.sleep(PAUSE_S)

    @contextmanager
    def _in_use(self) -> Iterator[None]:
        call = Call()
        try:
            self.calls.add(call)
            yield
        finally:
            self.calls.discard(call)

    def _listen(self, notices: Queue, log: Log, token: Token | None) -> None:
        while (event := notices.wait()).kind != _native.EVENT_CLOSED:
            try:
                if event.kind == _native.EVENT_LOG:
                    log(_LEVELS[event.level], event.message.decode(errors="replace"))
                elif token:
                    self._give_token(token)
            except Exception:
                _logger.exception("a callback failed")

    def _give_token(self, token: Token) -> None:
        given: tuple[bytes | None, int] = None, 0
        try:
            secret, expires = token()
            expect("a token's expiry", expires, datetime, int, float)
            expires_ms = (epoch_ms("a token's expiry", expires) if isinstance(expires, datetime)
                          else int(expires * 1000))
            given = text("a token", secret), int64("a token's expiry", expires_ms)
        finally:
            with self._in_use():
                lib.give_token(self.pointer, *given)


class Owner:
    """What Store and AsyncStore have in common: a handle, and the calls that never wait."""

    _handle: Handle

    def __init__(self, connection: str | os.PathLike[str],
                 settings: Mapping[str, object] | None = None, *,
                 log: Log | None = None, token: Token | None = None) -> None:
        """`log` takes a level of the logging module and a message, in place of the logger
        "actstore". `token` gives an Entra ID token and its expiry, as a datetime or in epoch
        seconds. Both are called on a thread of the store's own."""
        expect("settings", {} if settings is None else settings, Mapping)
        self._handle = Handle(connection, settings or {}, log, token)

    def cancel(self) -> None:
        """Makes every call in progress fail with "cancelled". The store stays open."""
        self._handle.cancel()

    def set_clock(self, now_ms: int | datetime) -> None:
        """Stops the clock of a SQLite store at this time, for tests."""
        expect("now_ms", now_ms, int, datetime)
        now_ms = epoch_ms("now_ms", now_ms) if isinstance(now_ms, datetime) else now_ms
        self._handle.call(lib.set_clock, self._handle.pointer, int64("now_ms", now_ms))

    def set_key(self, key: str) -> None:
        """Signs later requests to Cosmos DB with another master key."""
        self._handle.call(lib.set_key, self._handle.pointer, text("key", key))

    def __reduce__(self) -> NoReturn:
        raise TypeError("a store cannot be copied or sent to another process; open one there")

    def __del__(self, warn: Any = warnings.warn, exiting: Any = sys.is_finalizing) -> None:
        handle = getattr(self, "_handle", None)
        if handle and not handle.closing and not handle.inherited:
            if not exiting():  # by then other threads have stopped wherever they were
                handle.cancel()
                handle.close()
            warn(f"unclosed actstore.{type(self).__name__}", ResourceWarning, source=self)
