"""The metrics that dashboards and alerts written for YuniKorn read."""

from collections import Counter
from collections.abc import Iterator

from core.engine.questions.view import View
from core.engine.witness import Lap
from core.kube.deliveries import Kind, Outcome
from core.model.taints import Taint
from core.queues.accounts import resources_in
from core.server.journal.journal import Journal
from core.server.journal.timing import Stopwatch
from core.server.metrics.exposition import Labels, counter, gauge, histogram, name_part
from core.server.views.fullness import bands
from core.server.views.nodes import is_schedulable
from core.server.views.queues import maximum
from core.server.views.spelling import resource_name
from core.server.web.desk import Desk
from core.server.web.pacing import PAUSE

_S = "yunikorn_scheduler_"
_STATES = ("running", "resuming", "failing", "completing", "completed", "failed")
_TENTHS = ("[0,10%]", *(f"({start}%,{start + 10}%]" for start in range(10, 100, 10)))


def scrape(desk: Desk, health_taints: list[tuple[Taint, ...]]) -> Iterator[bytes]:
    journal, view = desk.journal, desk.view()
    yield from _totals(desk)
    closed = sum(not is_schedulable(taints) for taints in health_taints if taints)
    nodes = {"active": len(health_taints) - closed, "draining": closed}
    nodes["decommissioned"] = journal.nodes_removed
    yield from gauge(_S + "node", "Nodes by state.", _by("state", nodes))
    usage: dict[str, list[list[str]]] = {}
    for resource, tenths in (yield from bands(view)).items():
        usage.setdefault(name_part(resource_name(resource)), tenths)
    for name, tenths in usage.items():
        yield from gauge(
            f"{_S}{name}_node_usage_total",
            "Nodes by how much of this resource is allocated.",
            _by("range", dict(zip(_TENTHS, map(len, tenths), strict=True))),
        )
    yield from _latencies(journal.stopwatch)
    yield from _queues(view, journal)


def _totals(desk: Desk) -> Iterator[bytes]:
    journal, outcomes = desk.journal, desk.scheduler.outbox.outcomes
    attempts = {
        "allocated": journal.total.allocated,
        "released": journal.total.released,
        "rejected": outcomes[Kind.BIND, Outcome.REFUSED],
        "error": outcomes[Kind.BIND, Outcome.RETRIED],
    }
    yield from counter(
        _S + "container_allocation_attempt_total", "Pods given a node.", _by("state", attempts)
    )
    results = {"accepted": journal.accepted, "rejected": journal.rejected}
    results["new"] = sum(results.values())
    yield from counter(
        _S + "application_submission_total", "Applications seen.", _by("result", results)
    )
    counts = {state.lower(): n for state, n in journal.total.applications.items()}
    states = {state: counts.get(state, 0) for state in _STATES}
    yield from gauge(_S + "application_total", "Applications by state.", _by("state", states))


def _latencies(stopwatch: Stopwatch) -> Iterator[bytes]:
    """Their names say milliseconds, but YuniKorn's hold seconds too."""
    laps = stopwatch.laps
    for name, meaning, labels, figures in (
        ("scheduling_latency", "deciding on one pod", {}, stopwatch.attempts),
        ("scheduling_cycle", "one slice of decisions", {}, laps[Lap.CYCLE]),
        ("trynode_latency", "looking for a node", {}, laps[Lap.TRY]),
        ("trynode_evaluation", "looking for a node", {}, laps[Lap.TRY]),
        ("trypreemption_latency", "looking for victims", {}, laps[Lap.PREEMPTION]),
        ("node_sorting_latency", "finding whose turn it is", {"level": "queue"}, laps[Lap.TURN]),
    ):
        yield from histogram(
            f"{_S}{name}_milliseconds", f"Seconds spent on {meaning}.", [(labels, figures)]
        )


def _queues(view: View, journal: Journal) -> Iterator[bytes]:
    by_queue = list(journal.by_queue.items())
    yield from gauge(
        "yunikorn_queue_app",
        "A queue's applications by state.",
        (
            ({"queue": path, "state": state.lower()}, n)
            for path, counts in by_queue
            for state, n in list(counts.applications.items())
        ),
    )
    yield from gauge("yunikorn_queue_resource", "A queue's resources.", _resources(view))
    # Paths that differ only in punctuation share a name.
    containers: dict[str, Counter[str]] = {}
    for path, counts in by_queue:
        if counts.allocated:
            total = containers.setdefault(name_part(path), Counter())
            total.update(allocated=counts.allocated, released=counts.released)
        yield PAUSE
    for name, total in containers.items():
        yield from counter(
            f"yunikorn_{name}_queue_container", "This queue's pods.", _by("state", total)
        )


def _resources(view: View) -> Iterator[tuple[Labels, float]]:
    for queue in view.ledger.tree:
        terms = queue.terms
        states = {
            "guaranteed": terms.guaranteed,
            "max": maximum(view, queue),
            # A zero draws a line at the bottom of a chart, where no series would leave a gap.
            "allocated": {"cpu": 0, "memory": 0, "pods": 0} | resources_in(queue.account.used),
            "pending": {"cpu": 0, "memory": 0, "pods": 0} | queue.pending,
            "preempting": dict(queue.account.leaving),
            "maxRunningApps": {"apps": most} if (most := terms.quota.max_applications) else {},
        }
        for state, amounts in states.items():
            for name, amount in amounts.items():
                yield {"queue": queue.path, "state": state, "resource": resource_name(name)}, amount


def _by(label: str, counts: dict[str, int]) -> list[tuple[Labels, float]]:
    return [({label: value}, n) for value, n in counts.items()]
