"""`corral queues`."""

from core.cli import options
from core.cli.options import Output
from core.cli.printing import print_data, warn
from core.cli.source import Source
from core.model.keys import SYSTEM_NAMESPACE


def queues(
    output: options.OutputFormat = Output.TABLE,
    file: options.From = None,
    namespace: options.IgnoredNamespace = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
    system_namespace: options.SystemNamespace = SYSTEM_NAMESPACE,
) -> None:
    """Show each queue's usage, guarantee and maximum."""
    from core.cli.queue_table import print_queues
    from core.server.views.queues import summary

    engine = Source(file, kubeconfig, context, system_namespace).snapshot().engine()
    root = engine.queues()
    warn(*engine.settings_warnings())
    if output is Output.TABLE:
        print_queues(root)
    else:
        print_data(summary(root), output)
