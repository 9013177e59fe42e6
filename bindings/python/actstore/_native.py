"""The C library, through ctypes. No Python code ever runs on one of its threads."""

from __future__ import annotations

import ctypes
import select
from ctypes import (POINTER, byref, c_char_p, c_double, c_int, c_int32, c_int64, c_size_t, c_uint32,
                    c_uint64, c_void_p)
from pathlib import Path
from typing import Any

from ._answers import Answer, Error, Result

TO_QUEUE = 1
EVENT_LOG, EVENT_TOKEN, EVENT_CLOSED = 2, 4, 8
_SOURCES = ("", "view", "primary", "both")

_P = c_void_p
_REPLY = (_P, _P, _P, _P)  # callback, user, ticket, error
_SIGNATURES: dict[str, tuple[Any, ...]] = {  # the result, then the arguments
    "version": (c_char_p,),
    "status_name": (c_char_p, c_int32),
    "error_status": (c_int32, _P),
    "error_message": (c_char_p, _P),
    "error_retriable": (c_int, _P),
    "error_free": (None, _P),
    "config_new": (c_int32, _P, _P),
    "config_set": (c_int32, _P, c_char_p, c_char_p, _P),
    "config_set_queue": (None, _P, _P, c_uint32),
    "config_free": (None, _P),
    "result_json": (_P, _P, _P),
    "result_count": (c_uint64, _P),
    "result_more": (c_int32, _P),
    "result_cursor": (c_char_p, _P),
    "result_source": (c_int32, _P),
    "result_reason": (c_char_p, _P),
    "result_explanation": (c_char_p, _P),
    "result_charge": (c_double, _P),
    "open": (c_int32, _P, _P, _P),
    "close": (c_int32, _P),
    "cancel": (None, _P, c_uint64),
    "set_key": (c_int32, _P, c_char_p, _P),
    "set_clock": (c_int32, _P, c_int64, _P),
    "give_token": (None, _P, c_char_p, c_int64),
    "queue_new": (c_int32, _P, _P),
    "queue_fd": (c_int, _P),
    "queue_next": (c_int32, _P, c_int64, _P, _P),
    "queue_free": (None, _P),
    "query_new": (c_int32, c_char_p, _P, _P),
    "query_set": (c_int32, _P, c_char_p, c_char_p, _P),
    "query_free": (None, _P),
    "follow": (c_int32, _P, _P, c_char_p, _P, _P),
    "export": (c_int32, _P, c_char_p, _P, _P),
    "list_all": (c_int32, _P, _P, _P, _P),
    "stream_token": (c_int32, _P, _P, _P),
    "stream_free": (None, _P),
    "stream_next_async": (c_int32, _P, *_REPLY),
    "init_async": (c_int32, _P, *_REPLY),
    "put_async": (c_int32, _P, c_char_p, c_size_t, c_uint32, *_REPLY),
    "get_within_async": (c_int32, _P, c_char_p, c_char_p, c_int32, c_size_t, c_int64, *_REPLY),
    "delete_async": (c_int32, _P, c_char_p, c_char_p, *_REPLY),
    "list_async": (c_int32, _P, _P, *_REPLY),
    "count_async": (c_int32, _P, _P, *_REPLY),
    "stats_async": (c_int32, _P, _P, *_REPLY),
    "tree_async": (c_int32, _P, _P, c_char_p, *_REPLY),
    "metrics_async": (c_int32, _P, c_int32, *_REPLY),
}


class _Library:
    """Each function, without its prefix. Only the two that can block release the GIL: winning it
    back from a busy thread takes 5 ms, which is far longer than the others run."""

    def __init__(self) -> None:
        bundled = Path(__file__).with_name("libactstore.so")  # absent in a checkout
        path = str(bundled) if bundled.exists() else "libactstore.so.0"
        quick, blocking = ctypes.PyDLL(path), ctypes.CDLL(path)
        for name, (result, *arguments) in _SIGNATURES.items():
            function = (blocking if name in ("open", "close") else quick)[f"actstore_{name}"]
            function.restype, function.argtypes = result, arguments
            setattr(self, name, function)


lib: Any = _Library()


def version() -> str:
    return str(lib.version().decode())


def _error_of(error: int | c_void_p) -> Error:
    return Error(lib.status_name(lib.error_status(error)).decode(),
                 lib.error_message(error).decode(), bool(lib.error_retriable(error)))


def check(function: Any, *arguments: object) -> None:
    """Calls a function whose last argument is for an error, and raises that."""
    error = c_void_p()
    if function(*arguments, byref(error)):
        try:
            raise _error_of(error)
        finally:
            lib.error_free(error)


class Config(c_void_p):
    def __del__(self, free: Any = lib.config_free) -> None:
        free(self)


class Query(c_void_p):
    def __del__(self, free: Any = lib.query_free) -> None:
        free(self)


class Stream(c_void_p):
    def __del__(self, free: Any = lib.stream_free) -> None:
        free(self)


class Event(ctypes.Structure):
    _fields_ = [("kind", c_int32), ("level", c_int32), ("message", c_char_p), ("store", _P),
                ("ticket", c_uint64), ("result", _P), ("error", _P)]

    def outcome(self) -> Result | Error:
        """Copies what an operation ended with."""
        result, length = self.result, c_size_t()
        if not result:
            return _error_of(self.error)
        text = lib.result_json(result, byref(length))
        cursor = lib.result_cursor(result)
        return Result(ctypes.string_at(text, length.value), lib.result_count(result),
                      lib.result_more(result), cursor and cursor.decode(),
                      Answer(_SOURCES[lib.result_source(result)],
                             lib.result_reason(result).decode(),
                             lib.result_explanation(result).decode(), lib.result_charge(result)))


class Queue(c_void_p):
    """`event` points to the event that was taken last, or is null. C sets it, so an exception from
    a signal handler cannot come between taking an event and remembering it."""

    def __init__(self) -> None:
        check(lib.queue_new, byref(self))
        self.event = POINTER(Event)()
        self.fd: int = lib.queue_fd(self)
        self._poll = select.poll()
        self._poll.register(self.fd, select.POLLIN)

    def take(self) -> bool:
        check(lib.queue_next, self, 0, byref(self.event))
        return bool(self.event)

    def wait(self, slice_ms: int | None = None) -> Event:
        """Waits in Python's poll, which runs signal handlers and lets other threads run."""
        while True:
            self._poll.poll(slice_ms)
            if self.take():
                return self.event.contents

    def __del__(self, free: Any = lib.queue_free) -> None:
        free(self)
