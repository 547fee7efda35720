"""The latest events, numbered, in YuniKorn's vocabulary."""

import time
import uuid
from collections import deque
from enum import IntEnum
from itertools import islice

from core.model.resources import Amounts

KEPT_EVENTS = 100_000


class Subject(IntEnum):
    APPLICATION = 2
    NODE = 3
    QUEUE = 4


class Change(IntEnum):
    SET = 1
    ADD = 2
    REMOVE = 3


class Detail(IntEnum):
    NONE = 0
    REQUEST_CANCELLED = 100
    REQUEST_TIMED_OUT = 102
    ALLOCATION = 200
    REQUEST = 201
    REJECTED = 202
    NEW = 203
    ACCEPTED = 204
    RUNNING = 206
    COMPLETING = 207
    COMPLETED = 208
    FAILING = 209
    FAILED = 210
    RESUMING = 211
    NODE_REMOVED = 300
    NODE_SCHEDULABLE = 302
    NODE_ALLOCATION = 303
    NODE_CAPACITY = 304
    QUEUE_DYNAMIC = 401
    QUEUE_MAX = 403
    QUEUE_GUARANTEED = 404
    QUEUE_APPLICATION = 405
    ALLOCATION_CANCELLED = 500
    ALLOCATION_PREEMPTED = 501
    ALLOCATION_TIMED_OUT = 502
    ALLOCATION_REPLACED = 503


# Unix nanoseconds, then the arguments of `Events.add`.
Event = tuple[int, Subject, str, Change, Detail, str, Amounts | None, str]


class Events:
    def __init__(self) -> None:
        # Numbers start again with each process, and this tells clients so.
        self.instance = str(uuid.uuid4())
        self.next_id = 0
        self._kept: deque[Event] = deque(maxlen=KEPT_EVENTS)

    @property
    def lowest_id(self) -> int:
        return self.next_id - len(self._kept)

    def add(
        self,
        subject: Subject,
        name: str,
        change: Change,
        detail: Detail,
        reference: str = "",
        amounts: Amounts | None = None,
        message: str = "",
    ) -> None:
        self._kept.append(
            (time.time_ns(), subject, name, change, detail, reference, amounts, message)
        )
        self.next_id += 1

    def read(self, first_id: int, count: int) -> list[Event]:
        """Nothing, if that first one is forgotten or yet to come."""
        if not self.lowest_id <= first_id < self.next_id:
            return []
        start = first_id - self.lowest_id
        return list(islice(self._kept, start, start + count))
