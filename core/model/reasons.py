"""Why a pod waits: the reason on its `PodScheduled` condition, and the refusal behind it."""

from collections.abc import Hashable
from dataclasses import dataclass
from enum import StrEnum


class Reason(StrEnum):
    """A closed set, so it is safe as a metric label."""

    # Autoscalers buy nodes for this reason and no other.
    UNSCHEDULABLE = "Unschedulable"
    QUOTA_EXCEEDED = "QuotaExceeded"
    QUEUE_REJECTED = "QueueRejected"
    WAITING_FOR_GANG = "WaitingForGang"
    WAITING_FOR_TURN = "WaitingForTurn"
    WAITING_FOR_VOLUME = "WaitingForVolume"
    WAITING_FOR_TOPOLOGY = "WaitingForTopology"
    UNSUPPORTED = "Unsupported"
    SCHEDULER_ERROR = "SchedulerError"


@dataclass(frozen=True, slots=True)
class Refusal:
    reason: Reason
    message: str
    # Nodes ruled out, by cause. A pod is not rewritten when only these numbers move.
    counts: tuple[tuple[str, int], ...] = ()
    # Likewise for other messages with moving numbers: the part of it that stays.
    gist: Hashable = None
    eviction_could_help: bool = False
    new_node_could_help: bool = False
    # Whether a node with room for the pod could change it, and what else could.
    waits_for_room: bool = False
    topics: frozenset[Hashable] = frozenset()
    # Whether it rests on this pod's labels, so that others of its shape may fare better.
    personal: bool = False
    # Whether it is expected to pass within moments, so that an earlier one may stand.
    brief: bool = False

    def says_the_same(self, other: "Refusal | None") -> bool:
        """Whether `other` is still true enough: same reason, and no cause of its has gone.

        A further cause is no news. Each new node brings one, since it starts out not ready.
        """
        if other is None or other.reason is not self.reason:
            return False
        if self.counts and other.counts:
            return dict(self.counts).keys() >= dict(other.counts).keys()
        return self.gist == other.gist if self.gist else self.message == other.message
