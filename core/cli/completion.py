"""Names for the shell to complete. A shell has no place for an error, so a fault gives none."""

import io
from collections.abc import Callable, Iterable
from contextlib import redirect_stderr, suppress
from functools import wraps
from pathlib import Path

import typer

from core.cli.source import Source
from core.kube.errors import KubeError
from core.model.errors import InvalidInput

_Names = Callable[[typer.Context], Iterable[str]]


def _quietly(names: _Names) -> _Names:
    @wraps(names)
    def complete(ctx: typer.Context) -> Iterable[str]:
        with suppress(InvalidInput, KubeError), redirect_stderr(io.StringIO()):
            return sorted(name for name in set(names(ctx)) if name.isprintable())
        return []

    return complete


def _source(ctx: typer.Context) -> Source:
    file, kubeconfig = (ctx.params.get(name) for name in ("file", "kubeconfig"))
    if str(file) == "-":
        raise InvalidInput("stdin cannot be read while completing")
    return Source(file and Path(file), kubeconfig, ctx.params.get("context"), "")


@_quietly
def contexts(ctx: typer.Context) -> Iterable[str]:
    from core.kube.credentials import context_names

    return context_names(ctx.params.get("kubeconfig"))


@_quietly
def namespaces(ctx: typer.Context) -> Iterable[str]:
    from core.model.objects import Namespace

    return [each.metadata.name for each in _source(ctx).list_of(Namespace)]


@_quietly
def nodes(ctx: typer.Context) -> Iterable[str]:
    from core.model.nodes import Node

    return [each.metadata.name for each in _source(ctx).list_of(Node)]


@_quietly
def subjects(ctx: typer.Context) -> Iterable[str]:
    from core.model.applications import named_application
    from core.model.pods import Pod
    from core.simulate.subjects import owners_of

    source = _source(ctx)
    for pod in source.list_of(Pod, source.namespace(ctx.params.get("namespace"))):
        yield pod.metadata.name
        yield from map("/".join, owners_of(pod.metadata, {}))
        if application := named_application(pod.metadata):
            yield f"app/{application}"
