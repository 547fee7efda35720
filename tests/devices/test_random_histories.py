"""No device is given out twice, whatever is late, refused, lost or restarted."""

import copy
import random
from collections import Counter

import pytest

from core.model.actions import Bind, Patch
from core.model.events import BindRejected, Deleted, Observed, PatchRejected
from tests.builders import node
from tests.devices.objects import (
    DRIVER,
    GPUS,
    claims,
    consumers,
    device,
    device_claim,
    device_class,
    device_slice,
    devices_in,
    free_claims,
    option,
    submit,
    using,
)
from tests.gangs.jobs import gang, pass_time
from tests.preemption.scenes import loose, queue
from tests.queues.trees import configure
from tests.world import World, decode

NODES = "abc"
SHARED = ("shared-0", "shared-1")
QUOTA = 7
ASKS = (
    (option(),),
    (option(2),),
    (option("All"),),
    ([option(3), option()],),
    (option(), option(2)),
)


class Lagging(World):
    """Writes wait in flight, and news of claims waits in a watch of its own."""

    def __init__(self):
        super().__init__()
        self.in_flight, self.unseen = [], []

    def restart(self):
        self.in_flight, self.unseen = [], []
        super().restart()

    def delete(self, name, kind="Pod", namespace=None):
        if kind == "ResourceClaim":
            self.unseen.append(Deleted(decode(self.objects.pop((kind, "default", name)))))
        else:
            super().delete(name, kind, namespace)

    def _publish(self, json):
        if json["kind"] == "ResourceClaim":
            json["metadata"]["resourceVersion"] = str(next(self._serial))
            self.unseen.append(Observed(decode(copy.deepcopy(json))))
        else:
            super()._publish(json)

    def land(self, action):
        self.carry_out(action)
        check(self)

    def drain(self):
        free_claims(self)
        while self.in_flight or self.unseen:
            while self.in_flight:
                self.land(self.in_flight.pop(0))
            while self.unseen:
                self.engine.apply(self.unseen.pop(0))
            free_claims(self)
            self.settle()
            check(self)


def check(world):
    taken = Counter(each for claim in claims(world) for each in devices_in(claim))
    assert [name for name, times in taken.items() if times > 1] == []
    capped = set()
    for pod in (each for each in world.pods() if each["spec"].get("nodeName")):
        name = pod["metadata"]["name"]
        for entry in pod["spec"].get("resourceClaims", ()):
            claim = world.get(entry.get("resourceClaimName", name), "ResourceClaim")
            assert name in consumers(claim)
            pools = {each.partition("/")[0] for each in devices_in(claim)}
            assert pools
            assert pools <= {pod["spec"]["nodeName"], "fabric"}
            if name.startswith("capped") and "resourceClaimName" not in entry:
                capped.update(devices_in(claim))
    assert len(capped) <= QUOTA


def devices(rng):
    return [device(f"d{number}", numa=number % 2) for number in range(rng.randint(2, 5))]


def arrive(world, rng, serial):
    name = rng.choice(("capped", "owed"))
    ask, tied = rng.choice(ASKS), [{"matchAttribute": f"{DRIVER}/numa"}] * (rng.random() < 0.2)
    if rng.random() < 0.2:
        for each in gang(f"{name}{serial}", 2, f"root.{name}"):
            submit(world, each, *ask)
    elif rng.random() < 0.3:
        shared = using(*rng.sample(SHARED, rng.randint(1, 2)))
        world.add(loose(f"{name}{serial}", f"root.{name}", resourceClaims=shared))
    else:
        submit(world, loose(f"{name}{serial}", f"root.{name}"), *ask, constraints=tied)


def step(world, rng, serial):
    odds = {"decide": 8, "land": 10, "hear": 10, "refuse": 1.5, "arrive": 2, "end": 1, "free": 1.5}
    odds |= {"wait": 1, "restart": 0.3, "republish": 0.3, "cordon": 0.2, "edit": 0.5}
    (what,) = rng.choices(list(odds), odds.values())
    match what:
        case "decide":
            world.in_flight += world.engine.decide(world.now, rng.randint(1, 3))
        case "land" if world.in_flight:
            for _ in range(rng.randint(1, len(world.in_flight))):
                world.land(world.in_flight.pop(rng.randrange(len(world.in_flight))))
        case "hear" if world.unseen:
            for _ in range(rng.randint(1, len(world.unseen))):
                world.engine.apply(world.unseen.pop(0))
        case "refuse" if world.in_flight:
            match world.in_flight[place := rng.randrange(len(world.in_flight))]:
                case Bind(pod):
                    del world.in_flight[place]
                    world.engine.apply(BindRejected(pod.metadata.uid, "denied"))
                case Patch(target) if target.PLURAL == "resourceclaims":
                    del world.in_flight[place]
                    world.engine.apply(PatchRejected(target, "denied"))
        case "arrive":
            arrive(world, rng, serial)
        case "end" if world.pods():
            name = rng.choice(world.pods())["metadata"]["name"]
            world.delete(name)
            if ("ResourceClaim", "default", name) in world.objects and rng.random() < 0.5:
                world.delete(name, "ResourceClaim")
        case "free":
            free_claims(world)
        case "wait":
            world.now += rng.choice((1, 5, 25))
        case "restart":
            world.restart()
        case "republish":
            spec = {"devices": devices(rng)}
            world.patch(f"{rng.choice(NODES)}-{DRIVER}", {"spec": spec}, "ResourceSlice")
        case "cordon":
            world.patch(rng.choice(NODES), {"spec": {"unschedulable": rng.random() < 0.5}}, "Node")
        case "edit":
            name = rng.choice(claims(world))["metadata"]["name"]
            world.patch(name, {"metadata": {"labels": {"edit": str(serial)}}}, "ResourceClaim")


def live(seed):
    rng, world = random.Random(seed), Lagging()
    configure(world, queue("capped", most={GPUS: QUOTA}), queue("owed", {GPUS: 5}))
    world.add(device_class(), device_slice("fabric", devices(rng)[: seed % 2], allNodes=True))
    world.add(*(device_claim(name) for name in SHARED))
    for name in NODES:
        world.add(node(name), device_slice(name, devices(rng)))
    for serial in range(400):
        step(world, rng, serial)
    for _ in range(8):
        world.drain()
        pass_time(world, 30)
    world.drain()
    assert world.engine.audit() == []
    return world


@pytest.mark.parametrize("seed", range(30))
def test_no_device_is_given_out_twice_or_stays_taken_in_vain(seed):
    world = live(seed)
    bound = world.bound()
    for claim in claims(world):
        assert bound.keys() >= set(consumers(claim))
        assert bool(devices_in(claim)) == bool(consumers(claim))

    waiting = [each["metadata"]["uid"] for each in world.pods() if "nodeName" not in each["spec"]]
    before = list(map(world.engine.feasible, waiting)), world.queue("root").used
    world.restart()
    assert (list(map(world.engine.feasible, waiting)), world.engine.queues().used) == before
