"""`corral snapshot`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from core.cli import options
from core.cli.printing import encoded
from core.cli.source import Source
from core.model.errors import InvalidInput


class Form(StrEnum):
    JSON = "json"
    YAML = "yaml"


@options.with_source
def snapshot(
    source: Source,
    target: Annotated[
        Path | None,
        typer.Argument(metavar="FILE", allow_dash=True, help="Default: standard output."),
    ] = None,
    output: Annotated[
        Form, typer.Option("--output", "-o", case_sensitive=False, help="How to write it.")
    ] = Form.JSON,
    namespace: options.IgnoredNamespace = None,
) -> None:
    """Save what the scheduler sees, for --from or a bug report.

    It holds the settings, and objects' names and labels, but no environment, command or secret.
    """
    import msgspec

    from core.simulate.snapshot import as_document

    taken = source.snapshot()
    document = as_document(taken)
    if output is Form.JSON:
        content = msgspec.json.encode(document) + b"\n"
    else:
        content = encoded(document, output).encode()
    if target is None or str(target) == "-":
        typer.echo(content, nl=False)
        return
    try:
        target.write_bytes(content)
    except OSError as error:
        raise InvalidInput(f"cannot write {target}: {error.strerror}") from None
    typer.echo(f"Saved {len(taken.objects):,} objects.", err=True)
