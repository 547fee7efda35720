"""Flags that several commands share."""

import inspect
from collections.abc import Callable
from enum import StrEnum
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from core.cli import completion
from core.cli.source import Source
from core.config.values import namespace_name
from core.model.keys import SYSTEM_NAMESPACE


class Output(StrEnum):
    TABLE = "table"
    JSON = "json"
    YAML = "yaml"


OutputFormat = Annotated[
    Output, typer.Option("--output", "-o", case_sensitive=False, help="How to print it.")
]
Kubeconfig = Annotated[
    Path | None,
    typer.Option(help="Default: in-cluster credentials, then $KUBECONFIG or ~/.kube/config."),
]
Context = Annotated[
    str | None,
    typer.Option(
        help="A kubeconfig context other than the current.", autocompletion=completion.contexts
    ),
]
From = Annotated[
    Path | None,
    typer.Option(
        "--from",
        metavar="FILE",
        allow_dash=True,
        help="Ask a snapshot, or the output of `kubectl get nodes,pods -A -o json` or `-o yaml`, "
        "in place of the cluster; - for stdin.",
    ),
]


def _namespace(help: str) -> Any:
    return typer.Option(
        "--namespace",
        "-n",
        help=help,
        callback=lambda name: name and namespace_name(name),
        autocompletion=completion.namespaces,
    )


Namespace = Annotated[str | None, _namespace("Default: that of the kubeconfig's context.")]
IgnoredNamespace = Annotated[str | None, _namespace("Has no effect, as on kubectl's nodes.")]
SystemNamespace = Annotated[
    str, typer.Option(help="The namespace that holds Corral's settings.", callback=namespace_name)
]


def _source(
    *,
    file: From = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    system_namespace: SystemNamespace = SYSTEM_NAMESPACE,
) -> Source:
    return Source(file, kubeconfig, context, system_namespace)


def with_source(command: Callable[..., None]) -> Callable[..., None]:
    """Shows Typer the flags of `_source` in place of the command's first parameter."""
    _, *own = inspect.signature(command).parameters.values()
    shared = inspect.signature(_source).parameters

    @wraps(command)
    def run(**given: Any) -> None:
        source = _source(**{name: given.pop(name) for name in shared})
        command(source, **given)

    run.__signature__ = inspect.Signature([*own, *shared.values()])  # type: ignore[attr-defined]
    return run
