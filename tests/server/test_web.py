import asyncio
import json
from types import SimpleNamespace

import msgspec
import pytest
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer, make_mocked_request

from core.engine.engine import Engine
from core.kube.outbox import Outbox
from core.model.events import Observed
from core.model.nodes import Node
from core.model.pods import Pod
from core.server.web import application, guard
from tests.builders import node, pod, taint

NODES = "/ws/v1/partition/default/nodes"
DISK = "node.kubernetes.io/disk-pressure"


def get(path, *objects, synced=True):
    engine = Engine()
    for each in objects:
        engine.apply(Observed(msgspec.convert(each, Pod if each["kind"] == "Pod" else Node)))
    watches = [SimpleNamespace(kind=Pod, current=synced)]
    scheduler = SimpleNamespace(
        engine=engine, outbox=Outbox("test"), synced=synced, is_current=synced, watches=watches
    )
    vars(scheduler).update(is_leader=True, is_stuck=False, audits=0, rebuilds=0)

    async def fetch():
        async with TestClient(TestServer(application(scheduler, "127.0.0.1"))) as client:
            reply = await client.get(path)
            return reply.status, await reply.text()

    return asyncio.run(fetch())


def test_a_node_has_yunikorn_s_shape_plus_its_health():
    _, text = get(
        "/ws/v1/partition/default/node/a",
        node("a", cpu="4", memory="1Ki", taints=[taint(DISK), taint("team", value="ml")]),
        pod("ours", cpu="1", nodeName="a", meta={"uid": "1"}),
        pod("theirs", cpu="3", nodeName="a", schedulerName="other", meta={"uid": "2"}),
    )
    shown = json.loads(text)
    assert shown["capacity"] == {"vcore": 4000, "memory": 1024, "pods": 110}
    assert shown["allocated"] == {"vcore": 1000, "pods": 1}
    assert shown["occupied"] == {"vcore": 3000, "pods": 1}
    assert shown["available"] == {"vcore": 0, "memory": 1024, "pods": 108}
    assert shown["utilized"]["vcore"] == 25
    (ours,), (theirs,) = shown["allocations"], shown["foreignAllocations"]
    assert ours["allocationTags"]["kubernetes.io/meta/podName"] == "ours"
    assert ours["applicationId"] == "yunikorn-default-autogen"
    assert (theirs["allocationKey"], theirs["allocationTags"]["foreign"]) == ("2", "default")
    assert (shown["health"], shown["schedulable"]) == ("degraded", False)
    assert shown["healthTaints"] == [{"key": DISK, "effect": "NoSchedule"}]
    assert len(shown["taints"]) == 2


@pytest.mark.parametrize("count", [0, 1, 60])
def test_the_list_holds_every_node_in_order(count):
    names = [f"n{n:02}" for n in range(count)]
    _, text = get(NODES, *map(node, reversed(names)))
    assert [each["nodeID"] for each in json.loads(text)] == names


@pytest.mark.parametrize("path", ["/ws/v1/partition/x/nodes", NODES[:-1] + "/<b>", "/other"])
def test_what_is_unknown_is_a_404_in_yunikorn_s_shape(path):
    status, text = get(path)
    assert status == json.loads(text)["status_code"] == 404
    assert json.loads(text).keys() == {"status_code", "message", "description"}


def test_until_the_cluster_is_listed_it_is_alive_but_not_ready_and_reports_no_nodes():
    assert get("/healthz", synced=False)[0] == 200
    assert get("/readyz", synced=False) == (503, "not up to date with pods\n")
    assert get(NODES, synced=False)[0] == 503
    assert "corral_nodes" not in get("/metrics", node("a"), synced=False)[1]
    assert 'corral_nodes{health="healthy"} 1.0' in get("/metrics", node("a"))[1]


def allows(path, *, listen="0.0.0.0", peer="127.0.0.1", local="127.0.0.1", host="localhost:9080"):
    """No socket is opened: the addresses are only what the request claims to have come by."""
    ends = {"peername": (peer, 1), "sockname": (local, 9080)}
    transport = SimpleNamespace(get_extra_info=ends.get)
    request = make_mocked_request("GET", path, {"Host": host}, transport=transport)

    async def handler(_):
        return True

    try:
        return asyncio.run(guard(listen)(request, handler))
    except web.HTTPForbidden:
        return False


def test_off_loopback_only_probes_and_metrics_answer():
    outside = {"peer": "192.0.2.1", "local": "192.0.2.2"}
    for path in ("/healthz", "/readyz", "/metrics"):
        assert allows(path, **outside, host="192.0.2.2:9080")
    assert not allows(NODES, **outside)
    assert not allows(NODES, peer="127.0.0.6", local="192.0.2.2")


@pytest.mark.parametrize("host", ["localhost", "LocalHost:80", "127.0.0.1:9080", "[::1]:9080"])
def test_loopback_answers_to_its_own_names(host):
    assert allows(NODES, host=host)


@pytest.mark.parametrize("host", ["", "example.test", "localhost.example.test", "a@localhost", "["])
def test_loopback_answers_to_no_other_name(host):
    assert not allows(NODES, host=host)
    assert not allows("/metrics", listen="127.0.0.1", host=host)
