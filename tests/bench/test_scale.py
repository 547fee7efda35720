from collections import Counter
from random import Random
from unittest.mock import Mock

import msgspec
import pytest

from tests.bench import engine, objects, ruled, running, validator
from tests.bench.churn import GRACE_SECONDS, bound_too_late
from tests.bench.large import lease_figures
from tests.bench.spelling import spelled
from tests.kube.test_protobuf import watching
from tests.world import decode


def test_running_pods_fit_their_nodes_and_each_copy_is_a_pod_of_its_own():
    rng = Random(3)
    nodes = objects.nodes(20, rng)
    jobs = list(running.jobs(900, nodes, rng))
    copies = [
        msgspec.json.decode(copy)
        for job in jobs
        for _, copy in job.copies(msgspec.json.encode(job.first))
    ]
    assert validator.faults(nodes, copies) == []
    for read in (
        lambda pod: pod["metadata"]["name"],
        lambda pod: pod["metadata"]["uid"],
        lambda pod: pod["status"]["podIP"],
        lambda pod: pod["status"]["containerStatuses"][0]["containerID"],
    ):
        assert len(set(map(read, copies))) == 900
    placed = Counter(pod["spec"]["nodeName"] for job in jobs for pod in job.placed())
    assert placed == Counter(pod["spec"]["nodeName"] for pod in copies)


def test_the_engine_is_fed_the_pod_that_was_meant():
    rng = Random(3)
    (job,) = running.jobs(1, objects.nodes(1, rng), rng)
    ruled.every_rule([job.first], rng)
    pod = decode(job.first)
    assert watching(spelled(pod))[1] == [pod]


def test_the_engine_workload_binds_each_kind_of_backlog(monkeypatch):
    monkeypatch.setattr(engine, "gc", collector := Mock())
    figures = engine.run(engine.Size(seed=1, nodes=150, pods=300, arrivals=60))
    assert all(figures[kind] > 0 for kind in ("plain", "distinct", "mixed"))
    # It spares the collector no more than the scheduler does.
    assert [name for name, *_ in collector.method_calls] == ["set_threshold", "freeze"]


def lease(holder="a", transitions=0):
    return {"holderIdentity": holder, "leaseTransitions": transitions, "leaseDurationSeconds": 15}


@pytest.mark.parametrize(
    ("history", "end", "losses", "gap"),
    [
        ([(0, lease()), (2, lease()), (7, lease())], 8, 0, 5),
        ([(0, lease()), (2, lease("b", 1))], 3, 1, 2),
        ([(0, lease()), (2, lease("a", 1))], 3, 1, 2),
        ([(0, lease()), (16, lease())], 17, 1, 16),
        ([(0, lease())], 20, 1, 20),
    ],
)
def test_a_lease_is_lost_by_a_new_term_or_by_a_lapse(history, end, losses, gap):
    assert lease_figures(history, end) == {"losses": losses, "renewal_gap": gap}


def test_a_bind_to_a_closed_node_is_a_fault_only_after_the_grace():
    def pod(name, node, version):
        meta = {"name": name, "resourceVersion": str(version)}
        return {"metadata": meta, "spec": {"nodeName": node}}

    closings = [(0, 100, ["early"]), (GRACE_SECONDS, 200, ["recent"])]
    pods = [pod("racing", "early", 150), pod("late", "early", 201)]
    pods += pod("unjudged", "recent", 300), pod("elsewhere", "open", 300)
    assert bound_too_late(pods, closings) == ["late"]
