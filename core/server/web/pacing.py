"""Answering questions on the loop that schedules, without holding it up.

An answer is a generator of bytes that does little between two yields. It is run a slice at a time,
and while pods wait to be bound all the answers of one `Pacer` share a few percent of the time.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Generator, Iterator, Sequence
from contextlib import asynccontextmanager
from typing import TypeVar

_Result = TypeVar("_Result")
_Item = TypeVar("_Item")
# Work that ends in a value. It yields nothing but chances to pause.
Work = Generator[bytes, None, _Result]
PAUSE = b""

SLICE_SECONDS = 0.002
_BUSY_SHARE = 0.03
_NAP_SECONDS = 0.05


def batches(items: Sequence[_Item], size: int) -> Iterator[Sequence[_Item]]:
    return (items[start : start + size] for start in range(0, len(items), size))


class Pacer:
    def __init__(self, is_busy: Callable[[], bool], saves_seconds: float) -> None:
        """It saves up its share of that long, so that an answer now and then need not wait."""
        self._is_busy = is_busy
        self._saves_seconds = saves_seconds
        self._turn = asyncio.Lock()
        self._rested_at = 0.0

    async def slice(self, answer: Iterator[bytes]) -> tuple[bytes, bool]:
        """The next part of an answer, and whether it is the last."""
        async with self._paced():
            parts, deadline = [], time.perf_counter() + SLICE_SECONDS
            for part in answer:
                parts.append(part)
                if time.perf_counter() >= deadline:
                    return b"".join(parts), False
            return b"".join(parts), True

    async def in_thread(self, work: Callable[[], _Result]) -> _Result:
        """For work that cannot pause, and reads nothing of the engine's."""
        async with self._paced():
            return await asyncio.to_thread(work)

    @asynccontextmanager
    async def _paced(self) -> AsyncIterator[None]:
        async with self._turn:
            await asyncio.sleep(0)
            while self._is_busy():
                if (rest := self._rested_at - time.monotonic()) <= 0:
                    break
                await asyncio.sleep(min(rest, _NAP_SECONDS))
            began = time.monotonic()
            owed_from = min(max(self._rested_at, began - self._saves_seconds), began)
            try:
                yield
            finally:
                self._rested_at = owed_from + (time.monotonic() - began) / _BUSY_SHARE
