"""The answer to `corral why`, from as much as the caller may read, in words or as data."""

from collections import Counter
from contextlib import suppress
from urllib.parse import quote

import msgspec
import typer

from core.cli.printing import print_facts, warn
from core.cli.source import Source
from core.cli.terminal import plain
from core.engine.questions.answers import Answer, Standing, said_by
from core.kube.errors import ApiError
from core.model import keys
from core.model.applications import application_of
from core.model.jobs import Job
from core.model.objects import ApiObject
from core.model.pods import Pod
from core.simulate.manifests import Json
from core.simulate.stand_in import StandIn
from core.simulate.subjects import Subject
from core.simulate.why import why


def ask(source: Source, text: str, namespace: str) -> tuple[Answer, Counter[str]]:
    """With the number of the subject's pods in each standing."""
    subject = Subject.parse(text, namespace)
    try:
        snapshot = source.snapshot()
    except ApiError as error:
        if error.status != 403:
            raise
        pods = subject.among(_readable(source, subject), _named_application)
        warn("you may not list the whole cluster, so this is only what the pod's condition says")
        answer = said_by(pods[0])
    else:
        cluster = StandIn(snapshot)
        known = cluster.engine.inquiry().pods
        warn(*cluster.engine.settings_warnings())

        def application(pod: Pod) -> str:
            tracked = known.get(pod.metadata.uid)
            return (tracked and tracked.application) or _named_application(pod)

        pods = subject.among(snapshot.objects, application)
        is_known = pods[0].metadata.uid in known
        answer = why(snapshot, cluster, pods[0]) if is_known else said_by(pods[0])
    return answer, Counter(said_by(pod).standing.lower() for pod in pods)


def _readable(source: Source, subject: Subject) -> list[ApiObject]:
    if subject.kind != "pod":
        found = source.list_of(Pod, subject.namespace)
        with suppress(ApiError):  # They lead to a CronJob or a JobSet.
            found += source.list_of(Job, subject.namespace)
        return found
    path = Pod.path(quote(subject.namespace, safe=""), quote(subject.name, safe=""))
    return [msgspec.convert(source.request("GET", path), Pod)]


def _named_application(pod: Pod) -> str:
    meta = pod.metadata
    return meta.annotations.get(keys.BOUND_APPLICATION) or application_of(meta, unique=False)


def print_answer(answer: Answer, pods: Counter[str]) -> None:
    state = f"{answer.standing} ({answer.reason})" if answer.reason else answer.standing
    colour = "green" if answer.standing is Standing.RUNNING else "yellow"
    typer.echo(f"{plain(answer.pod)}: {typer.style(plain(state), colour, bold=True)}")
    typer.echo(plain(answer.message))
    counts = ", ".join(f"{count} {standing}" for standing, count in pods.items())
    if facts := [("Pods", counts)] * (pods.total() > 1) + answer.facts():
        typer.echo()
        print_facts(facts)


def as_data(answer: Answer, pods: Counter[str]) -> Json:
    place, exposure = answer.place, answer.preemption
    data = {
        "pod": answer.pod,
        "state": answer.standing,
        "reason": answer.reason,
        "message": answer.message,
        "application": answer.application,
        "queue": answer.queue,
        "user": answer.user,
        "node": answer.node,
        "request": dict(answer.request),
        "pods": pods,
        "ruledOut": answer.ruled_out,
        "nearestMisses": msgspec.to_builtins(answer.nearest_misses),
        "missingMembers": answer.missing_members,
        "condition": answer.condition,
        "line": place and {"place": place[0], "of": place[1]},
        "outlook": answer.outlook,
        "remedy": answer.remedy,
        "preemption": exposure and {"possible": exposure.is_preemptible, "why": exposure.why},
    }
    return {key: value for key, value in data.items() if value}
