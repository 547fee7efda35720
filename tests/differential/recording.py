"""Rounds of stored objects with kube-scheduler's verdicts, and their replay into an engine."""

from collections.abc import Iterator
from itertools import chain, combinations
from typing import NamedTuple

import msgspec

from core.engine.engine import Engine
from core.model.events import Deleted, Observed
from core.sandbox.sandbox import Sandbox
from tests.cluster.versions import HAS_DEVICE_CLAIMS
from tests.differential.devices import Devices
from tests.differential.dice import Dice
from tests.differential.generator import Generator
from tests.differential.oracle import API_SERVER_FLAGS, Oracle
from tests.differential.quirks import QUIRKS, is_mounted
from tests.world import decode

KINDS = (
    "Namespace",
    "Node",
    "Pod",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "StorageClass",
    "CSIDriver",
    "CSINode",
    "CSIStorageCapacity",
    "VolumeAttachment",
    *(("DeviceClass", "ResourceSlice", "ResourceClaim") if HAS_DEVICE_CLAIMS else ()),
)
# For so many other probes, one more has device claims.
PODS_PER_CLAIMANT = 4
_NOT_ENDED = {"fieldSelector": "status.phase!=Succeeded,status.phase!=Failed"}


class Verdict(msgspec.Struct):
    pod: str
    uid: str
    nodes: list[str]
    message: str


class Round(msgspec.Struct):
    """What changed since the round before, as the API server stored it."""

    deleted: list[dict]
    observed: list[dict]
    verdicts: list[Verdict]
    node_count: int

    def span(self, verdict):
        if len(verdict.nodes) == self.node_count:
            return "every node"
        return "some nodes" if verdict.nodes else "no node"


class Disagreement(NamedTuple):
    round: int
    verdict: Verdict
    ours: set[str]
    # What explains it. Nothing, if it may be a fault in Corral.
    quirks: tuple[str, ...]

    def __str__(self):
        theirs = set(self.verdict.nodes)
        return (
            f"round {self.round}, pod {self.verdict.pod}: only Corral allows "
            f"{sorted(self.ours - theirs)}, only kube-scheduler {sorted(theirs - self.ours)}; "
            f"it said: {self.verdict.message}"
        )


def record(pods, seed, pods_per_round) -> Iterator[Round]:
    with Sandbox(controllers=False, api_server_flags=API_SERVER_FLAGS) as box:
        generator, oracle, dice, before = Generator(box.api, seed), Oracle(box), Dice(seed), {}
        devices = Devices(box.api, seed) if HAS_DEVICE_CLAIMS else None
        for done in range(0, pods, pods_per_round):
            uids = generator.next_round(min(pods_per_round, pods - done))
            if devices:
                uids += devices.next_round(len(uids) // PODS_PER_CLAIMANT)
            now = _snapshot(box.api)
            verdicts = [
                Verdict(now[uid]["metadata"]["name"], uid, *answer)
                for uid, answer in oracle.ask(uids).items()
            ]
            deleted = [json for uid, json in before.items() if uid not in now]
            observed = [json for uid, json in now.items() if before.get(uid) != json]
            # Watches have no order among themselves.
            dice.shuffle(deleted)
            dice.shuffle(observed)
            nodes = sum(json["kind"] == "Node" for json in now.values())
            yield Round(deleted, observed, verdicts, nodes)
            before = now


def replay(rounds, read=decode) -> Iterator[Disagreement]:
    """One engine lives through every round, so its indexes and caches must keep up."""
    engine, stored = Engine(), {}
    for number, each in enumerate(rounds):
        for json in each.deleted:
            engine.apply(Deleted(read(json)))
            del stored[json["metadata"]["uid"]]
        for json in each.observed:
            engine.apply(Observed(read(json)))
            stored[json["metadata"]["uid"]] = json
        for verdict in each.verdicts:
            if (ours := engine.feasible(verdict.uid)) != set(verdict.nodes):
                yield Disagreement(number, verdict, ours, _explain(engine, stored, verdict, read))
        assert engine.audit() == []


def unexplained(rounds, read=decode) -> Iterator[Disagreement]:
    return (each for each in replay(rounds, read) if not each.quirks)


def _explain(engine, stored, verdict, read):
    """The fewest quirks with which the engine gives kube-scheduler's verdict, if any do."""
    probe = stored[verdict.uid]
    nominees = [
        json
        for json in stored.values()
        if json.get("status", {}).get("nominatedNodeName")
        and not json["spec"].get("nodeName")
        and json is not probe
    ]
    claims = [
        json
        for json in stored.values()
        if json["kind"] == "PersistentVolumeClaim" and is_mounted(json, probe)
    ]
    known = {"", *(json["metadata"]["name"] for json in stored.values() if json["kind"] == "Node")}
    pods = (json for json in stored.values() if json["kind"] == "Pod")
    strays = [json for json in pods if json["spec"].get("nodeName", "") not in known]

    def edited(quirks):
        copies = msgspec.json.decode(msgspec.json.encode((probe, nominees, claims)))
        for quirk in quirks:
            quirk(*copies, strays)
        pairs = zip((probe, *nominees, *claims), chain(copies[:1], *copies[1:]), strict=True)
        return [(old, new) for old, new in pairs if old != new]

    relevant = [quirk for quirk in QUIRKS if edited([quirk])]
    for count in range(1, len(relevant) + 1):
        for quirks in combinations(relevant, count):
            changes = edited(quirks)
            for _, new in changes:
                engine.apply(Observed(read(new)))
            nodes = engine.feasible(verdict.uid)
            for old, _ in changes:
                engine.apply(Observed(read(old)))
            if nodes == set(verdict.nodes):
                return tuple(quirk.__name__ for quirk in quirks)
    return ()


def _snapshot(api):
    found = {}
    for kind in KINDS:
        for json in api.list(kind, **(_NOT_ENDED if kind == "Pod" else {})):
            json["metadata"].pop("managedFields", None)
            found[json["metadata"]["uid"]] = json | {"kind": kind}
    return found
