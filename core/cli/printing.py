"""Answers for programs, and warnings."""

from collections.abc import Iterable
from typing import Any

import typer

from core.cli.terminal import plain


def warn(*warnings: str) -> None:
    for warning in warnings:
        typer.echo(f"Warning: {plain(warning)}", err=True)


def encoded(data: Any, form: str) -> str:
    """As `json` or `yaml`."""
    import json

    import yaml

    text = json.dumps(data, indent=2 if form == "json" else None)
    if form == "json":
        return f"{text}\n"
    # The round trip leaves only plain values, none of them shared, so there are no tags or aliases.
    return yaml.dump(json.loads(text), Dumper=yaml.CSafeDumper, sort_keys=False)


def print_data(data: Any, form: str) -> None:
    typer.echo(encoded(data, form), nl=False)


def print_facts(facts: Iterable[tuple[str, str]]) -> None:
    """A label that repeats is printed once."""
    previous = ""
    for label, value in facts:
        shown, previous = "" if label == previous else f"{label}:", label
        typer.echo(f"  {typer.style(shown.ljust(13), dim=True)}{plain(value)}")


def span(seconds: float) -> str:
    """In its two largest units, such as 3h5m."""
    whole = max(round(seconds), 0)
    parts = ((whole // 86400, "d"), (whole // 3600 % 24, "h"), (whole // 60 % 60, "m"))
    units = [*parts, (whole % 60, "s")]
    first = next((index for index, (number, _) in enumerate(units) if number), None)
    if first is None:
        return "0s"
    return "".join(f"{number}{unit}" for number, unit in units[first : first + 2] if number)
