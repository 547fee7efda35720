"""Puts a scene's objects into a control plane."""

from base64 import b64decode

import aiohttp
import msgspec

from core.sandbox.control_plane import ETCD_SOCKET
from tests.bench.client import Client, concurrently
from tests.devices.objects import generated_for

LOAD_CONCURRENCY = 64
# This is within etcd's limits on one transaction.
PUTS_AT_ONCE = 100


async def load(box, scene):
    async with Client(box.kubeconfig) as client:

        async def create_with_status(obj):
            path = await client.create(obj)
            if "status" in obj:
                await client.send("PATCH", f"{path}/status", {"status": obj["status"]})

        await concurrently(create_with_status, scene.storage, LOAD_CONCURRENCY)
        others = [*scene.nodes, *scene.devices, *scene.pods]
        await concurrently(client.create, others, LOAD_CONCURRENCY)

        async def generate_claim(pod):
            meta = pod["metadata"]
            claim = scene.claims[meta["name"]]
            claim = claim | {"metadata": dict(claim["metadata"])}
            status = generated_for(pod, claim)
            await client.create(claim)
            path = f"/api/v1/namespaces/{meta['namespace']}/pods/{meta['name']}/status"
            await client.send("PATCH", path, status)

        if scene.claims:
            await concurrently(generate_claim, await client.list("pods"), LOAD_CONCURRENCY)
        if scene.running:
            await _load_running(box, client, scene.running)


async def _load_running(box, client, jobs):
    """The API server stores each Job's first pod, and the rest are copied from that inside etcd."""
    connector = aiohttp.UnixConnector(str(box.dir / ETCD_SOCKET))
    async with aiohttp.ClientSession(
        "http://localhost", connector=connector, raise_for_status=True
    ) as etcd:

        async def call(verb, body):
            # msgspec writes bytes as base64, which is how etcd's gateway takes them.
            async with etcd.post(f"/v3/kv/{verb}", data=msgspec.json.encode(body)) as answer:
                return await answer.json()

        async def load_job(job):
            path = await client.create(job.first)
            stored = await client.send("PATCH", f"{path}/status", {"status": job.first["status"]})
            meta = msgspec.json.decode(stored)["metadata"]
            folder = f"/registry/pods/{meta['namespace']}/"
            (first,) = (await call("range", {"key": (folder + meta["name"]).encode()}))["kvs"]
            puts = [
                {"request_put": {"key": (folder + name).encode(), "value": value}}
                for name, value in job.copies(b64decode(first["value"]), meta["uid"])
            ]
            for start in range(0, len(puts), PUTS_AT_ONCE):
                await call("txn", {"success": puts[start : start + PUTS_AT_ONCE]})

        await concurrently(load_job, jobs, LOAD_CONCURRENCY)
