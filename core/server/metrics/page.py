"""Corral's own metrics. No label takes its values from pods, applications or users."""

from collections import Counter
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest

from core.kube.deliveries import Kind, Outcome
from core.model.nodes import Health, health_of
from core.model.reasons import Reason
from core.model.taints import Taint
from core.server.journal.journal import Journal
from core.server.metrics import yunikorn
from core.server.metrics.exposition import counter, gauge, histogram
from core.server.scheduler import Scheduler
from core.server.views import nodes
from core.server.views.waiting import waiting_pods
from core.server.web.desk import Desk
from core.server.web.pacing import PAUSE

_PROCESS = CollectorRegistry()
ProcessCollector(registry=_PROCESS)


def scrape(desk: Desk) -> Iterator[bytes]:
    scheduler = desk.scheduler
    yield generate_latest(_PROCESS)
    yield from gauge(
        "corral_ready",
        "1 while every watch is up to date. Nothing is decided otherwise.",
        [({}, scheduler.is_current)],
    )
    yield from gauge(
        "corral_leader",
        "1 while this replica holds the Lease and may write.",
        [({}, scheduler.is_leader)],
    )
    yield from counter("corral_audits_total", "Audits of the books.", [({}, scheduler.audits)])
    yield from counter(
        "corral_audit_drifts_total",
        "Audits that found the books wrong, after which they were rebuilt. Each is a bug.",
        [({}, scheduler.rebuilds)],
    )
    yield from counter(
        "corral_evictions_total", "Evictions that were ordered.", [({}, desk.journal.evictions)]
    )
    yield from _writes(scheduler)
    # Half a list would read as a cluster that has lost its nodes.
    if scheduler.synced:
        view, healths = desk.view(), {}
        for node, row in nodes.present(view):
            healths[row.name] = health_of(node)
            yield PAUSE
        yield from _nodes(healths)
        # Queries add up whatever they find, as those written for YuniKorn's one replica do.
        if scheduler.is_leader:
            yield from _waiting(desk.journal)
            yield from yunikorn.scrape(desk, [taints for _, taints in healths.values()])


def _writes(scheduler: Scheduler) -> Iterator[bytes]:
    outbox = scheduler.outbox
    yield from counter(
        "corral_binds_total",
        "Binds that the API server confirmed.",
        [({}, outbox.outcomes[Kind.BIND, Outcome.OK])],
    )
    yield from counter(
        "corral_writes_total",
        "Attempts to write to the API server.",
        (
            ({"kind": kind, "outcome": outcome}, outbox.outcomes[kind, outcome])
            for kind in Kind
            for outcome in Outcome
        ),
    )
    yield from gauge(
        "corral_writes_unfinished",
        "Writes that are queued, in flight or waiting to be retried.",
        (({"kind": kind}, outbox.unfinished(kind)) for kind in Kind),
    )


def _nodes(healths: dict[str, tuple[Health, tuple[Taint, ...]]]) -> Iterator[bytes]:
    counts = Counter(health for health, _ in healths.values())
    yield from gauge(
        "corral_nodes", "Nodes by health.", (({"health": each}, counts[each]) for each in Health)
    )
    yield from gauge(
        "corral_node_health",
        "1 for the health that each node is in.",
        (({"node": name, "health": health}, 1) for name, (health, _) in healths.items()),
    )
    yield from gauge(
        "corral_node_health_taint",
        "1 for each taint behind a node's health.",
        (
            ({"node": name, "key": taint.key, "effect": taint.effect}, 1)
            for name, (_, taints) in healths.items()
            for taint in taints
        ),
    )


def _waiting(journal: Journal) -> Iterator[bytes]:
    counts: Counter[str] = Counter()
    by_queue: Counter[tuple[str, str]] = Counter()
    longest: dict[str, float] = dict.fromkeys(Reason, 0.0)
    now = journal.clock()
    for each in (yield from waiting_pods(journal)):
        counts[each.reason] += each.count
        if each.reason:
            longest[each.reason] = max(longest[each.reason], now - each.pod.pod.metadata.created)
            if queue := each.story.queue:
                by_queue[queue, each.reason] += each.count
        yield PAUSE
    yield from gauge(
        "corral_pods_waiting",
        "Pods that were tried and wait, by the reason that they give.",
        (({"reason": reason}, counts[reason]) for reason in Reason),
    )
    yield from gauge(
        "corral_pods_untried", "Pods that wait for their first try.", [({}, counts[""])]
    )
    yield from gauge(
        "corral_queue_pods_waiting",
        "Pods that were tried and wait, by queue and reason.",
        (({"queue": queue, "reason": reason}, n) for (queue, reason), n in by_queue.items()),
    )
    yield from gauge(
        "corral_longest_wait_seconds",
        "The age of the oldest pod that gives each reason.",
        (({"reason": reason}, seconds) for reason, seconds in longest.items()),
    )
    yield from histogram(
        "corral_pod_wait_seconds",
        "From a pod's creation to its bind, by the reason that it gave last.",
        (({"reason": reason}, waits) for reason, waits in journal.waits.items()),
    )
