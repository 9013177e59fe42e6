"""What calls give back, and what they raise."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property
from typing import Any, NamedTuple

Record = dict[str, Any]

MORE_NO, MORE_UNFINISHED = 0, 3


class Error(Exception):
    """A failed call. `status` is a stable name such as "not_found"."""

    def __init__(self, status: str, message: str, retriable: bool = False) -> None:
        super().__init__(status, message, retriable)
        self.status = status
        self.message = message
        self.retriable = retriable

    def __str__(self) -> str:
        return self.message


class Unfinished(Error):
    """A search used up its budget. `partial` is what it found, and `cursor` goes on from there."""

    def __init__(self, message: str, partial: Any, cursor: str | None) -> None:
        super().__init__("unfinished", message)
        self.args = (message, partial, cursor)  # from which pickle makes it again
        self.partial = partial
        self.cursor = cursor


class Answer(NamedTuple):
    """Who answered ("view", "primary", "both" or ""), why, and for how many request units."""

    source: str
    reason: str
    explanation: str
    charge: float


class Result(NamedTuple):
    """A copy of an actstore_result."""

    json: bytes
    records: int
    more: int
    cursor: str | None
    answer: Answer


class Page:
    """One page of a list. Unless `cursor` is None, matches may follow it."""

    def __init__(self, result: Result) -> None:
        self.json = result.json
        self.cursor = result.cursor
        self.unfinished = result.more == MORE_UNFINISHED
        self.answer = result.answer

    @cached_property
    def records(self) -> list[Record]:
        records: list[Record] = json.loads(self.json)
        return records

    def __repr__(self) -> str:
        return f"<Page of {len(self.records)}, cursor={self.cursor!r}>"


_collectors: ContextVar[tuple[list[Answer], ...]] = ContextVar("actstore_answers", default=())


@contextmanager
def answers() -> Iterator[list[Answer]]:
    """Collects the Answer of each call that succeeds in the block, or in tasks that it starts."""
    collected: list[Answer] = []
    before = _collectors.set((*_collectors.get(), collected))
    try:
        yield collected
    finally:
        _collectors.reset(before)


def noted(result: Result) -> Result:
    for collected in _collectors.get():
        collected.append(result.answer)
    return result


def _whole(result: Result, value: Any) -> Any:
    if result.more == MORE_UNFINISHED:
        raise Unfinished(result.answer.explanation, value, result.cursor)
    return value


def as_record(result: Result) -> Record:
    record: Record = _whole(result, json.loads(result.json))
    return record


def as_records(result: Result) -> list[Record]:
    records: list[Record] = _whole(result, json.loads(result.json))
    return records


def as_count(result: Result) -> int:
    return int(_whole(result, result.records))
