"""`corral validate`."""

from typing import Annotated

import typer

from core.cli.terminal import plain
from core.model.errors import InvalidInput

_COLOURS = {"error": "red", "warning": "yellow", "differs": "cyan", "no effect": "cyan"}


def validate(
    file: Annotated[
        typer.FileBinaryRead,
        typer.Argument(help="A queue file, ConfigMaps or YuniKorn's Helm values; - for stdin."),
    ],
) -> None:
    """Check settings without a cluster, and list what differs from YuniKorn."""
    from core.config.documents import MAX_CHARACTERS, TOO_LARGE
    from core.config.files import review_file
    from core.config.findings import errors_in

    content = file.read(MAX_CHARACTERS + 1)
    if len(content) > MAX_CHARACTERS:
        raise InvalidInput(f"the file is {TOO_LARGE}")
    try:
        findings = review_file(content.decode())
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InvalidInput(f"line {line} is not UTF-8; save the file as UTF-8") from None
    for finding in findings:
        typer.echo(f"{typer.style(finding.kind, _COLOURS[finding.kind])}: {plain(str(finding))}")
    if errors := len(errors_in(findings)):
        typer.echo(f"Not valid: {errors} error{'s' * (errors > 1)}.")
        raise typer.Exit(1)
    typer.echo("Valid.")
