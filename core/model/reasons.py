"""Why a pod waits: the reason on its `PodScheduled` condition, and the refusal behind it."""

from collections.abc import Hashable
from dataclasses import dataclass
from enum import StrEnum


class Reason(StrEnum):
    """A closed set, so it is safe as a metric label. The manual lists the text under each."""

    UNSCHEDULABLE = "Unschedulable"
    """The pod is within its quotas, and no node can take it or its whole gang. Autoscalers add
    nodes for this reason and no other."""
    QUOTA_EXCEEDED = "QuotaExceeded"
    """It would exceed a limit of its queue, user or group, on resources or on the number of
    applications."""
    QUEUE_REJECTED = "QueueRejected"
    """No placement rule or ACL admits it. It runs once the configuration does."""
    WAITING_FOR_GANG = "WaitingForGang"
    """Its gang lacks members or its PodGroup, has yet to start, or has an invalid definition."""
    WAITING_FOR_TURN = "WaitingForTurn"
    """It fits only in room that is kept for another pod: a DaemonSet's, one that has preempted or
    is otherwise nominated, or one with a reservation. Or its namespace has used up its allowance of
    work on device claims."""
    WAITING_FOR_VOLUME = "WaitingForVolume"
    """A volume claim is missing or being bound, or a device claim or its class is missing."""
    WAITING_FOR_TOPOLOGY = "WaitingForTopology"
    """Its gang fits the cluster, but not the single rack or other domain that it requires."""
    UNSUPPORTED = "Unsupported"
    """It uses a field that Corral does not implement, or asks for more than 2^62 units of a
    resource. The message names which."""
    SCHEDULER_ERROR = "SchedulerError"
    """Its Binding or another write for it failed or was denied, and is being retried."""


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
