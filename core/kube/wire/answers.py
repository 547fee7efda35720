"""What a list or a watch holds, however it was spelled."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, Protocol

from core.model.objects import ApiObject, Meta, Value


class Unreadable(Value, frozen=True):
    """As much as can be read of an object that does not decode."""

    metadata: Meta
    cause: str


class Page(NamedTuple):
    version: str
    next: str
    items: Iterable[ApiObject | Unreadable]


class Reader(Protocol):
    """For one kind of object. All of it raises `ValueError` for what no API server would send."""

    def page(self, body: bytearray) -> Page: ...

    def events(self, buffer: bytearray, fresh: int) -> Iterator[tuple[str, ApiObject | Unreadable]]:
        """Take the whole events out of a buffer that has just grown by `fresh` bytes.

        An `ERROR` event is raised as `ApiError`.
        """
