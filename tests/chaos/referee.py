"""Follows every version of every pod, and adds up what is bound. It shares no code with Corral."""

import asyncio
from collections import Counter, defaultdict

import aiohttp
import msgspec

from core.model import keys
from tests.bench.client import BenchError

OUTAGES = (BenchError, aiohttp.ClientError, TimeoutError)


def is_placeholder(pod):
    return pod["metadata"].get("annotations", {}).get(keys.PLACEHOLDER) == "true"


def holds_room(pod):
    return "nodeName" in pod["spec"] and pod["status"]["phase"] not in ("Succeeded", "Failed")


def conditions(pod):
    return {each["type"]: each for each in pod["status"].get("conditions", ())}


class Referee:
    """`limits` gives the most cores for each node's name and each queue's path."""

    def __init__(self, namespace, limits):
        self.pods = {}
        self.findings = set()
        self.peaks = Counter()
        # The UIDs of the pods to which each thing has happened.
        self.seen = defaultdict(set)
        self.lists = 0
        self._path = f"/api/v1/namespaces/{namespace}/pods"
        self._limits = limits

    def of(self, application):
        return [
            p for p in self.pods.values() if p["metadata"]["labels"][keys.APP_ID] == application
        ]

    async def follow(self, client):
        """A restarted API server cannot resume a watch, so each one begins with a list."""
        while True:
            try:
                listing = await client.get(self._path)
                self.lists += 1
                self.pods.clear()
                self.note("ADDED", *listing["items"])
                since = {"resourceVersion": listing["metadata"]["resourceVersion"]}
                async with client.watch(self._path, since) as stream:
                    async for line in stream:
                        event = msgspec.json.decode(line)
                        if event["type"] == "ERROR":
                            break
                        self.note(event["type"], event["object"])
            except OUTAGES:
                pass
            await asyncio.sleep(0.1)

    def note(self, change, *pods):
        for pod in pods:
            uid = pod["metadata"]["uid"]
            self.pods[uid] = pod
            if change == "DELETED":
                del self.pods[uid]
            facts = {
                "pods bound": "nodeName" in pod["spec"],
                "placeholders": is_placeholder(pod),
                "pods preempted": "DisruptionTarget" in conditions(pod),
                "pods held by a quota": any(
                    each.get("reason") == "QuotaExceeded" for each in conditions(pod).values()
                ),
                "pods bound with a volume": holds_room(pod)
                and any("ephemeral" in each for each in pod["spec"].get("volumes", ())),
            }
            for fact, is_true in facts.items():
                self.seen[fact].update([uid] * is_true)
        self._add_up()

    def _add_up(self):
        used = Counter()
        for pod in filter(holds_room, self.pods.values()):
            cores = int(pod["spec"]["containers"][0]["resources"]["requests"]["cpu"])
            used[pod["spec"]["nodeName"]] += cores
            used[pod["metadata"]["labels"][keys.QUEUE]] += cores
        self.peaks |= used
        for name, most in self._limits.items():
            if used[name] > most:
                self.findings.add(f"{name} held {used[name]} cores, of at most {most}")
