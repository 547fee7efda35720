"""The scheduler on a real API server, behind a proxy that breaks things."""

import json
import os
import signal

import pytest
import yaml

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
    error_event_410,
    lose_reply,
    lose_request,
)
from tests.cluster.surfaces import (
    condition_of,
    events_about,
    get,
    metric,
    node_of,
    rest_nodes,
    wait_until_bound,
    wait_until_it_says,
)
from tests.kube.bodies import said_in

ACCOUNT = ("corral", "corral-scheduler")


@pytest.fixture
def ns(namespace):
    return namespace()


@pytest.fixture
def proxy(cluster):
    """The scheduler runs behind it, and knows one 4-CPU node, `a`."""
    cluster.scheduler.stop()
    cluster.add_node(node("a", cpu="4"))
    with FaultProxy(cluster.url, cluster.ca) as running:
        cluster.start_scheduler(cluster.kubeconfig_for(*ACCOUNT, server=running.url))
        wait_for(lambda: any(c.status for c in running.seen(POD_WATCH)), "the pod watch to open")
        wait_for(lambda: metric(cluster, "corral_leader"), "the Lease to be taken")
        wait_for(lambda: get(cluster, "/readyz").status == 200, "every watch to open")
        yield running
        cluster.scheduler.stop()
        assert "traceback" not in cluster.scheduler.log.read_text().lower()


def submit(cluster, ns, name, cpu, **spec):
    return cluster.api.create(pod(name, namespace=ns, cpu=cpu, **spec))


def bind_by_hand(cluster, ns, name, to):
    binding = {"metadata": {"name": name}, "target": {"kind": "Node", "name": to}}
    cluster.api.request("POST", f"/api/v1/namespaces/{ns}/pods/{name}/binding", binding)


def cut_pod_watch(cluster, proxy):
    """It stays cut until the returned hold is released."""
    proxy.on(POD_WATCH, hold := Hold())
    proxy.cut(POD_WATCH)
    wait_for(lambda: get(cluster, "/readyz").status == 503, "the scheduler to notice")
    return hold


def hold_bind(cluster, proxy, ns, name, cpu):
    proxy.on(BINDING, hold := Hold())
    submit(cluster, ns, name, cpu)
    wait_for(lambda: proxy.seen(BINDING), "the bind to be sent")
    return hold


def cpu_allocated(cluster, name):
    return rest_nodes(cluster)[name].get("allocated", {}).get("vcore", 0)


def test_a_pod_costs_one_binding_with_its_uid_and_one_event(cluster, proxy, ns):
    stored = submit(cluster, ns, "p", "1")
    (event,) = wait_for(lambda: events_about(cluster, stored), "the Event")
    assert (event["reason"], event["type"]) == ("Scheduled", "Normal")
    binding, _ = proxy.seen("POST|PATCH|PUT (?!.*/leases/)")
    assert said_in(binding.body)["metadata"]["uid"] == stored["metadata"]["uid"]
    assert metric(cluster, "corral_binds_total") == 1


def test_a_bind_whose_reply_is_lost_is_counted_once(cluster, proxy, ns):
    proxy.on(BINDING, lose_reply)
    submit(cluster, ns, "first", "3")
    submit(cluster, ns, "second", "3")
    assert wait_until_bound(cluster, "first", ns) == "a"
    wait_until_it_says(cluster, "second", ns, "Unschedulable")
    assert condition_of(cluster, "first", ns)["status"] == "True"
    assert cpu_allocated(cluster, "a") == 3000


def test_a_409_for_our_own_earlier_bind_is_success(cluster, proxy, ns):
    bind = hold_bind(cluster, proxy, ns, "p", "3")
    watch = cut_pod_watch(cluster, proxy)
    bind.release(then=lose_reply)
    wait_for(lambda: metric(cluster, "corral_binds_total"), "the pod to be read")
    first, second = proxy.seen(BINDING)
    assert (first.status, second.status, first.body) == (201, 409, second.body)
    assert cpu_allocated(cluster, "a") == 3000
    watch.release()


def test_room_stays_taken_while_a_bind_has_no_answer(cluster, proxy, ns):
    outage = proxy.on(BINDING, lose_request, times=FOR_EVER)
    submit(cluster, ns, "first", "3")
    wait_until_it_says(cluster, "first", ns, "SchedulerError")
    submit(cluster, ns, "second", "3")
    wait_until_it_says(cluster, "second", ns, "Unschedulable")
    outage.lift()
    assert wait_until_bound(cluster, "first", ns) == "a"
    assert len({call.body for call in proxy.seen(BINDING)}) == 1


def test_room_is_freed_when_someone_else_binds_the_pod_first(cluster, proxy, ns):
    hold = hold_bind(cluster, proxy, ns, "first", "3")
    cluster.add_node(node("b", cpu="4"))
    bind_by_hand(cluster, ns, "first", "b")
    hold.release()
    submit(cluster, ns, "second", "3")
    assert wait_until_bound(cluster, "second", ns) == "a"
    assert node_of(cluster, "first", ns) == "b"


def test_a_late_bind_does_not_land_on_a_new_pod_of_the_same_name(cluster, proxy, ns):
    hold = hold_bind(cluster, proxy, ns, "p", "1")
    cluster.api.delete("Pod", "p", ns, grace=0)
    submit(cluster, ns, "p", "100")
    hold.release()
    assert wait_for(lambda: proxy.seen(BINDING)[0].status, "the bind's answer") == 409
    wait_until_it_says(cluster, "p", ns, "Unschedulable")
    assert cpu_allocated(cluster, "a") == 0


def test_a_429_is_obeyed(cluster, proxy, ns):
    proxy.on(BINDING, answer(429, "Too many requests", retry_after=2))
    submit(cluster, ns, "p", "1")
    wait_until_bound(cluster, "p", ns)
    first, second = proxy.seen(BINDING)
    assert second.at - first.at >= 2
    assert metric(cluster, "corral_writes_total", kind="bind", outcome="retried") == 1


def test_a_denied_bind_is_explained_and_tried_again(cluster, proxy, ns):
    denial = proxy.on(BINDING, answer(403, "a policy says no"), times=FOR_EVER)
    stored = submit(cluster, ns, "p", "1")
    assert "a policy says no" in wait_until_it_says(cluster, "p", ns, "SchedulerError")["message"]
    warning = wait_for(lambda: events_about(cluster, stored), "the warning")[0]
    assert (warning["reason"], warning["type"]) == ("FailedScheduling", "Warning")
    denial.lift()
    assert wait_until_bound(cluster, "p", ns) == "a"


def test_a_late_condition_does_not_overwrite_a_binding(cluster, proxy, ns):
    proxy.on("PATCH", hold := Hold())
    submit(cluster, ns, "p", "8")
    (patch,) = wait_for(lambda: proxy.seen("PATCH"), "the condition to be sent")
    cluster.add_node(node("b", cpu="8"))
    wait_until_bound(cluster, "p", ns)
    hold.release()
    assert wait_for(lambda: patch.status, "the condition's answer") == 409
    assert condition_of(cluster, "p", ns)["status"] == "True"


@pytest.mark.parametrize("gone", [answer(410, "too old"), error_event_410], ids=["status", "event"])
def test_a_relist_finds_what_was_deleted_and_replaced_meanwhile(cluster, proxy, ns, gone):
    for name in ("deleted", "replaced"):
        submit(cluster, ns, name, "2")
        wait_until_bound(cluster, name, ns)
    hold = cut_pod_watch(cluster, proxy)
    for name in ("deleted", "replaced"):
        cluster.api.delete("Pod", name, ns, grace=0)
    submit(cluster, ns, "replaced", "4")
    hold.release(then=gone)
    assert wait_until_bound(cluster, "replaced", ns) == "a"
    assert len(proxy.seen(POD_LIST)) == 2
    assert cpu_allocated(cluster, "a") == 4000


@pytest.mark.parametrize("watch", ["open", "cut", "expired"])
def test_a_foreign_pod_that_is_bound_at_once_takes_its_room(cluster, proxy, ns, namespace, watch):
    elsewhere = namespace(enabled=False)
    hold = Hold() if watch == "open" else cut_pod_watch(cluster, proxy)
    submit(cluster, elsewhere, "foreign", "3", schedulerName="another")
    bind_by_hand(cluster, elsewhere, "foreign", "a")
    submit(cluster, ns, "ours", "3")
    hold.release(then=answer(410) if watch == "expired" else None)
    wait_until_it_says(cluster, "ours", ns, "Unschedulable")
    assert proxy.seen(BINDING) == []
    assert len(proxy.seen(POD_LIST)) == (2 if watch == "expired" else 1)
    assert rest_nodes(cluster)["a"]["occupied"]["vcore"] == 3000


def test_nothing_is_decided_while_the_pod_watch_is_behind(cluster, proxy, ns, namespace):
    elsewhere = namespace(enabled=False)
    submit(cluster, ns, "ours", "6")
    wait_until_it_says(cluster, "ours", ns, "Unschedulable")
    hold = cut_pod_watch(cluster, proxy)
    cluster.add_node(node("b", cpu="8"))
    submit(cluster, elsewhere, "foreign", "6", schedulerName="another")
    bind_by_hand(cluster, elsewhere, "foreign", "b")
    wait_for(lambda: "b" in rest_nodes(cluster), "the new node to be seen")
    hold.release(then=answer(410))
    submit(cluster, ns, "small", "1")
    wait_until_bound(cluster, "small", ns)
    assert node_of(cluster, "ours", ns) is None


def test_a_failed_bind_to_a_deleted_node_leaves_nothing_on_its_namesake(cluster, proxy, ns):
    hold = hold_bind(cluster, proxy, ns, "p", "3")
    cluster.api.delete("Node", "a")
    wait_for(lambda: not rest_nodes(cluster), "the node to go")
    hold.release(then=answer(403))
    wait_until_it_says(cluster, "p", ns, "Unschedulable")
    cluster.add_node(node("a", cpu="4"))
    assert wait_until_bound(cluster, "p", ns) == "a"
    assert rest_nodes(cluster)["a"]["allocated"] == {"vcore": 3000, "pods": 1}


def test_a_rotated_token_is_read_after_a_401(cluster, proxy, ns):
    cluster.scheduler.stop()
    kubeconfig = cluster.kubeconfig_for(*ACCOUNT, server=proxy.url)
    config = yaml.safe_load(kubeconfig.read_text())
    token_file = kubeconfig.with_suffix(".token")
    old = config["users"][0]["user"]["token"]
    token_file.write_text(old + "\n")
    config["users"][0]["user"] = {"tokenFile": str(token_file)}
    kubeconfig.write_text(json.dumps(config))
    cluster.start_scheduler(kubeconfig)

    async def refuse_old_token(request, forward):
        expired = request.headers["Authorization"] == f"Bearer {old}"
        return await (answer(401)(request, forward) if expired else forward())

    new = yaml.safe_load(cluster.kubeconfig_for(*ACCOUNT).read_text())["users"][0]["user"]["token"]
    token_file.write_text(new + "\n")
    proxy.on(BINDING, refuse_old_token, times=FOR_EVER)
    submit(cluster, ns, "p", "1")
    wait_until_bound(cluster, "p", ns)
    assert [call.authorization.split()[1] for call in proxy.seen(BINDING)] == [old, new]


def test_a_restart_keeps_the_books_and_rewrites_nothing(cluster, proxy, ns):
    submit(cluster, ns, "running", "3")
    wait_until_bound(cluster, "running", ns)
    submit(cluster, ns, "waiting", "3")
    wait_until_it_says(cluster, "waiting", ns, "Unschedulable")
    before = rest_nodes(cluster)
    cluster.scheduler.kill()
    cluster.start_scheduler(cluster.kubeconfig_for(*ACCOUNT, server=proxy.url))
    wait_for(lambda: metric(cluster, "corral_pods_waiting", reason="Unschedulable"), "a retry")
    assert rest_nodes(cluster) == before
    cluster.api.delete("Pod", "running", ns, grace=0)
    assert wait_until_bound(cluster, "waiting", ns) == "a"
    assert len(proxy.seen("PATCH")) == 1


def test_sigterm_waits_for_a_bind_in_flight(cluster, proxy, ns):
    hold = hold_bind(cluster, proxy, ns, "p", "1")
    os.kill(cluster.scheduler.pid, signal.SIGTERM)
    wait_for(lambda: get(cluster, "/readyz").status == 503, "the scheduler to begin stopping")
    hold.release()
    wait_for(lambda: not cluster.scheduler.running, "the scheduler to exit")
    assert cluster.scheduler.returncode == 0
    assert node_of(cluster, "p", ns) == "a"
