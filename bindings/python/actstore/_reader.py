"""The state of a stream, apart from how its batches are waited for."""

from __future__ import annotations

import json
import time
from collections import deque
from ctypes import byref, c_char_p, c_void_p
from typing import Generic, TypeVar

from ._answers import MORE_NO, Error, Record, Result, noted
from ._handle import Call, Handle
from ._native import Stream, lib
from ._requests import Request, expect

NEXT_BATCH: Request = (lib.stream_next_async,)
_NAP_S = 0.05  # how soon a resting follower notices a cancel or a close

Pending = TypeVar("Pending")


class Reader(Generic[Pending]):
    """The C stream moves on when a batch ends, even if its caller was interrupted and has gone. So
    the batch stays `pending` until its records are in `records`."""

    def __init__(self, handle: Handle, request: Request, interval: float | None = None) -> None:
        """A follower has an `interval`."""
        self.handle = handle
        self.interval = interval
        self.pending: Pending | None = None
        self.records: deque[Record] = deque()
        self.caught_up = False
        self._due = 0.0
        self._stream = Stream()
        self.pointer = c_void_p()
        if interval is not None:
            expect("interval", interval, int, float)
        handle.stream_pointers[id(self)] = self.pointer
        handle.call(request[0], handle.pointer, *request[1:], byref(self._stream))
        self.pointer.value = self._stream.value
        self._token_before = self._token_after = self._read_token()

    @property
    def token(self) -> str:
        return self._token_before if self.records else self._token_after

    def nap_s(self) -> float:
        """How long a follower should sleep now, or 0 if the next batch is due."""
        return min(max(self._due - time.monotonic(), 0), _NAP_S)

    def take_all(self) -> list[Record]:
        records, self.records = list(self.records), deque()
        return records

    def check_idle(self, pending: Call) -> None:
        if pending in self.handle.calls:
            raise Error("misuse", "another thread or task is waiting for this iterator")

    def accept(self, outcome: Result | Error, abandoned: bool) -> None:
        """Takes the end of the pending batch. If it was `abandoned`, nobody wants its failure."""
        if isinstance(outcome, Error):
            self.pending, self.caught_up = None, False
            if not abandoned:
                raise outcome
            return
        records, token = deque(json.loads(noted(outcome).json)), self._read_token()
        if outcome.more == MORE_NO:
            self._due = time.monotonic() + (self.interval or 0)
        self._token_before = self._token_after
        self.records, self._token_after, self.caught_up, self.pending = (
            records, token, outcome.more == MORE_NO, None)

    def _read_token(self) -> str:
        token = c_char_p()
        if self.interval is not None:
            self.handle.call(lib.stream_token, self.pointer, byref(token))
        return (token.value or b"").decode()

    def __del__(self) -> None:
        self.handle.stream_pointers.pop(id(self), None)
