"""The ceiling: a process that drains a scheduler's pod watch and makes only the writes needed.

It decides nothing, dealing pods to nodes in turn, so its placements are not validated.
Usage: python -m tests.bench.ceiling KUBECONFIG NODE_COUNT STYLE
"""

import asyncio
import gc
import sys
from collections import deque
from itertools import cycle
from pathlib import Path

import uvloop

from core.kube.wire.as_protobuf import binding_of
from core.kube.wire.replies import PROTOBUF
from core.model import keys
from core.model.devices import FINALIZER
from core.model.gangs import gang_spec
from core.model.placeholders import Pause, placeholder
from core.model.pods import Pod
from tests.bench import wire
from tests.bench.client import Client
from tests.bench.objects import node_name

CONCURRENCY = 48
UNFINISHED = {"fieldSelector": "status.phase!=Succeeded,status.phase!=Failed"}
SELECTED_NODE = "volume.kubernetes.io/selected-node"
DEVICES_API = "/apis/resource.k8s.io/v1"
MARK = {"status": {"conditions": [{"type": "DisruptionTarget", "status": "True"}]}}


class Seen:
    """A pod or a claim."""

    def __init__(self, message):
        meta = message.metadata
        self.name, self.namespace = meta.name.decode(), meta.namespace.decode()
        self.uid, self.node_name = meta.uid.decode(), message.spec.node_name.decode()

    def path(self, plural="pods", api="/api/v1"):
        return f"{api}/namespaces/{self.namespace}/{plural}/{self.name}"


class Binder:
    """A Binding for each pod."""

    def __init__(self, client, node_count):
        self.client = client
        self.nodes = cycle(map(node_name, range(node_count)))
        # Each entry of a lane is the requests to send, one after another.
        self.binds, self.others = asyncio.Queue(), asyncio.Queue()
        # The Bindings that wait for an object, by its path.
        self.blocked = {}

    def work(self):
        lanes = (self.binds, self.others) * CONCURRENCY
        return [self.follow("pods", UNFINISHED, self.hear_pod), *map(self.send, lanes)]

    def hear_pod(self, kind, pod):
        if kind == b"ADDED" and not pod.spec.node_name:
            self.place(Seen(pod))
        elif kind == b"DELETED":
            self.unblock(Seen(pod).path())

    def place(self, pod):
        self.binds.put_nowait(binding(pod, next(self.nodes)))

    def unblock(self, path):
        if requests := self.blocked.pop(path, None):
            self.binds.put_nowait(requests)

    async def send(self, lane):
        while True:
            for request in await lane.get():
                await self.client.send(*request)

    async def follow(self, resource, query, hear, api="/api/v1"):
        path = f"{api}/{resource}"
        listing = wire.listing(await self.client.send("GET", path, None, query, wire.PROTOBUF))
        for item in sorted(listing.items, key=lambda each: not each.spec.node_name):
            hear(b"ADDED", item)
        version = listing.metadata.version
        while True:
            resumed = {**query, "resourceVersion": version.decode()}
            async with self.client.watch(path, resumed, wire.PROTOBUF) as stream:
                async for frame in wire.frames(stream):
                    kind, item = wire.change(frame)
                    version = item.metadata.version
                    hear(kind, item)


class Provisioner(Binder):
    """It first names the node on the pod's claim, which has the pod's name, and waits for it."""

    def work(self):
        return [*super().work(), self.follow("persistentvolumeclaims", {}, self.hear_claim)]

    def place(self, pod):
        node, claim = next(self.nodes), pod.path("persistentvolumeclaims")
        self.blocked[claim] = binding(pod, node)
        patch = {"metadata": {"annotations": {SELECTED_NODE: node}}}
        self.others.put_nowait([("PATCH", claim, patch)])

    def hear_claim(self, kind, claim):
        if claim.spec.volume_name:
            self.unblock(Seen(claim).path("persistentvolumeclaims"))


class Allocator(Binder):
    """It first protects the pod's claim, which has the pod's name, and gives it a made-up device.

    Each write follows the reply to the one before, with no wait for a watch.
    """

    def work(self):
        return [*super().work(), self.follow("resourceclaims", {}, lambda *_: None, DEVICES_API)]

    def place(self, pod):
        node, claim = next(self.nodes), pod.path("resourceclaims", DEVICES_API)
        result = {"request": "r0", "driver": "example.com", "pool": node, "device": "gpu"}
        named = {"key": "metadata.name", "operator": "In", "values": [node]}
        status = {
            "allocation": {
                "devices": {"results": [result]},
                "nodeSelector": {"nodeSelectorTerms": [{"matchFields": [named]}]},
            },
            "reservedFor": [{"resource": "pods", "name": pod.name, "uid": pod.uid}],
        }
        protect = "PATCH", claim, {"metadata": {"finalizers": [FINALIZER]}}
        allocate = "PATCH", f"{claim}/status", {"status": status}
        self.binds.put_nowait([protect, allocate, *binding(pod, node)])


class Preemptor(Binder):
    """It first marks and deletes one bound pod, and waits for that to go. It nominates nobody."""

    def __init__(self, client, node_count):
        super().__init__(client, node_count)
        self.victims = deque()

    def hear_pod(self, kind, pod):
        if kind == b"ADDED" and pod.spec.node_name:
            self.victims.append(pod)
        super().hear_pod(kind, pod)

    def place(self, pod):
        victim = Seen(self.victims.pop())
        path = victim.path()
        self.blocked[path] = binding(pod, victim.node_name)
        self.others.put_nowait([("PATCH", f"{path}/status", MARK), ("DELETE", path)])


class GangStarter(Binder):
    """It creates a driver's placeholders, binds them and the driver, and swaps each in turn."""

    def __init__(self, client, node_count):
        super().__init__(client, node_count)
        self.driver = None
        self.size = 0
        self.spares = []
        self.has_driver = asyncio.Event()

    def work(self):
        return [*super().work(), self.create_placeholders()]

    async def create_placeholders(self):
        await self.has_driver.wait()
        driver = await self.client.get(self.driver.path(), into=Pod)
        group = gang_spec(driver.metadata).groups["workers"]
        self.size, marks = group.minimum, {keys.APP_ID: "spark"}
        for number in range(self.size):
            pod = placeholder(f"tg-{number}", group, driver, Pause("pause"), marks)
            self.others.put_nowait([("POST", Pod.path(self.driver.namespace), pod)])

    def place(self, pod):
        if self.driver is None:
            self.driver = pod
            self.has_driver.set()
        elif pod.name.startswith("tg-"):
            self.spares.append(pod)
            for each in (*self.spares, self.driver) if len(self.spares) == self.size else ():
                super().place(each)
        else:
            path = self.spares.pop().path()
            self.blocked[path] = binding(pod, next(self.nodes))
            self.others.put_nowait([("DELETE", path)])


STYLES = {
    "bind": Binder,
    "provision": Provisioner,
    "preempt": Preemptor,
    "gang": GangStarter,
    "allocate": Allocator,
}


def binding(pod, node):
    body = binding_of(pod, node, {})
    return [("POST", f"{pod.path()}/binding", body, None, {"Content-Type": PROTOBUF})]


async def main(kubeconfig, node_count, style):
    async with Client(kubeconfig) as client:
        await asyncio.gather(*STYLES[style](client, node_count).work())


if __name__ == "__main__":
    gc.disable()
    uvloop.run(main(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3]))
