"""The engine alone on ten times Kubernetes' largest cluster, fed protobuf through real watches."""

import gc
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import cycle, islice
from os import getpid
from random import Random

from core.engine.engine import Engine
from core.kube.watch import Watch
from core.kube.wire.replies import PROTOBUF
from core.model.actions import Bind
from core.model.events import Observed
from core.model.nodes import Node
from core.model.pods import Pod
from tests import builders
from tests.bench import objects, ruled, running
from tests.bench.client import BenchError
from tests.bench.plane import peak_mib
from tests.bench.report import CORRAL, Measure
from tests.bench.spelling import spelled
from tests.kube.test_protobuf import enveloped, event, message
from tests.world import decode

PAGE, SLICE = 2000, 64
PODS_A_NODE = 20
GC_THRESHOLDS = 50_000, 20, 20  # Those of the `corral` command.
# With fewer, the three sizes might not differ in memory at all.
FEWEST_NODES = 500


@dataclass(frozen=True)
class Size:
    """Stands in for a scene, which would be too large to hold."""

    seed: float
    nodes: int
    pods: int
    arrivals: int = 0

    def over(self, divisor):
        return Size(self.seed, self.nodes // divisor, self.pods // divisor)


def huge(rng, scaled):
    nodes = max(scaled(50_000), FEWEST_NODES)
    return Size(rng.random(), nodes, PODS_A_NODE * nodes, scaled(10_000))


@dataclass(frozen=True)
class EngineAlone:
    name: str
    title: str
    scene: Callable
    contenders: tuple = (CORRAL,)
    measures = (
        Measure("tenth", "Peak MiB at a tenth of the size"),
        Measure("half", "Peak MiB at half the size"),
        Measure("memory", "Peak MiB at the full size"),
        Measure("growth", "Memory a pod above half, as a multiple of that below", at_most=1.1),
        Measure("load", "CPU s from the first list to the first decision"),
        Measure("plain", "Decisions a second", at_least=10_000),
        Measure("plain_whole", "The same, with the time to decode and file each pod"),
        Measure("distinct", "Decisions a second, every request different"),
        Measure("mixed", "Decisions a second, with the rules of `mixed`"),
        Measure("slice", "Longest ms in one slice of decisions"),
    )

    def engine_trial(self, size):
        # A process for each size. The two small ones are done before the large one is timed.
        with ProcessPoolExecutor(2, max_tasks_per_child=1) as pool:
            full, half, tenth = pool.map(run, (size, size.over(2), size.over(10)))
        low, middle, high = tenth["memory"], half["memory"], full["memory"]
        growth = ((high - middle) / 0.5) / ((middle - low) / 0.4)
        return full | {"tenth": low, "half": middle, "growth": growth}


class Fed:
    """An engine behind its watches. `seconds` is the CPU time that they have used together."""

    def __init__(self):
        self.engine = Engine()
        self.seconds = self.longest_slice = 0.0
        self._watches = {kind: Watch(kind) for kind in (Node, Pod)}
        self._apply(Observed(decode(builders.namespace(name))) for name in objects.NAMESPACES)

    def list(self, kind, items):
        watch, items = self._watches[kind], iter(items)
        while not watch.synced:
            page = [(2, item) for item in islice(items, PAGE)]
            meta = message((2, b"1"), (3, b"more" if page else b""))
            watch.request(0)
            watch.answered(PROTOBUF)
            self._apply(watch.feed(enveloped(message((1, meta), *page))))
            self._apply(watch.ended(0))

    def create(self, pods):
        for pod in pods:
            self._apply(self._watches[Pod].feed(event(b"ADDED", _stored(pod))))

    def decide(self):
        """Until it has nothing left to do. Gives the number of Bindings that it ordered."""
        binds, now = 0, time.time()
        while (due := self.engine.wake_at) is not None and due <= now:
            began = time.process_time()
            binds += sum(isinstance(action, Bind) for action in self.engine.decide(now, SLICE))
            took = time.process_time() - began
            self.seconds += took
            self.longest_slice = max(self.longest_slice, took)
        return binds

    def _apply(self, changes):
        began = time.process_time()
        for change in changes:
            self.engine.apply(change)
        self.seconds += time.process_time() - began


def run(size):
    """Memory is what the peak has grown by since before the first list."""
    rng, fed = Random(size.seed), Fed()
    nodes = objects.nodes(size.nodes, rng)
    before = peak_mib(getpid())
    gc.set_threshold(*GC_THRESHOLDS)
    fed.list(Node, map(_stored, nodes))
    jobs = running.jobs(size.pods, nodes, rng)
    fed.list(Pod, (pod for job in jobs for _, pod in job.copies(_stored(job.first))))
    gc.freeze()  # As the scheduler does: once, and before any pod is filed.
    # The first decision builds indexes, which belong to the start and to the memory.
    fed.create(objects.job("first", 1, rng))
    fed.decide()
    figures = {"memory": peak_mib(getpid()) - before, "load": fed.seconds}
    fed.longest_slice = 0
    for name, pods in _backlogs(size, rng) if size.arrivals else ():
        fed.seconds = 0
        fed.create(pods)
        filing = fed.seconds
        if (binds := fed.decide()) != len(pods):
            raise BenchError(f"the engine bound {binds} of {len(pods)} {name} pods")
        figures[name] = binds / (fed.seconds - filing)
        figures[f"{name}_whole"] = binds / fed.seconds
    return figures | {"slice": 1000 * fed.longest_slice}


def _backlogs(size, rng):
    yield "plain", objects.pods(size.arrivals, rng, "plain")
    yield "distinct", objects.vary_requests(objects.pods(size.arrivals, rng, "distinct"), rng)
    jobs = objects.jobs(size.arrivals // 2, rng, "mixed")
    for job, rule in zip(jobs, cycle(ruled.MIXED)):
        rule(job, rng)
    yield "mixed", [pod for job in jobs for pod in job]


def _stored(obj):
    meta = obj["metadata"]
    stamps = {"uid": meta["name"], "resourceVersion": "1", "creationTimestamp": running.STARTED}
    return spelled(decode(obj | {"metadata": stamps | meta}))
