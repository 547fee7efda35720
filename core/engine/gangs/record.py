"""What a gang writes on its pods, so that a restart resets no clock and forgets no start."""

from contextlib import suppress
from datetime import UTC, datetime

import msgspec

from core.model import keys
from core.model.objects import Meta, Value


class Start(Value, frozen=True):
    """It rides on the Binding of every member."""

    # When a start that is still partial is released, and unused placeholders are deleted.
    deadline: float
    has_placeholders: bool = False
    # The youngest real pod of each group that took part. A start takes the oldest ones.
    last: dict[str, tuple[float, str]] = {}

    def includes(self, group: str, meta: Meta) -> bool:
        return group in self.last and seniority(meta) <= self.last[group]

    def annotations(self) -> dict[str, str]:
        return {keys.GANG_START: msgspec.json.encode(self).decode()}


def seniority(meta: Meta) -> tuple[float, str]:
    return meta.created, meta.name


def recorded_start(meta: Meta) -> Start | None:
    with suppress(msgspec.DecodeError, RecursionError):
        return msgspec.json.decode(meta.annotations.get(keys.GANG_START, ""), type=Start)
    return None


def deadline_note(deadline: float) -> dict[str, str]:
    """For the originator of a gang that has yet to start."""
    return {keys.GANG_DEADLINE: datetime.fromtimestamp(deadline, UTC).isoformat()}


def recorded_deadline(meta: Meta) -> float | None:
    with suppress(ValueError):
        if (time := datetime.fromisoformat(meta.annotations.get(keys.GANG_DEADLINE, ""))).tzinfo:
            return time.timestamp()
    return None
