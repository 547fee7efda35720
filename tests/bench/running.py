"""Jobs that already run, with all that Corral and a kubelet write on their pods.

A Job is its first pod and a seat for each pod. The others are copies of the first one's bytes, in
which every mark of one pod is replaced by another of the same length, so protobuf stays valid.
"""

import hashlib
import uuid
from dataclasses import dataclass
from itertools import count, cycle, islice
from operator import sub
from typing import NamedTuple

from core.model import keys
from tests import builders
from tests.bench import objects
from tests.bench.validator import amount

STARTED = "2025-01-01T00:00:00Z"
CONDITIONS = "PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled"
TOKEN_PATH = "/var/run/secrets/kubernetes.io/serviceaccount"
NAMESPACE_FILE = {"path": "namespace", "fieldRef": {"fieldPath": "metadata.namespace"}}
TOKEN_SOURCES = (
    {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
    {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
    {"downwardAPI": {"items": [NAMESPACE_FILE]}},
)
TOLERATIONS = tuple(
    {"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}
    for key in ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")
)


class Marks(NamedTuple):
    """What tells one pod of a Job from another."""

    name: str
    uid: str
    node: str
    shard: str
    token: str
    pod_ip: str
    host_ip: str
    container_id: str


@dataclass(frozen=True)
class RunningJob:
    """A seat is a pod's serial number and its node's number."""

    first: dict
    seats: list

    def marks(self):
        job = self.first["metadata"]["labels"][objects.JOB_NAME]
        return [_marks(job, *seat) for seat in self.seats]

    def copies(self, encoded, uid=None):
        """Each pod's name and bytes, given the first one's, and its `uid` if that has changed."""
        every = self.marks()
        old = [mark.encode() for mark in every[0]._replace(uid=uid or every[0].uid)]
        for marks in every:
            copy = encoded
            for before, after in zip(old, marks, strict=True):
                copy = copy.replace(before, after.encode())
            yield marks.name, copy

    def placed(self):
        """Each pod, as far as the validator reads it."""
        meta, spec = self.first["metadata"], self.first["spec"]
        return [
            {"metadata": meta | {"name": marks.name}, "spec": spec | {"nodeName": marks.node}}
            for marks in self.marks()
        ]


def jobs(pod_count, nodes, rng):
    """Jobs of uneven size, whose pods are dealt in turn to the untainted nodes that have room."""
    hosts = cycle([n for n, node in enumerate(nodes) if not node["spec"]["taints"]])
    serials, free = count(), [_millis(node["status"]["allocatable"]) for node in nodes]

    def seat(asked):
        for number in islice(hosts, len(nodes)):
            if min(left := tuple(map(sub, free[number], asked))) >= 0:
                free[number] = left
                return next(serials), number
        raise ValueError("the running pods do not fit the nodes")

    for number, size in enumerate(objects.job_sizes(pod_count, rng)):
        (first,) = objects.job(f"running-{number:05}", 1, rng)
        requests = first["spec"]["containers"][0]["resources"]["requests"]
        asked = _millis(requests | {"pods": "1"})
        job = RunningJob(first, [seat(asked) for _ in range(size)])
        _start(first, job.marks()[0])
        yield job


def _millis(quantities):
    return tuple(int(1000 * amount(quantities[name])) for name in ("cpu", "memory", "pods"))


def _marks(job, serial, node):
    digest = hashlib.sha256(b"%d" % serial).hexdigest()
    return Marks(
        name=f"{job}-{serial:07}",
        uid=str(uuid.UUID(digest[:32], version=4)),
        node=objects.node_name(node),
        shard=f"--shard={serial:07}",
        token=f"kube-api-access-{digest[-5:]}",
        pod_ip=_address(10, serial),
        host_ip=_address(11, node),
        container_id=f"containerd://{digest}",
    )


def _address(network, number):
    return f"{network}.1{number // 10_000 % 100:02}.1{number // 100 % 100:02}.1{number % 100:02}"


def _start(pod, marks):
    meta, spec = pod["metadata"], pod["spec"]
    (container,) = spec["containers"]
    user = builders.run_by("system:serviceaccount:pipelines:runner")
    meta |= {"name": marks.name, "uid": marks.uid, "creationTimestamp": STARTED}
    meta["annotations"] = user | {
        keys.BOUND_QUEUE: f"root.{meta['namespace']}",
        keys.BOUND_APPLICATION: meta["labels"][keys.APP_ID],
        keys.BOUND_USER: user[keys.USER_INFO],
        keys.BOUND_SUBMITTED: STARTED,
    }
    mounts = [{"name": marks.token, "mountPath": TOKEN_PATH, "readOnly": True}]
    container["command"][-1], container["volumeMounts"] = marks.shard, mounts
    spec["volumes"] = [{"name": marks.token, "projected": {"sources": TOKEN_SOURCES}}]
    spec |= {"nodeName": marks.node, "tolerations": TOLERATIONS}
    state = {
        "name": container["name"],
        "state": {"running": {"startedAt": STARTED}},
        "ready": True,
        "started": True,
        "restartCount": 0,
        "image": "docker.io/library/busybox:latest",
        "imageID": f"docker.io/library/busybox@sha256:{hashlib.sha256().hexdigest()}",
        "containerID": marks.container_id,
        "resources": container["resources"],
        "allocatedResources": container["resources"]["requests"],
        "user": {"linux": {"uid": 0, "gid": 0, "supplementalGroups": [0]}},
        "volumeMounts": [mounts[0] | {"recursiveReadOnly": "Disabled"}],
    }
    pod["status"] = {
        "phase": "Running",
        "conditions": [
            {"type": kind, "status": "True", "lastTransitionTime": STARTED} for kind in CONDITIONS
        ],
        "hostIP": marks.host_ip,
        "hostIPs": [{"ip": marks.host_ip}],
        "podIP": marks.pod_ip,
        "podIPs": [{"ip": marks.pod_ip}],
        "startTime": STARTED,
        "containerStatuses": [state],
    }
