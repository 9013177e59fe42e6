"""Python's arguments, checked and put in the form that the C library takes."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from ctypes import byref
from datetime import datetime, timedelta, timezone
from typing import Any, Literal, Union

from ._answers import Error
from ._native import Query, check, lib

Term = Union[str, int, datetime, timedelta, None]
Part = Literal["record", "result", "logs", "stored"]
Request = tuple[Any, ...]  # a function, then its arguments that follow the store

_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
_MS = timedelta(milliseconds=1)
_PARTS = ("record", "result", "logs", "stored")
_TIME = (str, int, datetime, timedelta)
_TERM_TYPES: dict[str, tuple[type, ...]] = {
    "name": (str,), "package": (str,), "cause": (str,), "grep": (str,), "cursor": (str,),
    "since": _TIME, "upto": _TIME, "docs": (bool, str),
}


def expect(what: str, value: object, *types: type) -> None:
    if not isinstance(value, types) or (isinstance(value, bool) and bool not in types):
        names = " or ".join(kind.__name__ for kind in types)
        raise TypeError(f"{what} must be {names}, not {type(value).__name__}")


def text(what: str, value: str) -> bytes:
    expect(what, value, str)
    if "\0" in value:  # C would see only what precedes it
        raise Error("invalid", f"{what} holds a NUL character")
    return value.encode(errors="surrogateescape")


def epoch_ms(what: str, moment: datetime, round_up: bool = False) -> int:
    if moment.utcoffset() is None:
        raise ValueError(f"{what} needs a time zone, as in datetime.now(timezone.utc)")
    whole, rest = divmod(moment - _EPOCH, _MS)
    return whole + (round_up and bool(rest))


def int64(what: str, value: int) -> int:
    if not 0 <= value < 2**63:  # ctypes would wrap it around
        raise Error("invalid", f"{what} is out of range")
    return value


def setting(key: str, value: object) -> bytes:
    expect(key, value, *_TIME, bool, float, os.PathLike)
    if isinstance(value, datetime):
        value = epoch_ms(key, value, round_up=key == "since")
    elif isinstance(value, timedelta):
        value = f"{value // _MS}ms"
    elif isinstance(value, bool):
        value = str(value).lower()
    elif isinstance(value, os.PathLike):
        value = os.fsdecode(value)
    return text(key, value if isinstance(value, str) else str(value))


def query(namespace: str, terms: Mapping[str, Term]) -> Query:
    made = Query()
    check(lib.query_new, text("namespace", namespace), byref(made))
    for key, value in terms.items():
        if value is not None:
            expect(key, value, *_TERM_TYPES.get(key, (int, str)))
            check(lib.query_set, made, text("a term", key), setting(key, value))
    return made


def put(record: Mapping[str, Any] | str | bytes, *flags: bool) -> Request:
    """`flags` are in the order of their bits."""
    expect("record", record, Mapping, str, bytes)
    for flag in flags:
        expect("a flag", flag, bool)
    if isinstance(record, Mapping):
        record = json.dumps(dict(record), allow_nan=False)
    data = record.encode() if isinstance(record, str) else record
    return lib.put_async, data, len(data), sum(flag << bit for bit, flag in enumerate(flags))


def _key(namespace: str, activation_id: str) -> tuple[bytes, bytes]:
    return text("namespace", namespace), text("activation_id", activation_id)


def get(namespace: str, activation_id: str, part: Part, wait: float | timedelta) -> Request:
    expect("part", part, str)
    expect("wait", wait, int, float, timedelta)
    if part not in _PARTS:
        raise Error("invalid", f"part must be one of {', '.join(_PARTS)}")
    wait_ms = (wait if isinstance(wait, timedelta) else timedelta(seconds=wait)) // _MS
    return (lib.get_within_async, *_key(namespace, activation_id), _PARTS.index(part), 0,
            int64("wait", wait_ms))


def delete(namespace: str, activation_id: str) -> Request:
    return (lib.delete_async, *_key(namespace, activation_id))


def tree(namespace: str, activation_id: str) -> Request:
    return lib.tree_async, query(namespace, {}), text("activation_id", activation_id)


def follow(namespace: str, token: str | None, terms: Mapping[str, Term]) -> Request:
    return lib.follow, query(namespace, terms), None if token is None else text("token", token)


def export(namespace: str | None) -> Request:
    return lib.export, None if namespace is None else text("namespace", namespace)


def next_page(terms: Mapping[str, Term], cursor: str) -> dict[str, Term]:
    """The cursor is already past what the first page skipped."""
    return {**terms, "skip": None, "cursor": cursor}
