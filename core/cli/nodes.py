"""`corral nodes`."""

import typer

from core.cli import options
from core.cli.options import Output
from core.cli.printing import print_data
from core.cli.source import Source


@options.with_source
def nodes(
    source: Source,
    output: options.OutputFormat = Output.TABLE,
    namespace: options.IgnoredNamespace = None,
) -> None:
    """Show each node's health, its taints and the room in use."""
    from core.cli.node_table import print_nodes
    from core.server.views.nodes import summary

    reports = source.snapshot().engine().nodes()
    if output is not Output.TABLE:
        print_data([summary(report) for report in reports], output)
    elif reports:
        print_nodes(reports)
    else:
        typer.echo("The cluster has no nodes.", err=True)
