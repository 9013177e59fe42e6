"""actstore for Python, through cffi. Calls block, release the GIL, and suit any thread."""

from __future__ import annotations

import json
import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from cffi import FFI

Record = dict[str, Any]

_ffi: Any = FFI()
_ffi.cdef("""
    typedef struct actstore_config config;
    typedef struct actstore_error error;
    typedef struct actstore_query query;
    typedef struct actstore_result result;
    typedef struct actstore_store store;

    const char *actstore_status_name(int32_t);
    const char *actstore_error_message(const error *);
    int actstore_error_retriable(const error *);
    void actstore_error_free(error *);
    int32_t actstore_config_new(config **, error **);
    int32_t actstore_config_set(config *, const char *, const char *, error **);
    void actstore_config_free(config *);
    int32_t actstore_query_new(const char *, query **, error **);
    int32_t actstore_query_set(query *, const char *, const char *, error **);
    void actstore_query_free(query *);
    const char *actstore_result_json(const result *, size_t *);
    uint64_t actstore_result_count(const result *);
    void actstore_result_free(result *);
    int32_t actstore_open(const config *, store **, error **);
    int32_t actstore_close(store *);
    int32_t actstore_set_clock(store *, int64_t, error **);
    int32_t actstore_put(store *, const char *, size_t, uint32_t, result **, error **);
    int32_t actstore_get(store *, const char *, const char *, int32_t, result **, error **);
    int32_t actstore_delete(store *, const char *, const char *, result **, error **);
    int32_t actstore_list(store *, const query *, result **, error **);
    int32_t actstore_count(store *, const query *, result **, error **);
""")
_lib = _ffi.dlopen("libactstore.so.0")


class Error(Exception):
    """A failed call. `status` is a stable name such as "not_found"."""

    def __init__(self, status: str, message: str, retriable: bool = False) -> None:
        super().__init__(status, message, retriable)
        self.status = status
        self.message = message
        self.retriable = retriable

    def __str__(self) -> str:
        return self.message


def _text(value: object) -> bytes:
    text = str(value).lower() if isinstance(value, bool) else str(value)
    if "\0" in text:  # C would see only what precedes it
        raise Error("invalid", "a name or setting holds a NUL character")
    return text.encode()


def _call(function: Any, *arguments: object) -> None:
    error = _ffi.new("error **")
    status = function(*arguments, error)
    if status != 0:
        try:
            raise Error(_ffi.string(_lib.actstore_status_name(status)).decode(),
                        _ffi.string(_lib.actstore_error_message(error[0])).decode(),
                        bool(_lib.actstore_error_retriable(error[0])))
        finally:
            _lib.actstore_error_free(error[0])


@contextmanager
def _owned(kind: str, function: Any, *arguments: object) -> Iterator[Any]:
    """Lends what `function` gives through its out-pointer, then frees it."""
    out = _ffi.new(f"{kind} **")
    try:
        _call(function, *arguments, out)
        yield out[0]
    finally:
        getattr(_lib, f"actstore_{kind}_free")(out[0])


@contextmanager
def _query(namespace: str, terms: Mapping[str, object]) -> Iterator[Any]:
    with _owned("query", _lib.actstore_query_new, _text(namespace)) as query:
        for key, value in terms.items():
            if value is not None:
                _call(_lib.actstore_query_set, query, _text(key), _text(value))
        yield query


def _parse(result: Any) -> Any:
    return json.loads(_ffi.string(_lib.actstore_result_json(result, _ffi.NULL)))


class Store:
    """An open store. Close it, or use it in a `with` statement. A forked child opens its own."""

    def __init__(self, connection: str, settings: Mapping[str, object] | None = None) -> None:
        out = _ffi.new("store **")
        with _owned("config", _lib.actstore_config_new) as config:
            for key, value in [*(settings or {}).items(), ("connection", connection)]:
                _call(_lib.actstore_config_set, config, _text(key), _text(value))
            _call(_lib.actstore_open, config, out)
        self._handle = out[0]
        self._pid = os.getpid()
        self._calls = 0
        self._changed = threading.Condition()

    def put(self, record: Mapping[str, Any]) -> bool:
        """Stores a record durably. False if the store level left it out."""
        text = json.dumps(record, allow_nan=False).encode()
        with self._result(_lib.actstore_put, text, len(text), 0) as result:
            return bool(_lib.actstore_result_count(result))

    def get(self, namespace: str, activation_id: str) -> Record:
        with self._result(_lib.actstore_get, _text(namespace), _text(activation_id), 0) as result:
            record: Record = _parse(result)
            return record

    def delete(self, namespace: str, activation_id: str) -> None:
        with self._borrow() as handle:
            _call(_lib.actstore_delete, handle, _text(namespace), _text(activation_id), _ffi.NULL)

    def list(self, namespace: str, **terms: str | int | None) -> list[Record]:
        """Newest first. The terms are those of actstore_query_set, such as since="15m"."""
        with _query(namespace, terms) as query, self._result(_lib.actstore_list, query) as result:
            return list(_parse(result))

    def count(self, namespace: str, **terms: str | int | None) -> int:
        with _query(namespace, terms) as query, self._result(_lib.actstore_count, query) as result:
            return int(_lib.actstore_result_count(result))

    def set_clock(self, now_ms: int) -> None:
        """Stops the clock of a SQLite store at this time, for tests."""
        with self._borrow() as handle:
            _call(_lib.actstore_set_clock, handle, now_ms)

    def close(self) -> None:
        """Waits for the calls of other threads. Closing twice is harmless."""
        self._forget_other_threads()
        with self._changed:
            handle, self._handle = self._handle, _ffi.NULL
            self._changed.wait_for(lambda: self._calls == 0)
        _lib.actstore_close(handle)

    def __enter__(self) -> Store:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _forget_other_threads(self) -> None:
        """A child has none of its parent's threads, which may have been in calls at the fork."""
        if self._pid != os.getpid():
            self._pid, self._calls, self._changed = os.getpid(), 0, threading.Condition()

    @contextmanager
    def _borrow(self) -> Iterator[Any]:
        """Lends the handle, which close() meanwhile does not free."""
        self._forget_other_threads()
        with self._changed:
            handle = self._handle
            if not handle:
                raise Error("closed", "the store is closed")
            self._calls += 1
        try:
            yield handle
        finally:
            with self._changed:
                self._calls -= 1
                self._changed.notify_all()

    @contextmanager
    def _result(self, function: Any, *arguments: object) -> Iterator[Any]:
        with self._borrow() as handle, _owned("result", function, handle, *arguments) as result:
            yield result
