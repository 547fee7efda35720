"""What a check says."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum

_NAMED = 5


class Level(StrEnum):
    OK = "ok"
    NOTE = "note"  # Nothing is wrong, but only the operator can tell whether it is intended.
    WARNING = "warning"
    ERROR = "error"
    UNCHECKED = "unchecked"


@dataclass(frozen=True, slots=True)
class Finding:
    level: Level
    message: str
    fix: str = ""


def some(names: Collection[str]) -> str:
    """The first few, in order."""
    more = len(names) - _NAMED
    return ", ".join(sorted(names)[:_NAMED]) + (f" and {more} more" if more > 0 else "")
