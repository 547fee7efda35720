"""What becomes of a gang that has not started whole by its deadline."""

from core.engine.gangs.gang import Gang
from core.engine.removals import Removals
from core.engine.workbench import Workbench
from core.model.actions import Notify

FAILED = "ResourceReservationTimeout"


def time_out(bench: Workbench, removals: Removals, gang: Gang) -> None:
    assert gang.spec
    message = f"Gang {gang.name} did not start within {gang.spec.timeout_seconds:g} s"
    message += "." if gang.spec.is_hard else ", so its pods are now placed one by one."
    report(bench, gang, "GangSchedulingFailed", message, warning=True)
    bench.books.witness.gang_timed_out(list(gang.groups), is_hard=gang.spec.is_hard)
    for spare in list(gang.spares()):
        removals.delete(spare)
    if gang.spec.is_hard:
        gang.veteran = ""
        # The originator goes last: it carries the deadline, should the scheduler restart now.
        for pod in reversed(list(gang.groups)):
            if pod.node:
                removals.delete(pod)
                bench.actions.append(Notify(pod.pod, FAILED, "Releasing", message, warning=True))
            else:
                removals.fail(pod, FAILED, message)


def report(bench: Workbench, gang: Gang, action: str, note: str, *, warning: bool = False) -> None:
    """An Event on the originator, in YuniKorn's words."""
    if originator := gang.originator:
        bench.actions.append(Notify(originator.pod, "GangScheduling", action, note, warning))
