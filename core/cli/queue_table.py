"""Queues as a table, indented by depth. Each line has its queue's full path, for grep."""

from collections.abc import Iterator

import typer

from core.cli.table import amounts, print_table, short
from core.engine.reports import QueueReport
from core.model.resources import Amounts

_HEADINGS = ("QUEUE", "STATE", "APPS", "CPU", "MEMORY", "OTHER", "PENDING")
_LEGEND = "APPS is running/max, and resources are used/guaranteed/max; - is not set."


def print_queues(root: QueueReport) -> None:
    print_table(_HEADINGS, list(_rows(root, 0)), {"Draining": "yellow"})
    typer.echo(_LEGEND, err=True)


def _rows(queue: QueueReport, depth: int) -> Iterator[tuple[str, ...]]:
    quota = queue.terms.quota
    # Every pod uses one of `pods`, which is worth showing only against a limit.
    others = {*queue.used} - {"pods"} | {*queue.terms.guaranteed, *quota.max}
    yield (
        "  " * depth + queue.path,
        queue.state,
        f"{queue.running_applications}/{quota.max_applications or '-'}",
        _usage(queue, "cpu"),
        _usage(queue, "memory"),
        ",".join(f"{name}={_usage(queue, name)}" for name in sorted(others - {"cpu", "memory"})),
        amounts(queue.pending),
    )
    for child in queue.children:
        yield from _rows(child, depth + 1)


def _usage(queue: QueueReport, resource: str) -> str:
    def limit(of: Amounts) -> str:
        return short(resource, of[resource]) if resource in of else "-"

    used = short(resource, queue.used.get(resource, 0))
    return f"{used}/{limit(queue.terms.guaranteed)}/{limit(queue.terms.quota.max)}"
