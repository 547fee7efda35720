"""`corral validate`."""

from pathlib import Path
from typing import Annotated

import typer

from core.cli.files import reading
from core.cli.terminal import plain

_COLOURS = {"error": "red", "warning": "yellow", "differs": "cyan", "no effect": "cyan"}


def validate(
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE",
            exists=True,
            dir_okay=False,
            allow_dash=True,
            help="A queue file, ConfigMaps or YuniKorn's Helm values; - for stdin.",
        ),
    ],
) -> None:
    """Check settings without a cluster, and list what differs from YuniKorn."""
    from core.config.documents import MAX_CHARACTERS
    from core.config.files import review_file
    from core.config.findings import errors_in

    with reading(file, MAX_CHARACTERS) as text:
        findings = review_file(text)
    for finding in findings:
        typer.echo(f"{typer.style(finding.kind, _COLOURS[finding.kind])}: {plain(str(finding))}")
    if errors := len(errors_in(findings)):
        typer.echo(f"Not valid: {errors} error{'s' * (errors > 1)}.")
        raise typer.Exit(1)
    typer.echo("Valid.")
