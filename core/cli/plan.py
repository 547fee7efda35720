"""`corral plan`."""

import shlex
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from core.cli import completion, options
from core.cli.files import reading
from core.cli.options import Output
from core.cli.printing import print_data, span, warn
from core.cli.source import Source
from core.cli.terminal import plain
from core.kube.errors import ApiError
from core.model.errors import InvalidInput
from core.model.reasons import Reason
from core.model.users import User

if TYPE_CHECKING:
    from core.simulate.plan import Outcome, Plan
    from core.simulate.snapshot import Snapshot

_MAX_NEW_NODES = 10_000
_NAMED_NODES = 3
_HEADINGS = ("APPLICATION", "WOULD", "NAMESPACE", "QUEUE", "PODS", "DETAIL")
_COLOURS = {"stop": "red", "refuse": "red", "start": "green", "stay": "green", "wait": "yellow"}
_WHO_AM_I = "/apis/authentication.k8s.io/v1/selfsubjectreviews"


@options.with_source
def plan(
    source: Source,
    files: Annotated[
        list[Path] | None,
        typer.Option(
            "--filename",
            "-f",
            metavar="FILE",
            allow_dash=True,
            help="A queue file, a settings ConfigMap or a workload; - for stdin. May be repeated.",
        ),
    ] = None,
    add_nodes: Annotated[
        int, typer.Option(metavar="N", min=0, max=_MAX_NEW_NODES, help="Add so many nodes.")
    ] = 0,
    like: Annotated[
        str, typer.Option(metavar="NODE", help="The node to copy.", autocompletion=completion.nodes)
    ] = "",
    drain: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NODE", help="Drain a node. May be repeated.", autocompletion=completion.nodes
        ),
    ] = None,
    user: Annotated[
        str, typer.Option("--as", metavar="USER", help="Who submits the workload. Default: you.")
    ] = "",
    groups: Annotated[
        list[str] | None,
        typer.Option("--as-group", metavar="GROUP", help="A group of that user. May be repeated."),
    ] = None,
    output: options.OutputFormat = Output.TABLE,
    namespace: options.Namespace = None,
) -> None:
    """Show what a change would start, stop, move or refuse."""
    if bool(add_nodes) != bool(like):
        raise InvalidInput("--add-nodes and --like go together")
    if groups and not user:
        raise InvalidInput("--as-group needs --as")
    if not (files or add_nodes or drain):
        raise InvalidInput("name a change: -f FILE, --add-nodes N --like NODE, or --drain NODE")

    from core.config.documents import MAX_CHARACTERS
    from core.simulate import plan as planning
    from core.simulate.proposal import Proposal

    proposal, queue_file = Proposal(source.system_namespace), None
    for path in files or ():
        with reading(path, MAX_CHARACTERS) as text:
            proposal.read(text, lambda: source.namespace(namespace) or "default")
        if proposal.queue_file is not None:
            queue_file = queue_file or path
    submitter = User(user, tuple(groups or ()) or None) if user else None
    if proposal.workloads and not submitter and not source.file:
        submitter = _caller(source)
    change = planning.Change(proposal, submitter, add_nodes, like, list(dict.fromkeys(drain or ())))
    snapshot = source.snapshot()
    found = planning.plan(snapshot, change)
    warn(*found.notes)
    if output is Output.TABLE:
        _print(found)
        if queue_file and queue_file.is_file() and not source.file:
            _say_how_to_apply(queue_file, source, snapshot)
    else:
        from dataclasses import asdict

        changes = [asdict(each) for each in found.outcomes]
        print_data({"seconds": found.seconds, "changes": changes, "notes": found.notes}, output)


def _caller(source: Source) -> User | None:
    """As `kubectl auth whoami` asks. Nothing is stored."""
    review = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
    try:
        info = source.request("POST", _WHO_AM_I, review)["status"]["userInfo"]
    except ApiError as error:
        warn(f"cannot tell who you are, so name a user with --as: {error}")
        return None
    return User(info.get("username", ""), tuple(info.get("groups", ())))


def _print(found: "Plan") -> None:
    from core.cli.table import print_table

    within = f"Within {span(found.seconds)} of the change"
    if not found.outcomes:
        typer.echo(f"{within}, nothing would start, stop, move or be refused.")
        return
    print_table(_HEADINGS, list(map(_row, found.outcomes)), _COLOURS)
    counts = Counter(each.effect for each in found.outcomes)
    summary = ", ".join(f"{effect} {count}" for effect, count in counts.items())
    typer.echo(f"{within}, by application: {summary}.", err=True)
    if any(each.reason is Reason.UNSCHEDULABLE for each in found.outcomes):
        typer.echo("No autoscaler runs in a trial: use --add-nodes N --like NODE.", err=True)


def _say_how_to_apply(queue_file: Path, source: Source, snapshot: "Snapshot") -> None:
    """With a field manager of its own, the command leaves the ConfigMap's other keys alone."""
    from core.simulate.changes import home_of_queue_file

    if home := home_of_queue_file(snapshot.objects):
        (configmap, key), kubectl = home, source.kubectl
        content = shlex.quote(f"--from-file={key}={queue_file}")
        lines = (
            f"Nothing was changed. Unless Helm or GitOps writes {configmap}, apply it with:",
            f"  {kubectl} create configmap {configmap} {content} --dry-run=client -o yaml |",
            f"    {kubectl} apply --server-side --field-manager=queues --force-conflicts -f -",
        )
        typer.echo("\n".join(map(plain, lines)), err=True)


def _row(outcome: "Outcome") -> tuple[str, ...]:
    nodes = sorted(set(filter(None, outcome.pods.values())))
    more = f" and {len(nodes) - _NAMED_NODES} more" * (len(nodes) > _NAMED_NODES)
    where = f"On {', '.join(nodes[:_NAMED_NODES])}{more}." if nodes else ""
    names = (
        outcome.workload or outcome.application,
        outcome.effect,
        outcome.namespace,
        outcome.queue,
    )
    return *names, str(len(outcome.pods) or ""), outcome.detail or where
