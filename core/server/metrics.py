"""Prometheus metrics. All are worked out at scrape time, so scheduling pays nothing for them."""

from collections import Counter
from collections.abc import Iterable, Iterator

from prometheus_client import CollectorRegistry, Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from core.kube.deliveries import Kind, Outcome
from core.model.nodes import Health
from core.model.reasons import Reason
from core.server.scheduler import Scheduler


def registry_for(scheduler: Scheduler) -> CollectorRegistry:
    registry = CollectorRegistry()
    registry.register(_SchedulerCollector(scheduler))
    ProcessCollector(registry=registry)
    return registry


class _SchedulerCollector(Collector):
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler

    def collect(self) -> Iterator[Metric]:
        yield GaugeMetricFamily(
            "corral_ready",
            "1 while every watch is up to date. Nothing is decided otherwise.",
            int(self._scheduler.is_current),
        )
        yield GaugeMetricFamily(
            "corral_leader",
            "1 while this replica holds the Lease and may write.",
            int(self._scheduler.is_leader),
        )
        yield CounterMetricFamily("corral_audits", "Audits of the books.", self._scheduler.audits)
        yield CounterMetricFamily(
            "corral_audit_drifts",
            "Audits that found the books wrong, after which they were rebuilt. Each is a bug.",
            self._scheduler.rebuilds,
        )
        yield from self._writes()
        # Half a list would read as a cluster that has lost its nodes.
        if self._scheduler.synced:
            yield from self._cluster()

    def _writes(self) -> Iterator[Metric]:
        outbox = self._scheduler.outbox
        yield CounterMetricFamily(
            "corral_binds",
            "Binds that the API server confirmed.",
            outbox.outcomes[Kind.BIND, Outcome.OK],
        )
        writes = CounterMetricFamily(
            "corral_writes", "Attempts to write to the API server.", labels=["kind", "outcome"]
        )
        for kind in Kind:
            for outcome in Outcome:
                writes.add_metric([kind, outcome], outbox.outcomes[kind, outcome])
        yield writes
        yield _gauge(
            "corral_writes_unfinished",
            "Writes that are queued, in flight or waiting to be retried.",
            ["kind"],
            (([kind], outbox.unfinished(kind)) for kind in Kind),
        )

    def _cluster(self) -> Iterator[Metric]:
        engine = self._scheduler.engine
        reports, waiting = engine.nodes(), engine.waiting()
        by_health = Counter(report.health for report in reports)
        yield _gauge(
            "corral_nodes",
            "Nodes by health.",
            ["health"],
            (([health], by_health[health]) for health in Health),
        )
        yield _gauge(
            "corral_node_health",
            "1 for the health that each node is in.",
            ["node", "health"],
            (([report.node.metadata.name, report.health], 1) for report in reports),
        )
        yield _gauge(
            "corral_node_health_taint",
            "1 for each taint behind a node's health.",
            ["node", "key", "effect"],
            (
                ([report.node.metadata.name, taint.key, taint.effect], 1)
                for report in reports
                for taint in report.health_taints
            ),
        )
        yield _gauge(
            "corral_pods_waiting",
            "Pods that were tried and wait, by the reason that they give.",
            ["reason"],
            (([reason], waiting[reason]) for reason in Reason),
        )


def _gauge(
    name: str, meaning: str, labels: list[str], samples: Iterable[tuple[list[str], int]]
) -> Metric:
    gauge = GaugeMetricFamily(name, meaning, labels=labels)
    for values, number in samples:
        gauge.add_metric(values, number)
    return gauge
