"""The webhook's peer: a Flask app that looks at nothing and answers with a fixed patch."""

import base64
import json

import msgspec
from flask import Flask, Response, request

# The same kinds of change as Corral's patch, so that the API server has as much to apply.
CHANGES = [
    {"op": "add", "path": "/spec/schedulerName", "value": "corral"},
    {"op": "add", "path": "/metadata/labels/yunikorn.apache.org~1app-id", "value": "fixed"},
    {"op": "add", "path": "/metadata/labels/applicationId", "value": "fixed"},
]
VERDICT = {
    "allowed": True,
    "patchType": "JSONPatch",
    "patch": base64.b64encode(json.dumps(CHANGES).encode()).decode(),
}

app = Flask(__name__)


class Request(msgspec.Struct):
    uid: str


class Review(msgspec.Struct):
    request: Request


@app.post("/<path:_hook>")
def mutate(_hook):
    uid = msgspec.json.decode(request.get_data(), type=Review).request.uid
    review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}
    body = msgspec.json.encode({**review, "response": {"uid": uid, **VERDICT}})
    return Response(body, content_type="application/json")
