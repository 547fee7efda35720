"""Which pods a question is about: one by name, an application's, or all that a workload owns."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

from core.engine.questions.answers import Standing, said_by
from core.model.errors import InvalidInput, quoted
from core.model.nodes import Health, Node, health_of
from core.model.objects import ApiObject, Meta
from core.model.placeholders import is_placeholder
from core.model.pods import Pod

_ORDER = (Standing.WAITING, Standing.GATED, Standing.RUNNING, Standing.LEAVING, Standing.ENDED)
_SHORT_NAMES = {
    "application": "app",
    "cj": "cronjob",
    "deploy": "deployment",
    "ds": "daemonset",
    "po": "pod",
    "rc": "replicationcontroller",
    "rs": "replicaset",
    "sts": "statefulset",
}
_MOST_OWNERS = 8  # Nothing keeps owner references from forming a circle.
_MOST_HINTS = 5
_UNKNOWN = Meta()


@dataclass(frozen=True, slots=True)
class Subject:
    kind: str
    name: str
    namespace: str  # Empty for any.

    @classmethod
    def parse(cls, text: str, namespace: str) -> "Subject":
        """As kubectl spells it, such as `jobs.batch/train`."""
        kind, name = text.split("/", 1) if "/" in text else ("pod", text)
        if not name:
            raise InvalidInput(f"{quoted(text)} is not of the form POD, job/NAME or app/ID")
        kind = kind.lower().partition(".")[0]
        kind = kind if kind in _SHORT_NAMES else kind.removesuffix("s")
        return cls(_SHORT_NAMES.get(kind, kind), name, namespace)

    def among(self, objects: list[ApiObject], application: Callable[[Pod], str]) -> list[Pod]:
        """The one to explain comes first. `objects` are the pods, and any owners of theirs."""
        by_uid = {each.metadata.uid: each.metadata for each in objects if each.metadata.uid}
        found: list[Pod] = []
        namesakes: set[tuple[str, str]] = set()
        for pod in (each for each in objects if isinstance(each, Pod)):
            meta = pod.metadata
            names = [("pod", meta.name)]
            if not is_placeholder(meta):
                names += [("app", application(pod)), *owners_of(meta, by_uid)]
            kinds = {kind for kind, name in names if name == self.name}
            if self.kind in kinds and self.namespace in ("", meta.namespace):
                found.append(pod)
            namesakes.update((kind, meta.namespace) for kind in kinds)
        if not found:
            raise InvalidInput(self._absent(namesakes))
        if len(namespaces := sorted({pod.metadata.namespace for pod in found})) > 1:
            listed = ", ".join(namespaces[:_MOST_HINTS])
            raise InvalidInput(f"{quoted(self.name)} is in several namespaces ({listed}); add -n")
        nodes = {each.metadata.name: each for each in objects if isinstance(each, Node)}
        return sorted(found, key=lambda pod: _interest(pod, nodes))

    def _absent(self, namesakes: Iterable[tuple[str, str]]) -> str:
        what = "pod" if self.kind == "pod" else f"pod of {self.kind}"
        where = f" in namespace {self.namespace}" if self.namespace else ""
        fact = f"no {what} {quoted(self.name)} waits or runs{where}"
        nearest = sorted(namesakes, key=lambda each: (each[1] != self.namespace, each))
        if hints := [f"{kind}/{self.name} -n {where}" for kind, where in nearest[:_MOST_HINTS]]:
            return f"{fact}; did you mean {', or '.join(hints)}?"
        if self.kind in ("pod", "app"):
            return f"{fact}; `corral apps -A` lists the applications"
        return f"{fact}; if it should have pods, `kubectl describe` on it says why none was made"


def owners_of(meta: Meta, by_uid: Mapping[str, Meta]) -> Iterator[tuple[str, str]]:
    """The kind and name of its controller, of that one's, and so on as far as they are known."""
    for _ in range(_MOST_OWNERS):
        if (owner := meta.controller) is None:
            return
        # A Spark driver owns its executors, but `pod/NAME` means the driver alone.
        if owner.kind != "Pod":
            yield owner.kind.lower(), owner.name
        # ReplicaSets are not read, but a Deployment names its own after itself.
        suffix = f"-{meta.labels.get('pod-template-hash')}"
        if owner.kind == "ReplicaSet" and owner.name.endswith(suffix):
            yield "deployment", owner.name.removesuffix(suffix)
        meta = by_uid.get(owner.uid, _UNKNOWN)


def node_fault(pod: Pod, nodes: Mapping[str, Node]) -> str:
    """`gone` or `unavailable`, for a pod that has such a node."""
    if (node := nodes.get(pod.spec.node_name)) is None:
        return "gone" if pod.spec.node_name else ""
    return Health.UNAVAILABLE if health_of(node)[0] is Health.UNAVAILABLE else ""


def _interest(pod: Pod, nodes: Mapping[str, Node]) -> tuple[int, bool, float, str]:
    rank = _ORDER.index(said_by(pod).standing)
    return rank, not node_fault(pod, nodes), pod.metadata.created, pod.metadata.name
