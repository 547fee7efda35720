import gzip
import json

import pytest

from tests.builders import node, pod
from tests.server.served import P

NODES = P + "/nodes"


@pytest.mark.parametrize("path", ["/ws/v1/partition/x/nodes", P + "/node/<b>", "/other"])
def test_what_is_unknown_is_a_404_in_yunikorn_s_shape(served, path):
    error = served.get(path, 404)
    assert error.keys() == {"status_code", "message", "description"}
    assert error["status_code"] == 404


def test_until_the_cluster_is_listed_it_is_alive_but_not_ready_and_reports_nothing(served, world):
    world.add(node("a"))
    assert served.metric("corral_nodes", health="healthy") == 1
    scheduler = served.scheduler
    scheduler.synced = scheduler.is_current = scheduler.watches[0].current = False
    assert served.request("/healthz").status == 200
    ready = served.request("/readyz")
    assert (ready.status, ready.data) == (503, b"not up to date with pods\n")
    for path in (NODES, "/ws/v1/clusters", "/ws/v1/config", "/ws/v1/events/stream"):
        assert "still listing" in served.get(path, 503)["message"]
    assert served.metric("corral_nodes") is None


def test_a_standby_shows_the_cluster_and_the_reasons_that_the_leader_wrote(served, world):
    said = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "No."}
    waits = [pod(name, meta={"uid": name}, status={"conditions": [said]}) for name in "pq"]
    world.engine.set_dormant(dormant=True)
    served.scheduler.is_leader = False
    world.add(node("a"), pod("runs", nodeName="a"), *waits, pod("r", schedulerName="other"))
    assert len(served.get(NODES)[0]["allocations"]) == 1
    assert served.get("/ws/v1/partition/default/queues")["pendingResource"] == {"pods": 2}
    assert served.request(NODES).headers["Corral-Role"] == "standby"
    (waiting,) = served.get("/dashboard/overview")["waiting"]
    assert (waiting["reason"], waiting["pods"]) == ("Unschedulable", 2)
    assert served.get(f"/dashboard/why/{waiting['uid']}")["message"] == "No."
    assert b"yunikorn_" not in served.request("/metrics").data


@pytest.mark.parametrize(
    ("nodes", "offer", "is_zipped"),
    [
        (1, "gzip", False),
        (9, "br, GZip;q=0.5", True),
        (900, "gzip", True),
        (9, "gzip;q=0.0", False),
        (9, "identity", False),
    ],
)
def test_large_answers_are_zipped_on_request(served, world, nodes, offer, is_zipped):
    world.add(*(node(f"n{n}") for n in range(nodes)))
    reply = served.request(NODES, headers={"Accept-Encoding": offer}, decode_content=False)
    assert ("Content-Encoding" in reply.headers) == is_zipped
    assert len(json.loads(gzip.decompress(reply.data) if is_zipped else reply.data)) == nodes
