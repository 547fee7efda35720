"""`corral why`."""

from typing import Annotated

import typer

from core.cli import completion, options
from core.cli.options import Output
from core.cli.printing import print_data
from core.cli.source import Source


@options.with_source
def why(
    source: Source,
    subject: Annotated[
        str,
        typer.Argument(
            metavar="POD|job/NAME|app/ID",
            help="Any owner does too, such as cronjob/NAME or raycluster/NAME. Of several pods, "
            "the one that has waited longest is explained.",
            autocompletion=completion.subjects,
        ),
    ],
    name: Annotated[
        str, typer.Argument(metavar="NAME", help="For the form `job NAME`.", show_default=False)
    ] = "",
    output: options.OutputFormat = Output.TABLE,
    namespace: options.Namespace = None,
) -> None:
    """Say what a pod waits for, and what change would let it run."""
    from core.cli.why_answer import as_data, ask, print_answer

    answer, pods = ask(
        source, f"{subject}/{name}" if name else subject, source.namespace(namespace)
    )
    if output is Output.TABLE:
        print_answer(answer, pods)
    else:
        print_data(as_data(answer, pods), output)
