"""Replays side by side: a table by queue, and a chart of each one over time."""

from math import ceil

import typer

from core.cli.printing import span
from core.cli.table import print_table
from core.cli.terminal import plain
from core.simulate.manifests import Json
from core.simulate.statistics import TOTAL

_BLOCKS = " ▁▂▃▄▅▆▇█"
_WAITS = ("mean", "median", "p95", "max")


def print_comparison(runs: list[Json]) -> None:
    names = sorted({name for run in runs for name in run["timeline"]["utilisation"]})
    headings = ["QUEUE", "CONFIGURATION", "PODS", "FINISHED", "EVICTIONS"]
    headings += (f"{key.upper()}-WAIT" for key in _WAITS)
    rows = [_row(run["configuration"], queue, names) for run in runs for queue in run["queues"]]
    rows.sort(key=lambda row: (row[0] == TOTAL, row[0]))
    print_table([*headings, *(name.rpartition("/")[2].upper() for name in names)], rows, {})
    # One scale for all, so that equal heights mean equal numbers.
    most = max(max(run["timeline"]["waitingPods"]) for run in runs)
    width = max(map(len, (*names, "waiting")))
    for run in runs:
        typer.secho(f"\n{plain(run['configuration'])}, over {span(run['seconds'])}", bold=True)
        for name, shares in run["timeline"]["utilisation"].items():
            typer.echo(f"  {name:{width}} {_chart(shares, 1, 'cyan')} up to {max(shares):.0%}")
        waiting = run["timeline"]["waitingPods"]
        peak = f"up to {ceil(max(waiting))} pod(s)"
        typer.echo(f"  {'waiting':{width}} {_chart(waiting, most, 'yellow')} {peak}")
        for each in run["neverRan"]:
            typer.echo(plain("  {pods} pod(s) never ran, {reason}: {example}".format(**each)))


def _row(configuration: str, queue: Json, names: list[str]) -> list[str]:
    waits = queue["waitSeconds"]
    return [
        queue["queue"],
        configuration,
        *(str(queue[key]) for key in ("pods", "finished", "evictions")),
        *(span(waits[key]) if waits else "" for key in _WAITS),
        *(f"{queue['utilisation'].get(name, 0):.1%}" for name in names),
    ]


def _chart(values: list[float], top: float, colour: str) -> str:
    steps = len(_BLOCKS) - 1
    bars = "".join(_BLOCKS[min(ceil(steps * each / (top or 1)), steps)] for each in values)
    return f"|{typer.style(bars, colour)}|"
