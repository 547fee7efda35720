"""`corral nodes`."""

import typer

from core.cli.options import Context, Kubeconfig, Output, OutputFormat, SystemNamespace
from core.model.keys import SYSTEM_NAMESPACE


def nodes(
    output: OutputFormat = Output.TABLE,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    system_namespace: SystemNamespace = SYSTEM_NAMESPACE,
) -> None:
    """Show each node's health, the taints behind it, and the room in use."""
    import json

    from core.cli.node_table import print_nodes
    from core.kube.credentials import Credentials
    from core.server.nodes import summary
    from core.server.sources import snapshot

    reports = snapshot(Credentials(kubeconfig, context), system_namespace).nodes()
    if output is Output.JSON:
        print(json.dumps([summary(report) for report in reports], indent=2))
    elif reports:
        print_nodes(reports)
    else:
        typer.echo("The cluster has no nodes.", err=True)
