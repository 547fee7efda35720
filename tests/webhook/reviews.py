"""AdmissionReviews as the API server sends them, and their answers as it applies them."""

import base64
import json

import jsonpatch

from tests import builders


def new_pod(**fields):
    """As a controller makes it: no name, namespace or UID, and the default scheduler filled in."""
    pod = builders.pod("", namespace=None, **{"schedulerName": "default-scheduler", **fields})
    del pod["metadata"]["name"]
    pod["metadata"]["generateName"] = "job-"
    return pod


def review(pod, namespace="team", user="alice", **request):
    return {
        "apiVersion": "admission.k8s.io/v1",
        "kind": "AdmissionReview",
        "request": {
            "uid": "call-1",
            "kind": {"group": "", "version": "v1", "kind": "Pod"},
            "resource": {"group": "", "version": "v1", "resource": "pods"},
            "operation": "CREATE",
            "namespace": namespace,
            "userInfo": {"username": user},
            "object": pod,
            "oldObject": None,
            **request,
        },
    }


def patch_of(response):
    assert response["allowed"], response
    assert ("patch" in response) == (response.get("patchType") == "JSONPatch")
    return json.loads(base64.b64decode(response["patch"])) if "patch" in response else []


def patched(pod, response):
    return jsonpatch.apply_patch(pod, patch_of(response))
