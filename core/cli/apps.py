"""`corral apps`."""

from typing import Annotated

import typer

from core.cli import options
from core.cli.options import Output
from core.cli.printing import print_data, span
from core.cli.source import Source

_HEADINGS = ("APPLICATION", "STATE", "NAMESPACE", "QUEUE", "USER", "USED", "PENDING", "AGE")
_COLOURS = {"Running": "green", "Accepted": "yellow", "Rejected": "red"}


@options.with_source
def apps(
    source: Source,
    everywhere: Annotated[
        bool, typer.Option("--all-namespaces", "-A", help="List those of every namespace.")
    ] = False,
    output: options.OutputFormat = Output.TABLE,
    namespace: options.Namespace = None,
) -> None:
    """List applications with their state, queue, user, usage and age."""
    from core.cli.table import amounts, print_table
    from core.simulate.applications import applications

    scope = "" if everywhere else source.namespace(namespace)
    found = applications(source.snapshot(), scope)
    if output is not Output.TABLE:
        print_data(found, output)
    elif found:
        rows = [
            (
                *(each[key] for key in ("application", "state", "namespace", "queue", "user")),
                *(amounts(each[key]) for key in ("used", "pending")),
                span(each["ageSeconds"]),
            )
            for each in found
        ]
        print_table(_HEADINGS, rows, _COLOURS)
    else:
        where = f" in namespace {scope}; -A lists them all" if scope else ""
        typer.echo(f"There are no applications{where}.", err=True)
