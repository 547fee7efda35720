"""Words and times as annotations spell them."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime

# Any of these can be written back, whatever its zone.
_YEARS = range(1971, 9999)


def trimmed(text: str) -> str:
    """Without the byte-order mark and the space that editors leave around a value."""
    return text.removeprefix("\ufeff").strip()


def word_in(annotations: Mapping[str, str], name: str) -> str:
    return trimmed(annotations.get(name, ""))


def is_true(text: str) -> bool:
    """For a flag that anything else leaves off."""
    return text.strip().lower() in ("true", "t", "1")


def format_time(unix_seconds: float | None) -> str | None:
    """`None` stays as it is, since that removes an annotation."""
    return None if unix_seconds is None else datetime.fromtimestamp(unix_seconds, UTC).isoformat()


def parse_time(text: str | None) -> float | None:
    """In Unix seconds. A time without a zone, or one that makes no sense, counts as absent."""
    with suppress(ValueError):
        if text and (time := datetime.fromisoformat(text.strip())).tzinfo and time.year in _YEARS:
            return time.timestamp()
    return None
