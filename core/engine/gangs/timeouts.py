"""What becomes of a gang that has not started whole by its deadline."""

from core.engine.gangs.gang import Gang
from core.engine.removals import Removals
from core.engine.workbench import Workbench
from core.model.actions import Notify

FAILED = "ResourceReservationTimeout"


def time_out(bench: Workbench, removals: Removals, gang: Gang) -> None:
    """A declared gang fails no pod: it lets go of what it holds, and waits for another start."""
    spec = gang.spec
    assert spec
    message = f"Gang {gang.name} did not start within {spec.timeout_seconds:g} s"
    if spec.is_hard or (spec.is_declared and gang.start):
        message += "."
    elif spec.is_declared:
        message += ", so it now goes without placeholders."
    else:
        message += ", so its pods are now placed one by one."
    report(bench, gang, "GangSchedulingFailed", message, warning=True)
    bench.books.witness.gang_timed_out(list(gang.groups), is_hard=spec.is_hard)
    for spare in list(gang.spares()):
        removals.delete(spare)
    # The originator goes last: it carries the deadline, should the scheduler restart now.
    for pod in reversed(list(gang.groups)):
        if pod.node and (spec.is_hard or spec.is_declared):
            removals.delete(pod)
            bench.actions.append(Notify(pod.pod, FAILED, "Releasing", message, warning=True))
        elif spec.is_hard:
            removals.fail(pod, FAILED, message)


def report(bench: Workbench, gang: Gang, action: str, note: str, *, warning: bool = False) -> None:
    """An Event on the originator, in YuniKorn's words."""
    if originator := gang.originator:
        bench.actions.append(Notify(originator.pod, "GangScheduling", action, note, warning))
