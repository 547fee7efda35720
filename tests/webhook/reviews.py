"""AdmissionReviews as the API server sends them, and their answers as it applies them."""

import base64
import json

import jsonpatch

from core.config.settings import Settings
from core.model import keys
from core.model.objects import Meta
from tests import builders
from webhook.callers import scheduler_account
from webhook.mutation import mutate
from webhook.review import decode_request, encode_response

SCHEDULER = scheduler_account("corral")
DAEMON_SET = {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "cni", "uid": "cni"}
DAEMON = {"ownerReferences": [DAEMON_SET | {"controller": True}]}
WORKLOADS = {
    "Deployment": "apps/v1",
    "StatefulSet": "apps/v1",
    "DaemonSet": "apps/v1",
    "ReplicaSet": "apps/v1",
    "ReplicationController": "v1",
    "Job": "batch/v1",
    "CronJob": "batch/v1",
}


def new_pod(**fields):
    """As a controller makes it: no name, namespace or UID, and the default scheduler filled in."""
    pod = builders.pod("", namespace=None, **{"schedulerName": "default-scheduler", **fields})
    del pod["metadata"]["name"]
    pod["metadata"]["generateName"] = "job-"
    return pod


def workload(kind, namespace="team", labels=None, annotations=None, **spec):
    """It is named after its kind, and so is the label `app` of its one pod."""
    name = kind.lower()
    selector = {"app": name}
    pod = new_pod(labels=selector | (labels or {}), annotations=annotations, **spec)
    del pod["metadata"]["generateName"]
    body = {"template": {"metadata": pod["metadata"], "spec": pod["spec"]}}
    if kind.endswith("Job"):
        pod["spec"]["restartPolicy"] = "Never"
    else:
        body["selector"] = selector if WORKLOADS[kind] == "v1" else {"matchLabels": selector}
    if kind == "CronJob":
        body = {"schedule": "@yearly", "jobTemplate": {"spec": body}}
    meta = builders.metadata(name, namespace)
    return {"apiVersion": WORKLOADS[kind], "kind": kind, "metadata": meta, "spec": body}


def template_of(obj):
    return obj["spec"].get("jobTemplate", obj)["spec"]["template"]


def stamp(user, *groups):
    return {keys.USER_INFO: json.dumps({"user": user, "groups": groups}, separators=(",", ":"))}


def user_of(obj):
    """The name stamped on a pod, or on a workload's template."""
    pod = obj if "containers" in obj["spec"] else template_of(obj)
    return json.loads(pod["metadata"]["annotations"][keys.USER_INFO])["user"]


def review(obj, namespace="team", user="alice", groups=(), old=None, **request):
    group = obj["apiVersion"].rpartition("/")[0]
    return {
        "apiVersion": "admission.k8s.io/v1",
        "kind": "AdmissionReview",
        "request": {
            "uid": "call-1",
            "kind": {"group": group, "version": "v1", "kind": obj["kind"]},
            "operation": "UPDATE" if old else "CREATE",
            "namespace": namespace,
            "userInfo": {"username": user, "groups": groups},
            "object": obj,
            "oldObject": old,
            **request,
        },
    }


def patch_of(response):
    assert response["allowed"], response
    assert ("patch" in response) == (response.get("patchType") == "JSONPatch")
    return json.loads(base64.b64decode(response["patch"])) if "patch" in response else []


def patched(pod, response):
    return jsonpatch.apply_patch(pod, patch_of(response))


def answer(obj, terms=None, *, managed=True, user="alice", groups=(), old=None, **settings):
    """The webhook's response. `terms` are the namespace's annotations."""
    request = decode_request(json.dumps(review(obj, "team", user, groups, old)).encode())
    namespace = Meta(name="team", annotations=terms or {}) if managed else None
    verdict = mutate(request, Settings(**settings), namespace, SCHEDULER)
    return json.loads(encode_response(request.uid, verdict))["response"]


def admit(obj, *args, **kwargs):
    return patched(obj, answer(obj, *args, **kwargs))


def refusal(obj, *args, **kwargs):
    response = answer(obj, *args, **kwargs)
    assert not response["allowed"]
    assert "patch" not in response
    return response["status"]["message"]
