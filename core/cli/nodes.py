"""`corral nodes`."""

import typer

from core.cli import options
from core.cli.options import Output
from core.cli.printing import print_data
from core.cli.source import Source
from core.model.keys import SYSTEM_NAMESPACE


def nodes(
    output: options.OutputFormat = Output.TABLE,
    file: options.From = None,
    namespace: options.IgnoredNamespace = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
    system_namespace: options.SystemNamespace = SYSTEM_NAMESPACE,
) -> None:
    """Show each node's health, its taints and the room in use."""
    from core.cli.node_table import print_nodes
    from core.server.views.nodes import summary

    reports = Source(file, kubeconfig, context, system_namespace).snapshot().engine().nodes()
    if output is not Output.TABLE:
        print_data([summary(report) for report in reports], output)
    elif reports:
        print_nodes(reports)
    else:
        typer.echo("The cluster has no nodes.", err=True)
