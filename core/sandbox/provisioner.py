"""A simulated external provisioner. Kubernetes' own volume controller binds what it makes.

A StorageClass's `parameters` choose how it behaves. It shares no rule with the scheduler.
"""

import logging
import sys
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from threading import Thread, Timer
from typing import NoReturn

from core.kube.blocking import BlockingClient
from core.kube.credentials import Credentials
from core.kube.watch import Change, Watch
from core.model import keys
from core.model.events import Deleted
from core.model.nodes import Node
from core.model.objects import ApiObject
from core.model.storage import PersistentVolume, PersistentVolumeClaim, StorageClass
from core.sandbox.api import Json
from core.sandbox.calls import call

log = logging.getLogger(__name__)

PROVISIONER = "sandbox.corral.internal"

_ASKED_OF = "volume.kubernetes.io/storage-provisioner"
_MADE_BY = "pv.kubernetes.io/provisioned-by"
_WRITERS = 8


class _Class(StorageClass, frozen=True):
    parameters: dict[str, str] = {}
    reclaim_policy: str = "Delete"


def storage_class(name: str, **parameters: str) -> Json:
    return {
        "apiVersion": "storage.k8s.io/v1",
        "kind": "StorageClass",
        "metadata": {"name": name},
        "provisioner": PROVISIONER,
        "volumeBindingMode": "WaitForFirstConsumer",
        "parameters": parameters,
    }


class _Provisioner:
    def __init__(self, client: BlockingClient) -> None:
        self._client = client
        self._writers = ThreadPoolExecutor(_WRITERS)
        self._classes: dict[str, _Class] = {}
        self._nodes: dict[str, Node] = {}
        # Claims that it has been asked for and has not begun a volume for, by UID.
        self._open: dict[str, PersistentVolumeClaim] = {}
        self._begun: dict[str, str] = {}

    def apply(self, change: Change) -> None:
        subject, gone = change.object, isinstance(change, Deleted)
        meta = subject.metadata
        if isinstance(subject, PersistentVolumeClaim):
            self._open.pop(meta.uid, None)
            if gone and (volume := self._begun.pop(meta.uid, "")):
                self._send("DELETE", PersistentVolume.path(name=volume))
            asked = meta.annotations.get(_ASKED_OF) == PROVISIONER and not subject.spec.volume_name
            if asked and not gone and meta.uid not in self._begun:
                self._consider(subject)
            return
        if gone:
            (self._nodes if isinstance(subject, Node) else self._classes).pop(meta.name, None)
            return
        if isinstance(subject, Node):
            self._nodes[meta.name] = subject
        elif isinstance(subject, _Class):
            self._classes[meta.name] = subject
        for uid in list(self._open):
            self._consider(self._open.pop(uid))

    def _consider(self, claim: PersistentVolumeClaim) -> None:
        meta, name = claim.metadata, claim.selected_node or ""
        kind, node = self._classes.get(claim.class_name), self._nodes.get(name)
        if kind is None or (name and node is None):
            self._open[meta.uid] = claim
            return
        if kind.waits_for_consumer and node is None:
            return
        given = {key: value.strip() for key, value in kind.parameters.items()}
        nodes = [each.strip() for each in given.get("nodes", name).split(",")]
        behavior = given.get("behavior", "succeed").lower() if name in nodes else "succeed"
        delay = given.get("delaySeconds", "0")
        if not delay.isdecimal():
            log.warning("%s: delaySeconds must be a whole number", kind.metadata.name)
        elif behavior == "succeed":
            volume = _volume(claim, kind, node, given.get("topologyKey", "kubernetes.io/hostname"))
            deletes = kind.reclaim_policy == "Delete"
            self._begun[meta.uid] = volume["metadata"]["name"] if deletes else ""
            self._send("POST", PersistentVolume.path(), volume, after_seconds=int(delay))
        elif behavior == "reschedule":
            cleared = {"annotations": {keys.SELECTED_NODE: None}}
            patch = {"metadata": {"resourceVersion": meta.resource_version, **cleared}}
            self._send("PATCH", claim.path(meta.namespace, meta.name), patch)
        elif behavior != "stall":
            log.warning("%s: behavior must be succeed, stall or reschedule", kind.metadata.name)

    def _send(self, method: str, path: str, body: object = None, after_seconds: int = 0) -> None:
        if after_seconds:
            Timer(after_seconds, self._send, (method, path, body)).start()
        else:
            self._writers.submit(call, self._client, method, path, body)


def _volume(claim: PersistentVolumeClaim, kind: _Class, node: Node | None, key: str) -> Json:
    meta = claim.metadata
    name = f"pvc-{meta.uid}"
    reference = {"namespace": meta.namespace, "name": meta.name, "uid": meta.uid}
    spec: Json = {
        "accessModes": claim.spec.access_modes,
        "capacity": claim.spec.resources.requests,
        "claimRef": {"apiVersion": "v1", "kind": "PersistentVolumeClaim", **reference},
        "csi": {"driver": PROVISIONER, "volumeHandle": name},
        "persistentVolumeReclaimPolicy": kind.reclaim_policy,
        "storageClassName": claim.class_name,
        "volumeMode": claim.spec.volume_mode,
    }
    if node and key in node.metadata.labels:
        here = {"key": key, "operator": "In", "values": [node.metadata.labels[key]]}
        spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}}
    return {"metadata": {"name": name, "annotations": {_MADE_BY: PROVISIONER}}, "spec": spec}


def main() -> NoReturn:
    """Its argument is a kubeconfig. Its log says `ready` once every list is in."""
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    client = BlockingClient(Credentials(sys.argv[1]))
    provisioner = _Provisioner(client)
    inbox: SimpleQueue[Change] = SimpleQueue()
    kinds: tuple[type[ApiObject], ...] = (_Class, Node, PersistentVolumeClaim)
    for watch in map(Watch, kinds):
        client.sync(watch, provisioner.apply)
        Thread(target=client.follow, args=(watch, inbox.put), daemon=True).start()
    log.info("ready")
    while True:
        provisioner.apply(inbox.get())
