"""The ceiling: a process that drains a scheduler's pod watch and only posts Bindings.

It decides nothing, dealing pods to nodes in turn, so its placements are not validated.
Usage: python -m tests.bench.ceiling KUBECONFIG NODE_COUNT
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


class Metadata(msgspec.Struct, rename="camel"):
    resource_version: str
    name: str = ""
    namespace: str = ""


class Spec(msgspec.Struct, rename="camel"):
    node_name: str = ""


class Pod(msgspec.Struct):
    metadata: Metadata
    spec: Spec


class PodList(msgspec.Struct):
    metadata: Metadata
    items: list[Pod]


class Change(msgspec.Struct):
    type: str
    object: Pod


async def follow_pods(client, waiting):
    listing = await client.get("/api/v1/pods", into=PodList, **UNFINISHED)
    for pod in listing.items:
        if not pod.spec.node_name:
            waiting.put_nowait(pod.metadata)
    version = listing.metadata.resource_version
    decoder = msgspec.json.Decoder(Change)
    while True:
        query = {**UNFINISHED, "resourceVersion": version}
        async with client.watch("/api/v1/pods", query) as stream:
            rest = b""
            async for chunk in stream.iter_any():
                lines, _, rest = (rest + chunk).rpartition(b"\n")
                for change in decoder.decode_lines(lines):
                    version = change.object.metadata.resource_version
                    if change.type == "ADDED" and not change.object.spec.node_name:
                        waiting.put_nowait(change.object.metadata)


async def bind_pods(client, waiting, nodes):
    while True:
        pod = await waiting.get()
        binding = {"metadata": {"name": pod.name}, "target": {"name": next(nodes)}}
        path = f"/api/v1/namespaces/{pod.namespace}/pods/{pod.name}/binding"
        await client.send("POST", path, binding)


async def main(kubeconfig, node_count):
    waiting = asyncio.Queue()
    nodes = cycle(map(node_name, range(node_count)))
    async with Client(kubeconfig) as client:
        binders = (bind_pods(client, waiting, nodes) for _ in range(CONCURRENCY))
        await asyncio.gather(follow_pods(client, waiting), *binders)


if __name__ == "__main__":
    gc.disable()
    uvloop.run(main(Path(sys.argv[1]), int(sys.argv[2])))
