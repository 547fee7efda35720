"""`corral queues`."""

from core.cli import options
from core.cli.options import Output
from core.cli.printing import print_data, warn
from core.cli.source import Source


@options.with_source
def queues(
    source: Source,
    output: options.OutputFormat = Output.TABLE,
    namespace: options.IgnoredNamespace = None,
) -> None:
    """Show each queue's usage, guarantee and maximum."""
    from core.cli.queue_table import print_queues
    from core.server.views.queues import summary

    engine = source.snapshot().engine()
    root = engine.queues()
    warn(*engine.settings_warnings())
    if output is Output.TABLE:
        print_queues(root)
    else:
        print_data(summary(root), output)
