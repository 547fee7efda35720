"""`corral doctor`."""

from collections import Counter
from dataclasses import asdict
from typing import Annotated

import typer

from core.cli.options import Context, Kubeconfig, Output, OutputFormat, SystemNamespace
from core.cli.printing import print_data
from core.cli.terminal import plain
from core.config.values import namespace_name
from core.doctor.findings import Finding, Level
from core.model.keys import SYSTEM_NAMESPACE

_COLOURS = {
    Level.OK: "green",
    Level.NOTE: "cyan",
    Level.WARNING: "yellow",
    Level.ERROR: "red",
    Level.UNCHECKED: "magenta",
}


def doctor(
    assume_managed: Annotated[
        list[str] | None,
        typer.Option(metavar="NAMESPACE", help="Check it as if it had opted in. Repeatable."),
    ] = None,
    output: OutputFormat = Output.TABLE,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    system_namespace: SystemNamespace = SYSTEM_NAMESPACE,
) -> None:
    """Check an installation end to end, and say how to fix what is wrong. Nothing is changed."""
    candidates = [namespace_name(name) for name in assume_managed or ()]

    from core.doctor.checkup import examine
    from core.kube.credentials import Credentials

    checks = examine(Credentials(kubeconfig, context), system_namespace, candidates)
    rows = [(name, finding) for name, findings in checks.items() for finding in findings]
    counts = Counter(finding.level for _, finding in rows)
    if output is not Output.TABLE:
        print_data([{"check": name, **asdict(finding)} for name, finding in rows], output)
    else:
        for name, finding in rows:
            _print(name, finding)
        typer.echo(", ".join(f"{level}: {counts[level]}" for level in Level if counts[level]))
    raise typer.Exit(1 if counts[Level.ERROR] or counts[Level.UNCHECKED] else 0)


def _print(check: str, finding: Finding) -> None:
    level = typer.style(f"{finding.level:<10}", _COLOURS[finding.level])
    typer.echo(f"{level}{check:<13}{plain(finding.message)}")
    if finding.fix:
        typer.echo(f"{'':<23}fix: {plain(finding.fix)}")
