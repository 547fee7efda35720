"""Waiting for a condition, with a deadline."""

import time
from collections.abc import Callable
from typing import TypeVar

from core.sandbox.errors import SandboxError

T = TypeVar("T")

_FIRST_PAUSE_SECONDS = 0.01
_LONGEST_PAUSE_SECONDS = 0.2


def wait_for(check: Callable[[], T | None], what: str, timeout: float = 60) -> T:
    """Call `check` until it returns something true, and return that. Its errors pass through."""
    deadline = time.monotonic() + timeout
    pause = _FIRST_PAUSE_SECONDS
    while not (result := check()):
        if time.monotonic() >= deadline:
            raise SandboxError(f"gave up after {timeout:g} s of waiting for {what}")
        time.sleep(pause)
        pause = min(pause * 1.5, _LONGEST_PAUSE_SECONDS)
    return result
