"""The AdmissionReview wire format, as far as the webhook reads and writes it.

A pod is never encoded back, so the fields that are not named here are neither decoded nor lost.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

import msgspec

from core.model.errors import InvalidInput, quoted
from core.model.objects import ApiObject, ConfigMap, Meta, Value
from core.model.pods import NodeAffinity
from core.model.taints import Toleration

# The API server takes bodies of 3 MiB, and a review of an update carries two objects.
MAX_REVIEW_BYTES = 7 * 2**20

T = TypeVar("T")
Operation = dict[str, Any]
Patch = list[Operation]


@dataclass(frozen=True, slots=True)
class Refusal:
    message: str
    status: int = 400


@dataclass(slots=True)
class Consent:
    """`kubectl` prints the warnings."""

    patch: Sequence[Operation] = ()
    warnings: Sequence[str] = ()


Verdict = Consent | Refusal


class Affinity(Value, frozen=True):
    node_affinity: NodeAffinity | None = None


class NewPodSpec(Value, frozen=True):
    """Unlike the scheduler's view, this tells absent from empty, as a patch must."""

    scheduler_name: str = ""
    node_name: str = ""
    node_selector: dict[str, str] = {}
    tolerations: tuple[Toleration, ...] = ()
    affinity: Affinity | None = None
    priority: int | None = None
    preemption_policy: str | None = None


class NewPod(Value, frozen=True):
    """One being created has no UID yet, and may have neither a name nor a namespace."""

    metadata: Meta
    spec: NewPodSpec


class TemplateSpec(Value, frozen=True):
    scheduler_name: str = ""
    # The API server sends null for none, and refuses that itself, in better words.
    containers: Any = None
    init_containers: Any = None


class Template(Value, frozen=True):
    metadata: Meta | None = None
    spec: TemplateSpec = TemplateSpec()


class WorkloadSpec(Value, frozen=True):
    template: Template | None = None
    job_template: "Workload | None" = None

    @property
    def pod_template(self) -> Template | None:
        return self.job_template.spec.template if self.job_template else self.template

    @property
    def template_path(self) -> str:
        return "/spec/jobTemplate/spec/template" if self.job_template else "/spec/template"


class Workload(Value, frozen=True):
    metadata: Meta | None = None
    spec: WorkloadSpec = WorkloadSpec()


class Kind(Value, frozen=True):
    group: str = ""
    kind: str = ""


class UserInfo(Value, frozen=True):
    username: str = ""
    groups: tuple[str, ...] = ()


class Request(Value, frozen=True):
    uid: str
    kind: Kind
    operation: str
    namespace: str = ""
    user_info: UserInfo = UserInfo()
    object: msgspec.Raw = msgspec.Raw(b"null")
    old_object: msgspec.Raw = msgspec.Raw(b"null")

    def configmap(self) -> ConfigMap:
        return _decode(msgspec.json.Decoder(ConfigMap), self.object, "the ConfigMap")

    def pod(self) -> NewPod:
        return _decode(_POD_DECODER, self.object, "the pod")

    def old_pod(self) -> NewPod:
        return _decode(_POD_DECODER, self.old_object, "the stored pod")

    def workload(self) -> Workload:
        return _decode(_WORKLOAD_DECODER, self.object, "the workload")

    def old_workload(self) -> Workload:
        return _decode(_WORKLOAD_DECODER, self.old_object, "the stored workload")

    def binding(self) -> Meta:
        return _decode(_OBJECT_DECODER, self.object, "the Binding").metadata


class _Review(Value, frozen=True):
    api_version: Literal["admission.k8s.io/v1"]
    request: Request


POD = Kind(kind="Pod")
BINDING = Kind(kind="Binding")
WORKLOADS = frozenset(
    {
        Kind(kind="ReplicationController"),
        *(Kind("apps", kind) for kind in ("DaemonSet", "Deployment", "ReplicaSet", "StatefulSet")),
        *(Kind("batch", kind) for kind in ("CronJob", "Job")),
    }
)

_OBJECT_DECODER = msgspec.json.Decoder(ApiObject)
_WORKLOAD_DECODER = msgspec.json.Decoder(Workload)
_POD_DECODER = msgspec.json.Decoder(NewPod)
_REVIEW_DECODER = msgspec.json.Decoder(_Review)


def decode_request(body: bytes) -> Request:
    return _decode(_REVIEW_DECODER, body, "the AdmissionReview").request


def encode_response(uid: str, verdict: Verdict) -> bytes:
    response: dict[str, Any] = {"uid": uid, "allowed": not isinstance(verdict, Refusal)}
    if isinstance(verdict, Refusal):
        response["status"] = {"code": verdict.status, "message": verdict.message}
    else:
        if verdict.patch:
            # msgspec writes the bytes as base64, as the field needs.
            response["patch"] = msgspec.json.encode(verdict.patch)
            response["patchType"] = "JSONPatch"
        if verdict.warnings:
            response["warnings"] = verdict.warnings
    return msgspec.json.encode(
        {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}
    )


def _decode(decoder: msgspec.json.Decoder[T], body: bytes | msgspec.Raw, what: str) -> T:
    try:
        return decoder.decode(body)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InvalidInput(f"cannot read {what}: {quoted(str(error))}") from None
    except RecursionError:
        raise InvalidInput(f"cannot read {what}: it is nested too deeply") from None
