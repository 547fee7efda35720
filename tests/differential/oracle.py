"""The real kube-scheduler's verdicts, read through a filter extender that refuses every node.

kube-scheduler is started afresh for each round, after the last write. It lists everything before
it tries a pod, so it cannot lag. The one exception is its private copy of the volumes and claims,
which it fills in list order without waiting. A canary pod is tried first and needs the last volume
and the last claim; unless it passes, the round is asked again.
"""

import json
import threading
from collections import defaultdict
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from core.sandbox.processes import LOOPBACK
from core.sandbox.waiting import wait_for
from tests import builders
from tests.differential.generator import OTHER, OURS
from tests.differential.storage import BIND_COMPLETED

API_SERVER_FLAGS = (
    # Every list is then read from etcd, and none can be stale.
    "--watch-cache=false",
    # The generator sets priorities, overhead, taints and finalizers itself.
    "--disable-admission-plugins=Priority,RuntimeClass,ServiceAccount,TaintNodesByCondition,"
    "StorageObjectInUseProtection,PersistentVolumeClaimResize",
)
_CANARY = "zz-canary"
_ATTEMPTS = 5


class Extender(ThreadingHTTPServer):
    """Notes the nodes offered for each pod's UID. A pod's own nominated node comes separately."""

    def __init__(self):
        super().__init__((LOOPBACK, 0), _Filter)
        self.offered = defaultdict(set)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Filter(BaseHTTPRequestHandler):
    def do_POST(self):
        call = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.offered[call["Pod"]["metadata"]["uid"]].update(call["NodeNames"])
        self.send_response(200)
        # kube-scheduler is killed once every probe is tried, perhaps while it asks about another.
        with suppress(ConnectionError):
            self.end_headers()
            self.wfile.write(b'{"NodeNames": []}')

    def log_message(self, *_):
        pass


class Oracle:
    def __init__(self, box):
        self._box = box
        self._canary = _add_canary(box.api)

    def ask(self, uids):
        """For each of these untried pods: its feasible nodes, and what its condition says."""
        for _ in range(_ATTEMPTS):
            with Extender() as extender:
                process = self._box.start_kube_scheduler(_configuration(extender.server_port))
                try:
                    said = wait_for(lambda: self._conditions(uids), "kube-scheduler", timeout=180)
                finally:
                    process.kill()
            if self._canary in extender.offered:
                return {uid: (sorted(extender.offered[uid]), said[uid]) for uid in uids}
            self._clear_conditions()
        raise AssertionError("kube-scheduler never found a node for the canary pod")

    def _unbound(self):
        return self._box.api.list("Pod", fieldSelector="spec.nodeName=")

    def _conditions(self, uids):
        """An empty set never reaches the extender, so only the condition shows a pod was tried."""
        said = {
            pod["metadata"]["uid"]: condition["message"]
            for pod in self._unbound()
            for condition in pod["status"].get("conditions", ())
        }
        return said if said.keys() >= set(uids) else None

    def _clear_conditions(self):
        for meta in (pod["metadata"] for pod in self._unbound()):
            patch = {"status": {"conditions": None}}
            self._box.api.patch("Pod", meta["name"], patch, meta["namespace"], "status")


def _configuration(port):
    # Preemption is off through each pod's `preemptionPolicy`. With the plugin itself disabled,
    # kube-scheduler would clear the nomination of each pod that it refuses.
    return {
        "percentageOfNodesToScore": 100,
        "podInitialBackoffSeconds": 3600,
        "podMaxBackoffSeconds": 3600,
        "clientConnection": {"qps": -1},
        # It knows the nominations only of pods that name one of its profiles.
        "profiles": [{"schedulerName": name} for name in (OURS, OTHER)],
        "extenders": [
            {
                "urlPrefix": f"http://{LOOPBACK}:{port}",
                "filterVerb": "filter",
                "nodeCacheCapable": True,
                "httpTimeout": "120s",
            }
        ],
    }


def _add_canary(api):
    size, modes = {"storage": "1"}, ["ReadWriteOnce"]
    volume = {"capacity": size, "accessModes": modes, "hostPath": {"path": "/canary"}}
    claim = {"resources": {"requests": size}, "accessModes": modes, "volumeName": _CANARY}
    api.create(builders.namespace(_CANARY))
    for kind, meta, spec in (
        ("PersistentVolume", builders.metadata(_CANARY), volume),
        (
            "PersistentVolumeClaim",
            builders.metadata(_CANARY, _CANARY, annotations={BIND_COMPLETED: "yes"}),
            claim,
        ),
    ):
        api.create({"apiVersion": "v1", "kind": kind, "metadata": meta, "spec": spec})
    pod = builders.pod(
        _CANARY,
        namespace=_CANARY,
        schedulerName=OTHER,
        priority=1_000_000,
        preemptionPolicy="Never",
        tolerations=[{"operator": "Exists"}],
        volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": _CANARY}}],
    )
    return api.create(pod)["metadata"]["uid"]
