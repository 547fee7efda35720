"""Nodes as a table."""

from core.cli.table import print_table, short
from core.engine.reports import NodeReport
from core.model.nodes import Health

_HEADINGS = ("NAME", "HEALTH", "CPU", "MEMORY", "PODS", "DEVICES", "HEALTH-TAINTS", "OTHER-TAINTS")
_COLOURS: dict[str, str] = {
    Health.UNAVAILABLE: "red",
    Health.CORDONED: "yellow",
    Health.DEGRADED: "yellow",
    Health.HEALTHY: "green",
}


def print_nodes(reports: list[NodeReport]) -> None:
    print_table(_HEADINGS, [_row(report) for report in reports], _COLOURS)


def _row(report: NodeReport) -> tuple[str, ...]:
    devices = sorted(name for name, total in report.allocatable.items() if total and "/" in name)
    return (
        report.node.metadata.name,
        report.health,
        *(_usage(report, name) for name in ("cpu", "memory", "pods")),
        ",".join(f"{name}={_usage(report, name)}" for name in devices),
        ",".join(map(str, report.health_taints)),
        ",".join(str(each) for each in report.node.taints if each not in report.health_taints),
    )


def _usage(report: NodeReport, resource: str) -> str:
    used = report.allocated.get(resource, 0) + report.occupied.get(resource, 0)
    return f"{short(resource, used)}/{short(resource, report.allocatable.get(resource, 0))}"
