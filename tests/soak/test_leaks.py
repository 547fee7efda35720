"""The soak's churn on the engine and the outbox alone, where whatever is kept can be counted."""

import gc
from collections import Counter
from types import FunctionType, ModuleType

from core.kube.outbox import Outbox
from core.model.actions import Log
from tests.soak import waves
from tests.world import World

# What is kept on purpose, up to these sizes.
BOUNDS = (
    "core.placement.census._FEW_QUERIES",
    "core.server.journal.events.KEPT_EVENTS",
    "core.server.journal.journal.KEPT_FINISHED",
    "core.server.journal.timing.KEPT_MINUTES",
)


class Churned(World):
    def __init__(self):
        super().__init__()
        self.outbox = Outbox("soak")
        self.add(*waves.scene())

    def carry_out(self, action):
        if not isinstance(action, Log):
            self.outbox.add(action, self.now)
        self._carry_out(action)
        while taken := self.outbox.take(self.now):
            for delivery, _ in taken:
                self.outbox.settle(delivery, b"{}", self.now)

    def come_and_go(self, wave):
        self.add(wave.namespace, wave.node, *wave.pods)
        self.advance(3)
        for pod in self.pods():
            meta = pod["metadata"]
            assert ("nodeName" in pod["spec"]) != (waves.HOPELESS in meta["labels"]), pod
        for kind, namespace, name in reversed(list(self.objects)):
            if wave.node["metadata"]["name"] in (namespace, name):
                self.delete(name, kind, namespace)
        self.advance(3600)


def census(*roots):
    """For each type that can be reached, how many references its objects hold."""
    found, seen, left = Counter(), set(), list(roots)
    while left:
        each = left.pop()
        if id(each) not in seen and not isinstance(each, type | ModuleType | FunctionType):
            seen.add(id(each))
            held = gc.get_referents(each)
            found[type(each).__name__] += len(held)
            left += held
    return found


def test_nothing_is_kept_of_a_tenant_that_has_gone(monkeypatch):
    for bound in BOUNDS:
        monkeypatch.setattr(bound, 4)
    world, counts = Churned(), []
    for number in range(12):
        world.come_and_go(waves.wave(number))
        counts.append(census(world.engine, world.outbox))
    assert counts[-1] - counts[5] == Counter()
    assert world.engine.audit() == []
