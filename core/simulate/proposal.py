"""What the files given to `plan` and `simulate` propose, and applying that to a stand-in."""

from collections.abc import Callable
from dataclasses import dataclass, field

from msgspec.structs import replace

from core.config.configmaps import overlay
from core.config.documents import MAX_CHARACTERS
from core.config.queue_file import parse_queue_file
from core.config.settings import chosen_entries
from core.model import keys
from core.model.daemonsets import DaemonSet
from core.model.devices import ResourceClaim
from core.model.errors import InvalidInput, quoted
from core.model.jobs import Job
from core.model.objects import ApiObject, ConfigMap, Namespace
from core.model.pods import Pod
from core.model.storage import PersistentVolumeClaim
from core.model.users import User
from core.simulate.admission import admitted
from core.simulate.changes import put_queue_file, put_settings
from core.simulate.limit_ranges import LimitRange, within_ranges
from core.simulate.manifests import converted, documents_in, kind_named, objects_in, title_of
from core.simulate.stand_in import StandIn
from core.simulate.workloads import MAX_PODS, Workload, is_workload, read_workload

# Of the kinds that people write, those that live in no namespace.
_CLUSTER_WIDE = (
    *("Namespace", "Node", "PriorityClass", "StorageClass", "PersistentVolume"),
    *("CSIDriver", "CSINode", "DeviceClass", "DeviceTaintRule", "ResourceSlice"),
)


@dataclass(slots=True)
class Proposal:
    system_namespace: str = keys.SYSTEM_NAMESPACE
    queue_file: str | None = None
    objects: list[ApiObject] = field(default_factory=list)
    workloads: list[Workload] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    _pods: int = 0
    _claims: int = 0

    def read(self, text: str, namespace: Callable[[], str]) -> None:
        """Add one file. `namespace` gives the one for objects that name none."""
        documents = documents_in(text, MAX_CHARACTERS)
        if not any("kind" in each or "apiVersion" in each for each in documents):
            if self.queue_file is not None:
                raise InvalidInput("there is already a queue file, and only one can be in force")
            if not documents:
                self.notes.append("an empty queue file means no quotas and no ACLs")
            parse_queue_file(text)
            self.queue_file = text
            return
        before, skipped = len(self.objects) + len(self.workloads), []
        for item in objects_in(documents):
            kind = kind_named(item.get("apiVersion", ""), item["kind"])
            if kind and kind.__name__ != item["kind"]:
                kind = None  # The API server refuses another letter case.
            if is_workload(item):
                self.workloads.append(new_work := read_workload(item, namespace()))
                self._pods += len(new_work.pods)
                self._claims += len(new_work.claims)
                if max(self._pods, self._claims) > MAX_PODS:
                    raise InvalidInput(f"the workloads have over {MAX_PODS} pods or claims in all")
            elif kind and _is_read(new := converted(item, kind, title_of(item))):
                home = self.system_namespace
                if isinstance(new, ConfigMap) and new.metadata.namespace not in ("", home):
                    self.notes.append(
                        f"{title_of(item)} counts only once it is in namespace {home}"
                    )
                if not new.metadata.namespace and item["kind"] not in _CLUSTER_WIDE:
                    new = replace(new, metadata=replace(new.metadata, namespace=namespace()))
                self.objects.append(new)
            else:
                skipped.append(title_of(item))
        if len(self.objects) + len(self.workloads) == before:
            only = f", only {', '.join(skipped[:3])}" if skipped else ""
            raise InvalidInput(f"it holds no settings and no workload that Corral knows{only}")
        self.notes += (f"{title} is left out: Corral does not read it" for title in skipped)

    def configure(self, cluster: StandIn) -> None:
        """Apply everything but the workloads."""
        for new in self.objects:
            if isinstance(new, ConfigMap):
                self.notes += put_settings(cluster, new)
            elif old := cluster.all(type(new)).get(new.metadata.key):
                _update(cluster, old, new)
            else:
                cluster.create(new)
        if self.queue_file is not None:
            self.notes += put_queue_file(cluster, self.queue_file)
        in_force = chosen_entries(overlay(cluster.all(ConfigMap).values()))
        for new in (each for each in self.objects if isinstance(each, ConfigMap)):
            for key in chosen_entries(overlay([new])).keys() & in_force.keys():
                if (winner := in_force[key].configmap) != new.metadata.name:
                    self.notes.append(f"{key} in {new.metadata.name} is overridden by {winner}")


def submit(cluster: StandIn, workload: Workload, user: User | None) -> list[Pod]:
    """Raises `InvalidInput` if the API server or the webhook would refuse its pods."""
    namespace = cluster.all(Namespace).get(workload.namespace)
    if namespace is None:
        raise InvalidInput(f"there is no namespace {quoted(workload.namespace)}")
    settings = cluster.engine.inquiry().membership.settings
    everywhere = cluster.all(LimitRange).values()
    ranges = [each for each in everywhere if each.metadata.namespace == workload.namespace]
    pods = [within_ranges(pod, ranges) for pod in workload.pods]
    pods = [admitted(pod, namespace.metadata, settings, user) for pod in pods]
    for pod in pods[:1]:
        if (name := pod.spec.priority_class_name) and not cluster.priority_class(name):
            raise InvalidInput(f"there is no PriorityClass {quoted(name)}")
        if workload.kind == "Pod" and pod.metadata.key in cluster.all(Pod):
            raise InvalidInput(f"there is already a pod {quoted(pod.metadata.key)}")
    if workload.job:
        cluster.put(workload.job)
    for claim in workload.claims:
        if claim.metadata.key not in cluster.all(PersistentVolumeClaim):
            cluster.create(claim)
    return [cluster.create(_with_a_free_name(cluster, pod)) for pod in pods]


def _with_a_free_name(cluster: StandIn, pod: Pod) -> Pod:
    while pod.metadata.key in cluster.all(Pod):
        pod = replace(pod, metadata=replace(pod.metadata, name=f"{pod.metadata.name}-new"))
    return pod


def _is_read(new: ApiObject) -> bool:
    if isinstance(new, ConfigMap):
        return new.metadata.name in keys.SETTINGS_CONFIGMAPS
    return not isinstance(new, DaemonSet | Job)


def _update(cluster: StandIn, old: ApiObject, new: ApiObject) -> None:
    """As with `kubectl apply`, labels and annotations that the file leaves out stay."""
    labels = old.metadata.labels | new.metadata.labels
    annotations = old.metadata.annotations | new.metadata.annotations
    meta = replace(old.metadata, labels=labels, annotations=annotations)
    # A claim's spec is fixed once it exists, and a manifest lacks what it was given.
    is_claim = isinstance(old, PersistentVolumeClaim | ResourceClaim)
    cluster.put(replace(old if is_claim else new, metadata=meta))
