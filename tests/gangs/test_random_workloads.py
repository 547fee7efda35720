"""Random gangs on a changing cluster, with writes that land late and schedulers that die."""

from collections import Counter, defaultdict
from random import Random

import pytest

from core.model import keys
from core.model.actions import Bind, Notify
from core.model.events import BindRejected
from core.model.quantity import parse_millis
from tests.builders import node
from tests.gangs.groups import PLUGINS, VOLCANO, group_member, pod_group
from tests.gangs.jobs import (
    HARD,
    SOFT,
    gang_member,
    group,
    job_object,
    of_job,
    pass_time,
    placeholders,
)
from tests.gangs.test_topology import RACK
from tests.preemption.scenes import annotated
from tests.queues.trees import configure, member
from tests.world import World


class LaggingWorld(World):
    def __init__(self, random):
        super().__init__()
        self.random, self.in_flight, self.lags = random, [], True

    def _carry_out(self, action):
        if self.lags and self.random.random() < 0.3:
            self.in_flight.append(action)
        elif self.lags and isinstance(action, Bind) and self.random.random() < 0.1:
            self.engine.apply(BindRejected(action.pod.metadata.uid, "denied"))
        else:
            super()._carry_out(action)

    def land(self):
        landing, self.in_flight = self.in_flight, []
        self.random.shuffle(landing)
        for action in landing:
            super()._carry_out(action)

    def live(self):
        return [pod for pod in self.pods() if pod.get("status", {}).get("phase") != "Failed"]


def task_group(pod):
    meta = pod["metadata"]
    return meta["labels"][keys.APP_ID], meta["annotations"].get(keys.TASK_GROUP_NAME, "members")


class History:
    def __init__(self, seed, *, is_mixed, world_type=LaggingWorld):
        """A mixed one has every dialect, and gangs with a topology."""
        self.is_mixed, self.confined = is_mixed, set()
        self.random = random = Random(seed)
        self.world = world_type(random)
        self.minimums, self.unborn, self.declared = {}, [], set()
        guarantee = random.choice(("", "guaranteed: {vcore: 6}"))
        configure(
            self.world,
            "name: a, resources: {max: {vcore: 9}}",
            f"name: b, resources: {{{guarantee}}}",
        )
        self.world.add(node("n0", cpu=6, labels={RACK: "a"}), node("n1", cpu=4, labels={RACK: "b"}))
        if is_mixed:
            self.world.add(node("n2", cpu=3, labels={RACK: "b"}))

    def play(self):
        for serial in range(60):
            self.step(serial)
            self.check_room()
            self.check_domains()
        self.world.lags = False
        self.world.land()
        pass_time(self.world, 4000)
        self.check_starts()
        self.check_placeholders()

    def submit(self, serial):
        random, app = self.random, f"app{serial}"
        queue, options = random.choice(("root.a", "root.b")), random.choice((HARD, SOFT))
        sizes = [(random.randint(1, 3), random.randint(1, 2)) for _ in range(random.randint(1, 2))]
        groups = [group(f"g{n}", size, str(cpu)) for n, (size, cpu) in enumerate(sizes)]
        self.minimums[app] = Counter({each["name"]: each["minMember"] for each in groups})
        pods = [
            gang_member(f"{app}-{n}-{i}", f"g{n}", groups, queue, options=options, cpu=cpu)
            for n, (size, cpu) in enumerate(sizes)
            for i in range(size + random.randint(0, 1))
        ]
        if self.is_mixed and (dialect := random.choice((VOLCANO, PLUGINS, "Job", None))):
            pods = self.declare(app, queue, dialect, *sizes[0])
        wishes = (keys.TOPOLOGY_REQUIRED, keys.TOPOLOGY_PREFERRED, None)
        if self.is_mixed and (wish := random.choice(wishes)):
            pods = [annotated(pod, {wish: RACK}) for pod in pods]
            self.confined |= {app} if wish == keys.TOPOLOGY_REQUIRED else set()
        present = random.choice((1, len(pods), len(pods)))
        self.world.add(*pods[:present])
        self.unborn += pods[present:]

    def declare(self, app, queue, dialect, size, cpu):
        """The object comes first or later. Gives the pods."""
        random, self.minimums[app] = self.random, Counter(members=size)
        names = [f"{app}-{number}" for number in range(size + random.randint(0, 1))]
        if dialect == "Job":
            declaration = job_object(app, size)
            pods = [member(name, queue, cpu=cpu, meta=of_job(app)) for name in names]
            pods = [annotated(pod, {keys.GANG: "true"}) for pod in pods]
        else:
            total = random.choice((0, size, len(names))) * cpu
            declaration = pod_group(app, size, dialect, cpu=total, scheduleTimeoutSeconds=60)
            pods = [group_member(name, dialect, queue, app=app, cpu=cpu) for name in names]
        self.declared.add(app)
        (self.world.add if random.random() < 0.8 else self.unborn.append)(declaration)
        return pods

    def step(self, serial):
        world, random = self.world, self.random
        names = [pod["metadata"]["name"] for pod in world.pods()]
        match random.choice("gggmmmpdaanrlltttt"):
            case "g":
                self.submit(serial)
            case "m" if self.unborn:
                world.add(self.unborn.pop(0))
            case "p":
                world.add(member(f"plain{serial}", random.choice(("root.a", "root.b"))))
            case "d" if names:
                world.delete(random.choice(names))
            case "a" if real := [name for name in names if name.startswith("app")]:
                app = random.choice(real).partition("-")[0]
                for name in real:
                    if name.startswith(f"{app}-"):
                        world.delete(name)
            case "n":
                cordon = {"spec": {"unschedulable": random.random() < 0.3}}
                world.patch(random.choice(("n0", "n1")), cordon, "Node")
            case "r":
                world.in_flight.clear()
                world.restart()
            case "l":
                world.land()
            case "t":
                world.land()
                pass_time(world, random.choice((1, 3, 3, 20, 70)))
        world.settle()

    def check_starts(self):
        """Until a gang times out, each Binding belongs to a start that covers every group."""
        starts, freed = defaultdict(list), set()
        for action in self.world.actions:
            if isinstance(action, Notify) and action.action == "GangSchedulingFailed":
                freed.add(action.regarding.metadata.labels[keys.APP_ID])
            elif isinstance(action, Bind):
                meta = action.pod.metadata
                app, name = task_group(
                    {"metadata": {"labels": meta.labels, "annotations": meta.annotations}}
                )
                if app in self.declared or (app in self.minimums and app not in freed):
                    starts[app, action.annotations[keys.GANG_START]].append((name, meta.name))
        live = {pod["metadata"]["name"]: pod for pod in self.world.live()}
        for (app, start), binds in starts.items():
            minimums = self.minimums[app]
            starters = binds[: minimums.total()]
            assert Counter(name for name, _ in starters) == minimums, (app, start)
            # At rest, no starter waits while its peers run short of it.
            peers = Counter(
                task_group(pod)[1]
                for pod in live.values()
                if pod["metadata"]["annotations"].get(keys.GANG_START) == start
                and pod["spec"].get("nodeName")
            )
            for name, pod in starters if peers and app not in freed else ():
                is_waiting = pod in live and not live[pod]["spec"].get("nodeName")
                assert not is_waiting or peers[name] >= minimums[name], pod

    def check_room(self):
        used = Counter()
        for pod in self.world.live():
            if name := pod["spec"].get("nodeName"):
                cpu = (
                    parse_millis(pod["spec"]["containers"][0]["resources"]["requests"]["cpu"])
                    / 1000
                )
                used.update({name: cpu, pod["metadata"]["annotations"][keys.BOUND_QUEUE]: cpu})
        assert not used - Counter({"n0": 6, "n1": 4, "n2": 3, "root.a": 9, "root.b": 13})
        assert self.world.engine.audit() == []

    def check_domains(self):
        """Whatever the engine counts as staying, at least. A deletion may still be in flight."""
        racks = defaultdict(set)
        for pod in self.world.engine.view().pods.values():
            if pod.node and not pod.is_leaving and pod.application in self.confined:
                racks[pod.application].add(pod.node == "n0")
        assert all(len(each) == 1 for each in racks.values()), racks

    def check_placeholders(self):
        """At rest, each stands for a member that is missing from a gang that still waits."""
        spares = placeholders(self.world)
        assert not any(spares.values())
        live = self.world.live()
        real = Counter(task_group(pod) for pod in live if pod["metadata"]["name"] not in spares)
        for (app, name), count in Counter(task_group(self.world.get(n)) for n in spares).items():
            assert any(app == other for other, _ in real)
            assert app in self.declared or count <= self.minimums[app][name] - real[app, name]


@pytest.mark.parametrize("is_mixed", [False, True])
@pytest.mark.parametrize("seed", (*range(40), 577))
def test_starts_are_whole_and_nothing_leaks(seed, is_mixed):
    history = History(seed, is_mixed=is_mixed)
    world = history.world
    history.play()

    # With room and quota for all, no pod is left asleep.
    configure(world, "name: a", "name: b")
    world.add(*(node(f"vast-{r}", cpu=1000, pods=1000, labels={RACK: r}) for r in "ab"))
    world.add(*(each for each in history.unborn if each["kind"] != "Pod"))
    # A group that has only just come may hold its reserve until the timeout.
    pass_time(world, 1000 if is_mixed else 200)
    assert placeholders(world) == {}
    present = Counter(task_group(pod)[0] for pod in world.live())
    for pod in world.live():
        app = task_group(pod)[0]
        is_short = app in history.declared and present[app] < history.minimums[app].total()
        assert pod["spec"].get("nodeName") or is_short, world.says(pod["metadata"]["name"])

    for pod in world.pods():
        world.delete(pod["metadata"]["name"])
    pass_time(world, 1000)
    assert world.engine.audit() == []
    assert world.engine.wake_at is None
