"""The pods and claims that a workload's controller would create first."""

from dataclasses import dataclass
from typing import Annotated

import msgspec
from msgspec.structs import replace

from core.model.daemonsets import PodTemplate
from core.model.dialects import handed_down
from core.model.errors import InvalidInput
from core.model.jobs import Job
from core.model.jobs import Spec as JobSpec
from core.model.objects import Meta, OwnerReference, Value
from core.model.pods import ClaimSource, Pod, Volume
from core.model.storage import ClaimSpec, PersistentVolumeClaim
from core.simulate.manifests import Json, converted, title_of

MAX_PODS = 100_000
WORKLOADS = {
    *(("", kind) for kind in ("Pod", "ReplicationController")),
    *(("batch", kind) for kind in ("Job", "CronJob")),
    *(("apps", kind) for kind in ("Deployment", "ReplicaSet", "StatefulSet")),
}

_Count = Annotated[int, msgspec.Meta(ge=0, le=MAX_PODS)]


class _ClaimTemplate(Value, frozen=True):
    metadata: Meta = Meta()
    spec: ClaimSpec = ClaimSpec()


class _Spec(Value, frozen=True):
    template: PodTemplate | None = None
    job_template: "_Workload | None" = None
    replicas: _Count = 1
    parallelism: _Count = 1
    completions: Annotated[int, msgspec.Meta(ge=0)] = MAX_PODS
    suspend: bool = False
    volume_claim_templates: tuple[_ClaimTemplate, ...] = ()


class _Workload(Value, frozen=True):
    metadata: Meta = Meta()
    spec: _Spec = _Spec()


@dataclass(frozen=True, slots=True)
class Workload:
    kind: str
    namespace: str
    name: str
    pods: list[Pod]
    claims: list[PersistentVolumeClaim]
    job: Job | None = None


def is_workload(item: Json) -> bool:
    return (item.get("apiVersion", "").rpartition("/")[0], item["kind"]) in WORKLOADS


def read_workload(item: Json, default_namespace: str) -> Workload:
    kind, title = item["kind"], title_of(item)
    whole = converted(item, _Workload, title)
    namespace = whole.metadata.namespace or default_namespace
    name = whole.metadata.name or f"{item.get('metadata', {}).get('generateName', '')}new"
    spec = whole.spec.job_template.spec if whole.spec.job_template else whole.spec
    template = converted(item, PodTemplate, title) if kind == "Pod" else spec.template
    if template is None or not template.spec.containers:
        raise InvalidInput(f"{title} has no containers")
    meta = Meta(name, namespace, labels=template.metadata.labels)
    meta = replace(meta, annotations=template.metadata.annotations)
    if kind == "Pod":
        return Workload(kind, namespace, name, [Pod(meta, template.spec)], [])

    count = min(spec.parallelism, spec.completions) if kind.endswith("Job") else spec.replicas
    if count * len(spec.volume_claim_templates) > MAX_PODS:
        raise InvalidInput(f"{title} has over {MAX_PODS} claims")
    owner = OwnerReference(
        item.get("apiVersion", ""), kind.removeprefix("Cron"), name, f"new {kind} {name}", True
    )
    labels = dict.fromkeys(("job-name", "batch.kubernetes.io/job-name"), name)
    meta = replace(meta, owner_references=(owner,))
    meta = replace(meta, labels=labels | meta.labels) if kind == "Job" else meta
    job = None
    if kind.endswith("Job"):
        said = (whole.spec.job_template or whole).metadata
        meta = replace(meta, annotations=meta.annotations | handed_down(said, meta))
        job = Job(Meta(name, namespace, owner.uid), JobSpec(count))
    workload = Workload(kind, namespace, name, [], [], job)
    for number in range(0 if spec.suspend or whole.spec.suspend else count):
        pod_name, volumes = f"{name}-{number}", template.spec.volumes
        for each in spec.volume_claim_templates:
            claim = Meta(f"{each.metadata.name}-{pod_name}", namespace)
            workload.claims.append(PersistentVolumeClaim(claim, each.spec))
            source = ClaimSource(claim.name)
            volumes += (Volume(name=each.metadata.name, persistent_volume_claim=source),)
        pod = Pod(replace(meta, name=pod_name), replace(template.spec, volumes=volumes))
        workload.pods.append(pod)
    return workload
