"""Nodes as a table: one line for each, never wrapped or cut, so that grep and awk work on it."""

import typer

from core.cli.terminal import plain
from core.engine.reports import NodeReport
from core.model.nodes import Health
from core.model.quantity import format_amount

_HEADINGS = ("NAME", "HEALTH", "CPU", "MEMORY", "PODS", "DEVICES", "HEALTH-TAINTS", "OTHER-TAINTS")
_COLOURS = {
    Health.UNAVAILABLE: "red",
    Health.CORDONED: "yellow",
    Health.DEGRADED: "yellow",
    Health.HEALTHY: "green",
}


def print_nodes(reports: list[NodeReport]) -> None:
    rows = [[plain(cell) or "-" for cell in _row(report)] for report in reports]
    widths = [max(map(len, column)) for column in zip(_HEADINGS, *rows, strict=True)]
    typer.secho("  ".join(map(str.ljust, _HEADINGS, widths)).rstrip(), bold=True)
    for report, row in zip(reports, rows, strict=True):
        name, health, *rest = map(str.ljust, row, widths)
        typer.echo("  ".join([name, typer.style(health, _COLOURS[report.health]), *rest]).rstrip())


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
    return f"{_short(resource, used)}/{_short(resource, report.allocatable.get(resource, 0))}"


def _short(resource: str, amount: int) -> str:
    """Real nodes report memory such as 16302648Ki, which no one can read at a glance."""
    if resource == "memory" and amount >= 2**30:
        return f"{amount / 2**30:.1f}".removesuffix(".0") + "Gi"
    return format_amount(resource, amount)
