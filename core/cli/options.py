"""Flags that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from core.config.values import namespace_name


class Output(StrEnum):
    TABLE = "table"
    JSON = "json"


OutputFormat = Annotated[
    Output, typer.Option("--output", "-o", case_sensitive=False, help="How to print them.")
]
Kubeconfig = Annotated[
    Path | None,
    typer.Option(help="Default: in-cluster credentials, then $KUBECONFIG or ~/.kube/config."),
]
Context = Annotated[str | None, typer.Option(help="A kubeconfig context other than the current.")]
SystemNamespace = Annotated[
    str, typer.Option(help="The namespace that holds Corral's settings.", callback=namespace_name)
]
