"""How each action is spelled as a request. `now` is Unix seconds."""

from datetime import UTC, datetime

from msgspec.json import encode
from msgspec.structs import replace

from core.kube.calls import APPLY, JSON, MERGE, STRATEGIC_MERGE, Request
from core.kube.wire.as_protobuf import binding_of
from core.kube.wire.replies import PROTOBUF
from core.model.actions import Bind, Create, Delete, Mark, Notify, Patch, SayWhy, Store
from core.model.objects import ApiObject
from core.model.pods import Pod

# The API server abandons a write after this long, which bounds how late a lost one can land.
SERVER_TIMEOUT_SECONDS = 10
DEADLINE_SECONDS = SERVER_TIMEOUT_SECONDS + 5

_NOTE_BYTES = 1024
_NAME_CHARACTERS = 200
_INSTANCE_CHARACTERS = 128


def binding(bind: Bind) -> Request:
    body = binding_of(bind.pod.metadata, bind.node, bind.annotations)
    return _request("POST", f"{_path(bind.pod)}/binding", body, PROTOBUF)


def reading(pod: Pod) -> Request:
    return _request("GET", _path(pod))


def condition(say: SayWhy, now: float) -> Request:
    """The version is a precondition, so a late `False` cannot overwrite a Binding's `True`."""
    meta, before = say.pod.metadata, say.pod.scheduled_condition
    said = {
        "type": "PodScheduled",
        "status": "False",
        "reason": say.reason,
        "message": say.message,
        "observedGeneration": meta.generation,
    }
    if before is None or before.status != "False":
        said["lastTransitionTime"] = timestamp(now, "seconds")
    notes = {"metadata": {"annotations": say.annotations}} if say.annotations else {}
    nominee = {} if say.nominee is None else {"nominatedNodeName": say.nominee or None}
    return patch(Patch(say.pod, {**notes, "status": {"conditions": [said], **nominee}}, "status"))


def creation(order: Create) -> Request:
    return _request("POST", Pod.path(order.pod["metadata"]["namespace"]), order.pod)


def disruption(order: Mark | Delete, now: float) -> Request:
    """The UID cannot change, so naming it keeps the mark off a new pod of the same name."""
    said = {
        "type": "DisruptionTarget",
        "status": "True",
        "reason": "PreemptionByScheduler",
        "message": order.disruption,
        "lastTransitionTime": timestamp(now, "seconds"),
    }
    body = {"metadata": {"uid": order.pod.metadata.uid}, "status": {"conditions": [said]}}
    return _request("PATCH", f"{_path(order.pod)}/status", body, STRATEGIC_MERGE)


def deletion(order: Delete) -> Request:
    return _request("DELETE", _path(order.pod), {"preconditions": {"uid": order.pod.metadata.uid}})


def patch(order: Patch) -> Request:
    version = {"resourceVersion": order.target.metadata.resource_version}
    body = order.changes | {"metadata": order.changes.get("metadata", {}) | version}
    path = f"{_path(order.target)}/{order.subresource}".rstrip("/")
    media = STRATEGIC_MERGE if isinstance(order.target, Pod) else MERGE
    return _request("PATCH", path, body, media)


def store(order: Store) -> Request:
    stored = order.configmap
    body = {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": stored.metadata.name, "labels": {"app.kubernetes.io/name": "corral"}},
        "data": stored.data,
        "binaryData": stored.binary_data,
    }
    request = _request("PATCH", _path(stored), body, APPLY)
    return replace(request, path=f"{request.path}&fieldManager=corral&force=true")


def event(notify: Notify, now: float, *, serial: int, count: int, instance: str) -> Request:
    """The name follows from the arguments, so sending it twice stores one Event."""
    about = notify.regarding
    meta = about.metadata
    namespace = meta.namespace or "default"
    name = f"{meta.name[:_NAME_CHARACTERS].rstrip('.-')}.{int(now * 1000):x}{serial:x}"
    time = timestamp(now, "microseconds")
    body = {
        "apiVersion": "events.k8s.io/v1",
        "kind": "Event",
        "metadata": {"name": name, "namespace": namespace},
        "eventTime": time,
        "series": {"count": count, "lastObservedTime": time} if count > 1 else None,
        "reportingController": "corral",
        "reportingInstance": instance[:_INSTANCE_CHARACTERS],
        "type": "Warning" if notify.warning else "Normal",
        "action": notify.action,
        "reason": notify.reason,
        "note": notify.note.encode()[:_NOTE_BYTES].decode(errors="ignore"),
        "regarding": {
            "apiVersion": about.API_VERSION,
            "kind": type(about).__name__,
            "namespace": meta.namespace,
            "name": meta.name,
            "uid": meta.uid,
        },
    }
    return _request("POST", f"/apis/events.k8s.io/v1/namespaces/{namespace}/events", body)


def _request(method: str, path: str, body: object = None, content_type: str = JSON) -> Request:
    encoded = body if body is None or isinstance(body, bytes) else encode(body)
    path = f"{path}?timeout={SERVER_TIMEOUT_SECONDS}s"
    return Request(method, path, DEADLINE_SECONDS, encoded, content_type)


def _path(target: ApiObject) -> str:
    return target.path(target.metadata.namespace, target.metadata.name)


def timestamp(now: float, precision: str) -> str:
    return datetime.fromtimestamp(now, UTC).isoformat(timespec=precision).replace("+00:00", "Z")
