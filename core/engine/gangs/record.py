"""What a gang writes on its pods, so that a restart resets no clock and forgets no start."""

from contextlib import suppress

import msgspec

from core.model import keys
from core.model.annotations import parse_time
from core.model.objects import Meta, Value
from core.model.tracked import TrackedPod

# A deadline that passed while no scheduler ran leaves this long to try once more.
LAST_TRY_SECONDS = 1


class Start(Value, frozen=True):
    """It rides on the Binding of every member.

    A member that waits carries it only if it came later, yet would pass for one of the starters.
    """

    # When a start that is still partial is released, and unused placeholders are deleted.
    deadline: float
    has_placeholders: bool = False
    # The youngest real pod of each group that took part. A start takes the oldest ones.
    last: dict[str, tuple[float, str]] = {}

    def includes(self, group: str, meta: Meta) -> bool:
        is_senior = group in self.last and seniority(meta) <= self.last[group]
        return is_senior and recorded_start(meta) != self

    def annotations(self) -> dict[str, str]:
        return {keys.GANG_START: msgspec.json.encode(self).decode()}


def seniority(meta: Meta) -> tuple[float, str]:
    return meta.created, meta.name


def recorded_start(meta: Meta) -> Start | None:
    with suppress(msgspec.DecodeError, RecursionError):
        return msgspec.json.decode(meta.annotations.get(keys.GANG_START, ""), type=Start)
    return None


def recorded_deadline(pod: TrackedPod) -> float | None:
    text = pod.notes.get(keys.GANG_DEADLINE, pod.pod.metadata.annotations.get(keys.GANG_DEADLINE))
    return parse_time(text)
