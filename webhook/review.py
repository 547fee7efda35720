"""The AdmissionReview wire format, as far as the webhook reads and writes it.

A pod is never encoded back, so the fields that are not named here are neither decoded nor lost.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

import jsonpatch
import msgspec

from core.model.errors import InvalidInput, quoted
from core.model.objects import ConfigMap, Meta, Value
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
    """A pod being created. It has no UID yet, and may have neither a name nor a namespace."""

    metadata: Meta
    spec: NewPodSpec


class Kind(Value, frozen=True):
    group: str = ""
    kind: str = ""


class UserInfo(Value, frozen=True):
    username: str = ""


class Request(Value, frozen=True):
    uid: str
    kind: Kind
    operation: str
    namespace: str = ""
    sub_resource: str = ""
    user_info: UserInfo = UserInfo()
    object: msgspec.Raw = msgspec.Raw(b"null")

    @property
    def creates_pod(self) -> bool:
        return self.operation == "CREATE" and self.kind == _POD and not self.sub_resource

    def configmap(self) -> ConfigMap:
        return _decode(msgspec.json.Decoder(ConfigMap), self.object, "the ConfigMap")

    def pod(self) -> NewPod:
        return _decode(_POD_DECODER, self.object, "the pod")


class _Review(Value, frozen=True):
    api_version: Literal["admission.k8s.io/v1"]
    request: Request


_POD = Kind(kind="Pod")
_POD_DECODER = msgspec.json.Decoder(NewPod)
_REVIEW_DECODER = msgspec.json.Decoder(_Review)


def decode_request(body: bytes) -> Request:
    return _decode(_REVIEW_DECODER, body, "the AdmissionReview").request


def encode_response(uid: str, verdict: Patch | Refusal, warnings: Sequence[str] = ()) -> bytes:
    response: dict[str, Any] = {"uid": uid, "allowed": not isinstance(verdict, Refusal)}
    if warnings:
        response["warnings"] = warnings
    if isinstance(verdict, Refusal):
        response["status"] = {"code": verdict.status, "message": verdict.message}
    elif verdict:
        # JsonPatch checks each operation. msgspec writes the bytes as base64, as the field needs.
        response["patch"] = msgspec.json.encode(jsonpatch.JsonPatch(verdict).patch)
        response["patchType"] = "JSONPatch"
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
