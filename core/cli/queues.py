"""`corral queues`."""

from core.cli.options import Context, Kubeconfig, Output, OutputFormat, SystemNamespace
from core.model.keys import SYSTEM_NAMESPACE


def queues(
    output: OutputFormat = Output.TABLE,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    system_namespace: SystemNamespace = SYSTEM_NAMESPACE,
) -> None:
    """Show the tree of queues, with what each uses, is guaranteed and may use."""
    import json

    import typer

    from core.cli.queue_table import print_queues
    from core.cli.terminal import plain
    from core.kube.credentials import Credentials
    from core.server.queues import summary
    from core.server.sources import snapshot

    engine = snapshot(Credentials(kubeconfig, context), system_namespace)
    root = engine.queues()
    for warning in engine.settings_warnings():
        typer.echo(f"Warning: {plain(warning)}", err=True)
    if output is Output.JSON:
        print(json.dumps(summary(root), indent=2))
    else:
        print_queues(root)
