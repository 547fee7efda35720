"""`corral apps`."""

from typing import Annotated

import typer

from core.cli import options
from core.cli.options import Output
from core.cli.printing import print_data, span
from core.cli.source import Source
from core.model.keys import SYSTEM_NAMESPACE

_HEADINGS = ("APPLICATION", "STATE", "NAMESPACE", "QUEUE", "USER", "USED", "PENDING", "AGE")
_COLOURS = {"Running": "green", "Accepted": "yellow", "Rejected": "red"}


def apps(
    everywhere: Annotated[
        bool, typer.Option("--all-namespaces", "-A", help="List those of every namespace.")
    ] = False,
    output: options.OutputFormat = Output.TABLE,
    file: options.From = None,
    namespace: options.Namespace = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
    system_namespace: options.SystemNamespace = SYSTEM_NAMESPACE,
) -> None:
    """List applications with their state, queue, user, usage and age."""
    from core.cli.table import amounts, print_table
    from core.simulate.applications import applications

    source = Source(file, kubeconfig, context, system_namespace)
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
