"""Tables with one line for each row, never wrapped or cut, so that grep and awk work on them."""

from collections.abc import Mapping, Sequence

import typer

from core.cli.terminal import plain
from core.model.quantity import format_amount


def print_table(
    headings: Sequence[str], cells: Sequence[Sequence[str]], colours: Mapping[str, str]
) -> None:
    """The second column is a state, coloured by its text."""
    rows = [[plain(cell) or "-" for cell in row] for row in cells]
    widths = [max(map(len, column)) for column in zip(headings, *rows, strict=True)]
    typer.secho("  ".join(map(str.ljust, headings, widths)).rstrip(), bold=True)
    for row in rows:
        name, state, *rest = map(str.ljust, row, widths)
        typer.echo("  ".join([name, typer.style(state, colours.get(row[1])), *rest]).rstrip())


def short(resource: str, amount: int) -> str:
    """Real nodes report memory such as 16302648Ki, which no one can read at a glance."""
    if resource == "memory" and amount >= 2**30:
        return f"{amount / 2**30:.1f}".removesuffix(".0") + "Gi"
    return format_amount(resource, amount)


def amounts(of: Mapping[str, int]) -> str:
    return ",".join(f"{name}={short(name, amount)}" for name, amount in sorted(of.items()))
