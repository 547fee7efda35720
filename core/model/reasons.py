"""Why a pod waits, as its `PodScheduled` condition says it."""

from enum import StrEnum


class Reason(StrEnum):
    """A closed set, so it is safe as a metric label."""

    # Autoscalers buy nodes for this reason and no other.
    UNSCHEDULABLE = "Unschedulable"
    UNSUPPORTED = "Unsupported"
    SCHEDULER_ERROR = "SchedulerError"
