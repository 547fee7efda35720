"""Random workloads, and an observer that judges each eviction from the stored objects alone.

python -m tests.preemption.workloads FIRST_SEED LAST_SEED
"""

import itertools
import sys
from collections import Counter, defaultdict
from random import Random

from core.model import keys
from core.model.actions import Delete
from tests.builders import node
from tests.preemption.scenes import GPU, annotated, crash_after, job, loose, queue, replacement
from tests.queues.trees import configure
from tests.world import World

LEAVES = ("root.a", "root.b", "root.p.c", "root.p.d", "root.q.e")
RACK = "rack"


def name_of(pod):
    return pod["metadata"]["name"]


def lineage(path):
    parts = path.split(".")
    return {".".join(parts[:end]) for end in range(1, len(parts) + 1)}


def path_of(pod):
    return pod["metadata"]["labels"][keys.QUEUE]


def rack_of(name):
    return "ab"[int(name[1:]) % 2]


def size_of(pod):
    requests = pod["spec"]["containers"][0]["resources"]["requests"]
    return Counter({name: int(amount) for name, amount in requests.items()})


def job_of(pod):
    notes = pod["metadata"]["annotations"]
    return pod["metadata"]["labels"][keys.APP_ID] if keys.TASK_GROUP_NAME in notes else None


def is_real(pod):
    return keys.PLACEHOLDER not in pod["metadata"]["annotations"]


def is_staying(pod):
    return "nodeName" in pod["spec"] and "deletionTimestamp" not in pod["metadata"]


def is_nominated(pod):
    return "nodeName" not in pod["spec"] and "nominatedNodeName" in pod.get("status", {})


def place_of(pod):
    return pod["spec"].get("nodeName") or pod["status"]["nominatedNodeName"]


class Workload(World):
    def __init__(self, seed):
        super().__init__()
        self.random = random = Random(seed)
        self.pods_go_at_once = False
        self.crashes = seed % 3 == 0
        self.tally = Counter()
        # In a quarter of the workloads, every gang requires or prefers one of two racks.
        self._wish = {1: keys.TOPOLOGY_REQUIRED, 5: keys.TOPOLOGY_PREFERRED}.get(seed % 8)
        self._names = itertools.count()
        # Each job's minimum, and whether it goes whole.
        self._jobs = {}
        self._marked = set()
        self._room = {
            f"n{number}": Counter({"cpu": random.choice((4, 6, 8)), GPU: random.choice((0, 2))})
            for number in range(random.randint(1, 5))
        }
        cores = sum(room["cpu"] for room in self._room.values())
        owed = {
            path: random.choice((0, 1, 1, 1)) * random.randint(1, cores // 2) for path in LEAVES
        }
        for parent, below in (("root.p", LEAVES[2:4]), ("root.q", LEAVES[4:])):
            owed[parent] = random.randint(0, 1) * (sum(map(owed.get, below)) + random.randint(0, 3))
        self._owed = owed
        least = max(owed["root.p"], owed["root.p.c"] + owed["root.p.d"], 4)
        self._most = least + random.randint(0, 3) if random.random() < 0.4 else None
        a, b, c, d, e = (queue(path[-1], owed[path] or None) for path in LEAVES)
        p = queue("p", owed["root.p"] or None, self._most, children=(c, d))
        configure(self, a, b, p, queue("q", owed["root.q"] or None, children=(e,)))
        for name, room in self._room.items():
            self.add(
                node(name, cpu=room["cpu"], extra={GPU: room[GPU]}, labels={RACK: rack_of(name)})
            )

    def play(self):
        borrowers = self.random.sample(LEAVES, 2)
        for _ in range(3 * len(self._room)):
            self._arrive(borrowers)
            self._pass(0)
        for _ in range(self.random.randint(15, 35)):
            self.random.choices((self._arrive, self._replace_victims, self._end_one), (6, 2, 1))[
                0
            ]()
            if self.crashes and self.random.random() < 0.4:
                self.tally["crashes"] += crash_after(self, self.random.randint(0, 8))
                # What is left of a half-deleted gang goes whether or not it is still needed.
                marked = (pod for pod in self.pods() if "DisruptionTarget" in str(pod))
                self._marked = set(map(job_of, marked)) - {None}
            self._pass(self.random.choice((0, 0, 1, 3)))
        self._evictions_stop()
        self._everything_runs_in_the_end()
        return self.tally

    def settle(self):
        """One turn a slice, so that the deletions of one slice serve one asker."""
        doubts = []
        for _ in range(20_000):
            if (due := self.engine.wake_at) is None or due > self.now:
                # A gang's nominations can be stored after the next asker has reckoned with them.
                late = [pod for pod in self.pods() if is_nominated(pod) and job_of(pod)]
                for name, pods in doubts:
                    pods.extend(pod for pod in late if pod not in pods)
                    assert self._overflows(pods), f"{name} was not needed"
                return
            actions = self.engine.decide(self.now, 1)
            by_asker = defaultdict(list)
            for each in actions:
                if isinstance(each, Delete) and each.disruption:
                    asker = each.disruption.partition("queue ")[2].split()[0]
                    by_asker[asker].append(self.get(each.pod.metadata.name))
            for asker, victims in by_asker.items():
                doubts += self._judge(asker, victims)
            for action in actions:
                self.carry_out(action)
        raise AssertionError("the engine never came to rest")

    def _arrive(self, leaves=LEAVES):
        random, name = self.random, f"w{next(self._names)}"
        path, priority = random.choice(leaves), random.choice((0, 0, 0, 5))
        if random.random() < 0.65:
            extra = {GPU: 1} if random.random() < 0.2 else None
            cpu = random.choice((1, 1, 1, 2, 3, 4))
            self.add(loose(name, path, cpu=cpu, extra=extra, priority=priority))
            return
        size, whole = random.randint(2, 4), random.random() < 0.6
        present = size + random.choice((0, 0, 1))
        cpu = str(random.choice((1, 1, 2, 3)))
        pods = job(name, size, path, present=present, cpu=cpu, whole=whole, priority=priority)
        pods[0]["spec"]["priority"] += random.choice((0, 0, 1, 2))
        self._jobs[name] = size, whole
        self.add(*(annotated(pod, {self._wish: RACK} if self._wish else {}) for pod in pods))

    def _replace_victims(self):
        gone = [pod for pod in self.pods() if "deletionTimestamp" in pod["metadata"]]
        self.finish_terminating()
        for pod in filter(is_real, gone):
            self.add(replacement(pod, f"{name_of(pod).split('-')[0]}-r{next(self._names)}"))

    def _end_one(self):
        if running := [pod for pod in self.pods() if is_staying(pod) and is_real(pod)]:
            self._end(self.random.choice(running))

    def _end(self, pod):
        for each in [p for p in self.pods() if p is pod or job_of(p) == (job_of(pod) or "")]:
            self.delete(name_of(each))

    def _pass(self, seconds):
        self.advance(seconds)
        self._marked = set()
        assert self.engine.audit() == []
        staying = list(filter(is_staying, self.pods()))
        for name, count in Counter(filter(None, map(job_of, staying))).items():
            size, whole = self._jobs[name]
            assert count >= size or not whole, f"gang {name} runs in part"
            racks = {rack_of(place_of(pod)) for pod in staying if job_of(pod) == name}
            assert len(racks) == 1 or self._wish != keys.TOPOLOGY_REQUIRED, f"gang {name} is split"
        assert not self._overflows([pod for pod in self.pods() if "nodeName" in pod["spec"]])

    def _overflows(self, pods):
        used = defaultdict(Counter)
        for pod in pods:
            used[place_of(pod)] += size_of(pod)
        is_over = self._most and self._cores(pods, "root.p") > self._most
        return is_over or any(total - self._room[name] for name, total in used.items())

    @staticmethod
    def _cores(pods, path):
        return sum(size_of(pod)["cpu"] for pod in pods if path in lineage(path_of(pod)))

    def _judge(self, asker, victims):
        """Yields each victim that does not seem needed, with the pods that it would fit beside."""
        before = list(filter(is_staying, self.pods()))
        after = [pod for pod in before if pod not in victims]
        nominated = list(filter(is_nominated, self.pods()))
        losses = defaultdict(list)
        for pod in victims:
            name = job_of(pod)
            is_whole = name and self._jobs[name][1] and name not in map(job_of, after)
            losses[name if is_whole else None, not is_whole and name_of(pod)].append(pod)
        singles = [pods[0] for (whole, _), pods in losses.items() if not whole]
        for (whole, _), pods in losses.items():
            self.tally["gangs" if whole else "pods"] += 1
            if whole in self._marked:
                continue
            victim = pods[0]
            assert path_of(victim) != asker
            if not self._overflows(after + nominated + pods):
                yield name_of(victim), after + nominated + pods
            askers = [pod["spec"]["priority"] for pod in nominated if path_of(pod) == asker]
            assert max(pod["spec"]["priority"] for pod in pods) <= max(askers)
            for path in lineage(path_of(victim)) - lineage(asker):
                assert self._cores(before, path) > self._owed[path]
                left = self._cores(before, path) - self._cores(singles, path)
                assert whole or left >= self._owed[path], f"{path} fell below its guarantee"
            side = [path for path in lineage(asker) - lineage(path_of(victim)) if self._owed[path]]
            assert side, f"{asker} is owed nothing"

    def _evictions_stop(self):
        calm = 0
        for _ in range(60):
            before = len(self.victims())
            self._replace_victims()
            self._pass(16)
            calm = calm + 1 if len(self.victims()) == before else 0
            if calm == 4:
                break
        assert calm == 4, "evictions did not stop"
        assert not list(filter(is_nominated, self.pods())), "a pod paid for room and did not run"
        rounds = {pod["metadata"]["annotations"].get(keys.PREEMPTIONS) for pod in self.pods()}
        assert self.crashes or rounds <= {None, "0", "1"}, "a pod evicted twice"

    def _everything_runs_in_the_end(self):
        """Well before any hold could lapse."""
        idle = 0
        while idle < 3:
            self._replace_victims()
            self._pass(3)
            running = [pod for pod in self.pods() if is_staying(pod) and is_real(pod)]
            idle = 0 if running else idle + 1
            for pod in self.random.sample(running, (len(running) + 1) // 2):
                self._end(pod)
        assert [name_of(pod) for pod in self.pods() if self._could_run(pod)] == []

    def _could_run(self, pod):
        size, count = size_of(pod), self._jobs[job_of(pod)][0] if job_of(pod) else 1
        is_confined, slots = job_of(pod) and self._wish == keys.TOPOLOGY_REQUIRED, Counter()
        for name, room in self._room.items():
            slots[is_confined and rack_of(name)] += min(room[k] // n for k, n in size.items())
        is_over = self._most and self._cores([pod] * count, "root.p") > self._most
        return max(slots.values()) >= count and not is_over


if __name__ == "__main__":
    total, failed = Counter(), False
    for seed in range(int(sys.argv[1]), int(sys.argv[2]) + 1):
        try:
            total += Workload(seed).play()
        except AssertionError as error:
            failed = True
            print(f"seed {seed}: {error!r}")
    print(dict(total))
    sys.exit(failed)
