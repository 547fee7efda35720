"""`corral simulate`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from core.cli import options
from core.cli.files import reading
from core.cli.options import Output
from core.cli.printing import print_data, warn
from core.cli.source import Source
from core.cli.terminal import plain
from core.model.errors import InvalidInput

_CURRENT = "current"


@options.with_source
def simulate(
    source: Source,
    trace_file: Annotated[
        Path,
        typer.Argument(
            metavar="TRACE",
            allow_dash=True,
            help="A CSV with the columns arrival, duration, cpu, memory, gpu, queue and others.",
        ),
    ],
    files: Annotated[
        list[Path] | None,
        typer.Option(
            "--filename",
            "-f",
            metavar="FILE",
            help="A queue file or ConfigMaps to compare with the current. May be repeated.",
        ),
    ] = None,
    output: options.OutputFormat = Output.TABLE,
    namespace: options.IgnoredNamespace = None,
) -> None:
    """Replay a trace on the cluster's nodes, and compare settings."""
    from core.cli.comparison import print_comparison
    from core.config.documents import MAX_CHARACTERS
    from core.model.nodes import Node
    from core.simulate.proposal import Proposal
    from core.simulate.replay import replay
    from core.simulate.statistics import figures
    from core.simulate.trace import MAX_BYTES, read_trace

    with reading(trace_file, MAX_BYTES) as text:
        trace = read_trace(text)
    warn(*trace.warnings)
    proposals = {_CURRENT: Proposal(source.system_namespace)}
    for path in files or ():
        name = f"./{path}" if str(path) == _CURRENT else str(path)
        proposals[name] = proposal = Proposal(source.system_namespace)
        with reading(path, MAX_CHARACTERS) as text:
            proposal.read(text, lambda: "default")
            if proposal.workloads:
                raise InvalidInput("it holds a workload, and those come from the trace")
    snapshot = source.snapshot()
    if not any(isinstance(each, Node) for each in snapshot.objects):
        raise InvalidInput("there are no nodes to run the trace on")

    runs, pods = [], sum(each.pods for each in trace.arrivals)
    for name, proposal in proposals.items():
        with typer.progressbar(
            length=pods,
            label=plain(name),
            file=sys.stderr,
            hidden=not sys.stderr.isatty(),
            update_min_steps=pods // 200 + 1,
        ) as bar:
            result = replay(snapshot, proposal, trace.arrivals, bar.update)
            bar.update(pods)
        warn(*proposal.notes)
        runs.append({"configuration": name, **figures(result)})
    if output is Output.TABLE:
        print_comparison(runs)
    else:
        print_data(runs, output)
