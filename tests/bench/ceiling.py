"""The ceiling: a process that drains a scheduler's pod watch and makes only the writes needed.

That is a Binding for each pod. With --provision, it first names the node on the pod's claim, which
has the pod's name, and waits for the claim to be bound. It decides nothing, dealing pods to nodes
in turn, so its placements are not validated.
Usage: python -m tests.bench.ceiling KUBECONFIG NODE_COUNT [--provision]
"""

import asyncio
import gc
import sys
from itertools import cycle
from pathlib import Path

import msgspec
import uvloop

from tests.bench.client import Client
from tests.bench.objects import node_name

CONCURRENCY = 48
UNFINISHED = {"fieldSelector": "status.phase!=Succeeded,status.phase!=Failed"}
SELECTED_NODE = "volume.kubernetes.io/selected-node"


class Metadata(msgspec.Struct, rename="camel"):
    resource_version: str
    name: str = ""
    namespace: str = ""


class Spec(msgspec.Struct, rename="camel"):
    node_name: str = ""
    volume_name: str = ""


class PodOrClaim(msgspec.Struct):
    metadata: Metadata
    spec: Spec


class Listing(msgspec.Struct):
    metadata: Metadata
    items: list[PodOrClaim]


class Change(msgspec.Struct):
    type: str
    object: PodOrClaim


async def follow(client, resource, query, hear):
    path = f"/api/v1/{resource}"
    listing = await client.get(path, into=Listing, **query)
    for item in listing.items:
        hear("ADDED", item)
    version = listing.metadata.resource_version
    decoder = msgspec.json.Decoder(Change)
    while True:
        async with client.watch(path, {**query, "resourceVersion": version}) as stream:
            rest = b""
            async for chunk in stream.iter_any():
                lines, _, rest = (rest + chunk).rpartition(b"\n")
                for change in decoder.decode_lines(lines):
                    version = change.object.metadata.resource_version
                    hear(change.type, change.object)


async def bind_pods(client, placements):
    while True:
        namespace, name, node = await placements.get()
        binding = {"metadata": {"name": name}, "target": {"name": node}}
        await client.send("POST", f"/api/v1/namespaces/{namespace}/pods/{name}/binding", binding)


async def select_nodes(client, placements, provisioning):
    while True:
        namespace, name, node = placement = await placements.get()
        provisioning[namespace, name] = placement
        path = f"/api/v1/namespaces/{namespace}/persistentvolumeclaims/{name}"
        await client.send("PATCH", path, {"metadata": {"annotations": {SELECTED_NODE: node}}})


async def main(kubeconfig, node_count, provisions):
    to_select, to_bind, provisioning = asyncio.Queue(), asyncio.Queue(), {}
    nodes = cycle(map(node_name, range(node_count)))

    def hear_pod(kind, pod):
        if kind == "ADDED" and not pod.spec.node_name:
            placement = pod.metadata.namespace, pod.metadata.name, next(nodes)
            (to_select if provisions else to_bind).put_nowait(placement)

    def hear_claim(kind, claim):
        key = claim.metadata.namespace, claim.metadata.name
        if claim.spec.volume_name and key in provisioning:
            to_bind.put_nowait(provisioning.pop(key))

    async with Client(kubeconfig) as client:
        work = [follow(client, "pods", UNFINISHED, hear_pod)]
        work += (bind_pods(client, to_bind) for _ in range(CONCURRENCY))
        if provisions:
            work.append(follow(client, "persistentvolumeclaims", {}, hear_claim))
            work += (select_nodes(client, to_select, provisioning) for _ in range(CONCURRENCY))
        await asyncio.gather(*work)


if __name__ == "__main__":
    gc.disable()
    uvloop.run(main(Path(sys.argv[1]), int(sys.argv[2]), "--provision" in sys.argv))
