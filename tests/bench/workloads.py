"""Every workload and its target.

A scene function takes a seeded random generator and `scaled`, which shrinks a count by --scale.
"""

from tests.bench import (
    churn,
    close_gang,
    devices,
    engine,
    gangs,
    gpus,
    large,
    objects,
    preemption,
    queues,
    ruled,
    storage,
)
from tests.bench.admission import Admission
from tests.bench.backlog import Backlog
from tests.bench.idle import Idle
from tests.bench.latency import WARM_UP_PODS, Latency
from tests.bench.objects import Scene
from tests.bench.watched import Watched
from tests.bench.workers import Workers


def plain(rng, scaled):
    return Scene(objects.nodes(scaled(5000), rng), objects.pods(scaled(10_000), rng))


def distinct(rng, scaled):
    scene = plain(rng, scaled)
    objects.vary_requests(scene.pods, rng)
    return scene


def small(rng, scaled):
    return Scene(objects.nodes(scaled(100), rng), objects.pods(scaled(2000), rng))


def trickle(rng, scaled):
    arrivals = objects.pods(WARM_UP_PODS + scaled(500), rng)
    return Scene(objects.nodes(scaled(100), rng), arrivals=arrivals)


def oversized(rng, scaled):
    jobs = objects.jobs(scaled(10_000), rng)
    for job in jobs:
        cores = rng.randint(100, 200)
        for pod in job:
            objects.set_requests(pod, cpu=str(cores))
    return Scene(objects.nodes(scaled(100), rng), [pod for job in jobs for pod in job])


def unadmitted(rng, scaled):
    arrivals = objects.pods(scaled(3000), rng)
    for pod in arrivals:
        del pod["spec"]["schedulerName"], pod["metadata"]["labels"][objects.APP_ID]
    return Scene([], arrivals=arrivals)


def with_rules(name, title, *rules):
    return Backlog(name, title, ruled.following(*rules), speedup=6, windowed=True)


WORKLOADS = (
    Backlog("plain", "5,000 nodes, 10,000 pods", plain, speedup=3, cpu_share=0.25),
    Backlog("distinct", "the same, every request different", distinct, speedup=3),
    Backlog("small", "100 nodes, 2,000 pods", small, speedup=2),
    Latency("latency", "one pod at a time", trickle),
    Idle("unschedulable", "10,000 pods that fit nowhere", oversized),
    Admission("webhook", "100 concurrent creations", unadmitted),
    with_rules("selector", "a node selector", ruled.selector),
    with_rules("anti-affinity", "anti-affinity by host", ruled.anti_affinity),
    with_rules("zone-spread", "spread by zone", ruled.zone_spread),
    with_rules("host-spread", "spread by host", ruled.host_spread),
    with_rules("preferred", "preferred pod affinity", ruled.preferred_affinity),
    with_rules("mixed", "those five rules mixed", *ruled.MIXED),
    Backlog("bound-claims", "a bound claim each", storage.bound_claims, speedup=2, windowed=True),
    Backlog(
        "waiting-claims", "a WaitForFirstConsumer claim each", storage.waiting_claims, speedup=2
    ),
    Backlog("claims", "a device claim each", devices.claiming, speedup=2, windowed=True),
    Backlog("crowded", "plain pods beside 20,000 with anti-affinity", ruled.crowded, share=0.8),
    Backlog("gpus", "5,000 GPU nodes, 10,000 pods", gpus.on_gpu_nodes, share=0.9),
    Backlog("queues", "1,000 leaves, 200 users, 5,000 applications", queues.large_tree, share=0.9),
    queues.Blocked("blocked", "one pod beside 50,000 over quota", queues.blocked_backlog),
    queues.Reload("reload", "the large tree changed under load", queues.reloaded_tree),
    gangs.WholeGangs("gangs", "500 gangs of 20", gangs.whole_gangs, share=0.9),
    gangs.SlowJob("gang-job", "a 500-pod gang Job at the controller's pace", gangs.slow_job),
    gangs.Driver("driver", "a driver declaring 500 executors", gangs.driver),
    close_gang.CloseGang("topology", "a 1,000-pod gang in one of 20 blocks", close_gang.in_blocks),
    preemption.Preemption("preemption", "1,000 pods that need victims", preemption.full_cluster),
    Backlog("stuck-gangs", "plain pods while 500 gangs wait", gangs.waiting_gangs, share=0.8),
    Watched("watched", "`plain` under a dashboard and a polling client", plain, share=0.9),
    large.Large("large", "5,000 nodes, 50,000 running pods", large.busy(50_000, 500)),
    large.Limit("limit", "5,000 nodes, 150,000 pods", large.busy(140_000, 10_000)),
    engine.EngineAlone("engine", "the engine on 50,000 nodes, 1,000,000 pods", engine.huge),
    Workers("webhook-workers", "reviews sent straight to one worker and to two", unadmitted),
    gangs.RuledGangs(
        "gangs-ruled", "gangs with anti-affinity and quotas", gangs.ruled_gangs, share=0.8
    ),
    preemption.Preemption(
        "preemption-volumes", "victims and askers with claims", preemption.with_volumes
    ),
    churn.Churn(
        "churn", "10,000 pods while nodes change", churn.churning, speedup=6, windowed=True
    ),
)
