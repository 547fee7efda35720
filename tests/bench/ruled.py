"""Scenes in which pods carry placement rules. Each rule is about the pods of one Job."""

from itertools import cycle

from tests.bench import objects
from tests.bench.objects import JOB_NAME, LARGEST_JOB, MACHINE, MACHINES, Scene
from tests.bench.placement import REQUIRED
from tests.builders import HOST, ZONE

NODES, TIMED_PODS, RUNNING_PODS = 5000, 5000, 20_000
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


def selector(job, rng):
    machine = rng.choice(MACHINES)[0]
    for pod in job:
        pod["spec"]["nodeSelector"] = {MACHINE: machine}


def anti_affinity(job, rng):
    for pod in job:
        _affinity(pod)["podAntiAffinity"] = {REQUIRED: [_term(pod, HOST)]}


def zone_spread(job, rng):
    _spread(job, ZONE)


def host_spread(job, rng):
    _spread(job, HOST)


def preferred_affinity(job, rng):
    for pod in job:
        wish = {"weight": 100, "podAffinityTerm": _term(pod, HOST)}
        _affinity(pod)["podAffinity"] = {PREFERRED: [wish]}


SINGLE_RULES = (selector, anti_affinity, zone_spread, host_spread, preferred_affinity)


def every_rule(job, rng):
    for rule in SINGLE_RULES:
        rule(job, rng)


MIXED = (*SINGLE_RULES, every_rule)


def following(*rules, pod_count=TIMED_PODS):
    """A scene function whose Jobs take the rules in turn."""

    def scene(rng, scaled):
        nodes = objects.nodes(scaled(NODES), rng)
        # A Job that wants a host for each pod must shrink with the cluster.
        jobs = objects.jobs(scaled(pod_count), rng, largest=scaled(LARGEST_JOB))
        for job, rule in zip(jobs, cycle(rules)):
            rule(job, rng)
        return Scene(nodes, [pod for job in jobs for pod in job])

    return scene


def crowded(rng, scaled):
    """Plain pods beside bound ones, dealt to nodes in turn, that each shun their own Job."""
    nodes = objects.nodes(scaled(NODES), rng)
    hosts = cycle(node["metadata"]["name"] for node in nodes if not node["spec"]["taints"])
    pods = objects.pods(scaled(TIMED_PODS), rng)
    for job in objects.jobs(scaled(RUNNING_PODS), rng, "service", scaled(LARGEST_JOB)):
        anti_affinity(job, rng)
        for pod in job:
            pod["spec"]["nodeName"] = next(hosts)
        pods += job
    return Scene(nodes, pods)


def _affinity(pod):
    return pod["spec"].setdefault("affinity", {})


def _term(pod, key):
    own_job = {JOB_NAME: pod["metadata"]["labels"][JOB_NAME]}
    return {"topologyKey": key, "labelSelector": {"matchLabels": own_job}}


def _spread(job, key):
    for pod in job:
        constraint = _term(pod, key) | {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
        pod["spec"].setdefault("topologySpreadConstraints", []).append(constraint)
