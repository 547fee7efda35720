"""Two schedulers on a real API server. `tests/bench/failover.py` times the same handovers."""

import os
import signal

import pytest

from core.kube.lease import RENEW_DEADLINE_SECONDS
from core.model import keys
from core.sandbox.waiting import wait_for
from tests.builders import node, pod
from tests.cluster.proxy import (
    BINDING,
    FOR_EVER,
    POD_LIST,
    POD_WATCH,
    FaultProxy,
    Hold,
    answer,
    open_and_say_nothing,
    replay_nothing,
)
from tests.cluster.surfaces import get, metric, node_of, wait_until_bound, wait_until_it_says

LEASE_CALL = ".*/leases/"
WRITE = "(POST|PATCH|PUT|DELETE) (?!.*/leases/)"


@pytest.fixture
def ns(cluster, namespace):
    cluster.add_node(node("a", cpu="4"))
    return namespace()


@pytest.fixture
def proxy(cluster):
    with FaultProxy(cluster.url, cluster.ca) as running:
        yield running


def start_behind(proxy, cluster):
    kubeconfig = cluster.kubeconfig_for(keys.SYSTEM_NAMESPACE, "corral-scheduler", proxy.url)
    return cluster.start_scheduler(kubeconfig)


def submit(cluster, ns, name, cpu, **spec):
    cluster.api.create(pod(name, namespace=ns, cpu=cpu, **spec))


def shorten_the_lease(cluster, seconds):
    """A standby waits for as long as the Lease says."""
    spec = {"leaseDurationSeconds": seconds}
    cluster.api.patch("Lease", keys.LEASE, {"spec": spec}, keys.SYSTEM_NAMESPACE)


@pytest.mark.parametrize("replay_lags", [False, True])
def test_a_standby_whose_watch_lags_writes_nothing_and_catches_up_before_it_takes_over(
    cluster, proxy, ns, namespace, replay_lags
):
    leader = cluster.scheduler
    submit(cluster, ns, "large", "6")
    wait_until_it_says(cluster, "large", ns, "Unschedulable")
    proxy.on(POD_WATCH, open_and_say_nothing)
    proxy.on(POD_WATCH, replay := Hold(), times=FOR_EVER)
    start_behind(proxy, cluster)
    # The standby hears of the node, and not of the pod that fills it.
    submit(cluster, namespace(enabled=False), "unseen", "6", schedulerName="other", nodeName="b")
    submit(cluster, ns, "before", "1")
    wait_until_bound(cluster, "before", ns)
    cluster.add_node(node("b", cpu="8"))
    wait_for(lambda: metric(cluster, "corral_nodes") == 2, "the standby to see the node")
    assert (get(cluster, "/readyz").status, metric(cluster, "corral_leader")) == (200, 0)
    assert proxy.seen("POST|PATCH|PUT|DELETE") == []

    leader.stop()
    assert leader.returncode == 0
    wait_for(lambda: len(proxy.seen(POD_WATCH)) > 1, "the standby to ask for a replay")
    submit(cluster, ns, "after", "1")
    replay.release(then=replay_nothing if replay_lags else None)
    wait_until_bound(cluster, "after", ns)
    assert node_of(cluster, "large", ns) is None
    assert metric(cluster, "corral_leader") == 1
    assert len(proxy.seen(POD_LIST + "2000")) == 1 + replay_lags
    cluster.scheduler.stop()
    lease = cluster.api.get("Lease", keys.LEASE, keys.SYSTEM_NAMESPACE)
    assert "holderIdentity" not in lease["spec"]


def test_a_standby_takes_over_from_a_killed_leader_with_its_books(cluster, ns):
    wait_for(lambda: metric(cluster, "corral_leader"), "a leader")
    leader = cluster.scheduler
    cluster.start_scheduler()
    submit(cluster, ns, "running", "3")
    wait_until_bound(cluster, "running", ns)
    leader.kill()
    submit(cluster, ns, "too-large", "3")
    submit(cluster, ns, "small", "1")
    shorten_the_lease(cluster, 1)
    assert wait_until_bound(cluster, "small", ns) == "a"
    wait_until_it_says(cluster, "too-large", ns, "Unschedulable")


def test_a_paused_leader_that_wakes_up_starts_no_write_and_exits(cluster, proxy, ns):
    cluster.scheduler.stop()
    submit(cluster, ns, "p", "1")
    # It will wake with a bind to repeat, and will not hear that the pod has been bound.
    proxy.on(POD_WATCH, open_and_say_nothing, times=FOR_EVER)
    proxy.on(BINDING, answer(429, retry_after=1), times=FOR_EVER)
    leader = start_behind(proxy, cluster)
    wait_for(lambda: proxy.seen(BINDING), "the first attempt")
    os.kill(leader.pid, signal.SIGSTOP)
    try:
        shorten_the_lease(cluster, RENEW_DEADLINE_SECONDS)
        successor = cluster.start_scheduler()
        wait_until_bound(cluster, "p", ns)
        proxy.on(LEASE_CALL, hold := Hold(), times=FOR_EVER)
        written = len(proxy.seen(WRITE))
    finally:
        os.kill(leader.pid, signal.SIGCONT)
    cluster.scheduler = leader
    assert metric(cluster, "corral_leader") == 0
    assert metric(cluster, "corral_writes_unfinished", kind="bind") == 1
    cluster.scheduler = successor
    hold.release()
    wait_for(lambda: not leader.running, "the old leader to exit")
    assert len(proxy.seen(WRITE)) == written
    assert leader.returncode == 1
    assert "the Lease is lost" in leader.log.read_text()


def test_renewals_are_served_at_the_level_for_leader_election(cluster):
    served = 'dispatched_requests_total{flow_schema="corral-scheduler",priority_level="leader-el'
    wait_for(lambda: served in cluster.kubectl("get", "--raw=/metrics"), "a renewal")
