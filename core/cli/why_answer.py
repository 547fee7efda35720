"""Finding the pod that `corral why` is asked about, and printing the answer."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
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
from core.model.errors import InvalidInput, quoted
from core.model.placeholders import is_placeholder
from core.model.pods import Pod
from core.simulate.manifests import Json
from core.simulate.stand_in import StandIn
from core.simulate.why import why

_ORDER = (Standing.WAITING, Standing.GATED, Standing.RUNNING, Standing.LEAVING, Standing.ENDED)
_SHORT_NAMES = {
    "po": "pod",
    "deploy": "deployment",
    "ds": "daemonset",
    "rc": "replicationcontroller",
    "rs": "replicaset",
    "sts": "statefulset",
}


@dataclass(frozen=True, slots=True)
class _Subject:
    kind: str
    name: str
    namespace: str

    def includes(self, pod: Pod, application: Callable[[Pod], str]) -> bool:
        meta = pod.metadata
        if self.namespace not in ("", meta.namespace):
            return False
        if self.kind == "pod":
            return meta.name == self.name
        if is_placeholder(meta):
            return False
        if self.kind in ("app", "application"):
            return application(pod) == self.name
        owner = meta.controller
        if owner and self.kind == "deployment":
            return owner.name == f"{self.name}-{meta.labels.get('pod-template-hash')}"
        return owner is not None and (owner.kind.lower(), owner.name) == (self.kind, self.name)

    def among(self, pods: Iterable[Pod], application: Callable[[Pod], str]) -> list[Pod]:
        """The one to explain comes first."""
        found = [pod for pod in pods if self.includes(pod, application)]
        if not found:
            what = "pod" if self.kind == "pod" else f"pod of {self.kind}"
            where = f" in namespace {self.namespace}" if self.namespace else ""
            raise InvalidInput(f"no {what} {quoted(self.name)} waits or runs{where}")
        if len(namespaces := sorted({pod.metadata.namespace for pod in found})) > 1:
            listed = ", ".join(namespaces[:5])
            raise InvalidInput(f"{quoted(self.name)} is in several namespaces ({listed}); add -n")
        return sorted(found, key=_interest)


def _interest(pod: Pod) -> tuple[int, float, str]:
    return _ORDER.index(said_by(pod).standing), pod.metadata.created, pod.metadata.name


def ask(source: Source, text: str, namespace: str) -> tuple[Answer, Counter[str]]:
    """With the number of the subject's pods in each standing."""
    kind, name = text.split("/", 1) if "/" in text else ("pod", text)
    kind = kind.lower().partition(".")[0]
    subject = _Subject(_SHORT_NAMES.get(kind, kind.removesuffix("s")), name, namespace)
    if not name:
        raise InvalidInput(f"{quoted(text)} is not of the form POD, job/NAME or app/ID")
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

        pods = subject.among(
            (each for each in snapshot.objects if isinstance(each, Pod)), application
        )
        is_known = pods[0].metadata.uid in known
        answer = why(snapshot, cluster, pods[0]) if is_known else said_by(pods[0])
    return answer, Counter(said_by(pod).standing.lower() for pod in pods)


def _readable(source: Source, subject: _Subject) -> list[Pod]:
    if subject.kind != "pod":
        return source.list_of(Pod, subject.namespace)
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
