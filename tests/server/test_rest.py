import json
from urllib.parse import quote

import pytest
import yaml

from core.config.queue_file import parse_queue_file
from core.model import keys
from tests.builders import node, pod, queue_file, run_by, settings, taint
from tests.queues.trees import configure, member, members
from tests.server.served import P

DISK = "node.kubernetes.io/disk-pressure"
FILE = """
partitions:
  - name: default
    nodesortpolicy: {type: binpacking, resourceweights: {vcore: 2}}
    preemption: {enabled: yes}
    placementrules:
      - name: provided
        create: true
        filter: {type: deny, users: [eve]}
      - name: user
        create: true
        parent: {name: fixed, value: root.people}
    queues:
      - name: root
        SubmitACL: "*"
        queues:
          - name: people
            parent: true
            childtemplate: {maxapplications: 2, resources: {max: {vcore: 1}}}
          - name: ml/gpu
            maxapplications: 5
            properties: {preemption.delay: 90s, priority.offset: "7", priority.policy: fence}
            resources: {guaranteed: {vcore: 1}, max: {vcore: 2}}
            limits:
              - {limit: a, users: [ann], maxresources: {vcore: 2}, maxapplications: 3}
              - {limit: b, groups: [staff], maxresources: {vcore: 2}}
"""
ML = f"{P}/queue/{quote('root.ml/gpu', safe='')}"


@pytest.fixture
def busy(world):
    """Two pods of `train` run, and the third is over its queue's maximum."""
    world.add(queue_file(FILE), node("a", cpu="4", memory="1Ki"))
    for each in members("train", 3, groups=["staff"]):
        each["metadata"]["annotations"][keys.QUEUE] = "root.ml/gpu"
        world.add(each)


def ids(applications):
    return [each["applicationID"] for each in applications]


def test_a_node_has_yunikorn_s_shape_plus_its_health(served, world):
    world.add(
        node("a", cpu="4", memory="1Ki", taints=[taint(DISK), taint("team", value="ml")]),
        pod("ours", cpu="1", nodeName="a"),
        pod("theirs", cpu="3", nodeName="a", schedulerName="other", meta={"uid": "2"}),
    )
    shown = served.get(P + "/node/a")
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


@pytest.mark.parametrize("count", [0, 1, 600])
def test_the_list_holds_every_node_in_order(served, world, count):
    names = [f"n{n:03}" for n in range(count)]
    world.add(*map(node, reversed(names)))
    assert [each["nodeID"] for each in served.get(P + "/nodes")] == names


def test_the_partition_sums_up_the_cluster(served, busy):
    (shown,) = served.get("/ws/v1/partitions")
    assert shown["capacity"]["usedCapacity"] == {"vcore": 2000, "pods": 2}
    assert shown["capacity"]["utilization"]["vcore"] == 50
    assert shown["nodeSortingPolicy"] == {"type": "binpacking", "resourceWeights": {"vcore": 2}}
    assert shown["applications"] == {"Running": 1, "total": 1}
    assert (shown["totalNodes"], shown["totalContainers"]) == (1, 2)
    assert served.get("/ws/v1/clusters")[0]["startTime"] == 1_800_000_000 * 10**9


def test_queues_show_their_terms_and_usage(served, busy):
    root = served.get(P + "/queues")
    assert (root["partition"], root["maxResource"]["vcore"]) == ("default", 4000)
    ml, people = root["children"]
    assert people["template"] == {"maxApplications": 2, "maxResource": {"vcore": 1000}}
    assert ml == served.get(ML)
    wanted = {
        "queuename": "root.ml/gpu",
        "parent": "root",
        "guaranteedResource": {"vcore": 1000},
        "allocatedResource": {"vcore": 2000, "pods": 2},
        "pendingResource": {"vcore": 1000, "pods": 1},
        "headroom": {"vcore": 0, "memory": 1024, "pods": 108},
        "absUsedCapacity": {"vcore": 100},
        "maxRunningApps": 5,
        "runningApps": 1,
        "currentPriority": 7,
        "isPriorityFence": True,
        "preemptionDelay": "1m30s",
    }
    assert {key: ml[key] for key in wanted} == wanted
    assert "children" not in served.get(P + "/queue/ROOT")
    assert served.get(P + "/queue/root?subtree")["children"] == root["children"]


def test_placement_rules_end_with_recovery(served, busy):
    provided, user, recovery = served.get(P + "/placementrules")
    assert provided["filter"] == {"type": "deny", "userList": ["eve"]}
    parameters = {"create": "false", "queue": "root.people", "qualified": "true"}
    assert user["parentRule"] == {"name": "fixed", "parameters": parameters}
    assert recovery["name"] == "recovery"


def test_an_application_lists_its_allocations_and_requests(served, busy):
    shown = served.get(P + "/application/train")
    for path in (P + "/applications/Active", ML + "/applications", ML + "/applications/active"):
        assert served.get(path) == served.get(path + "?status=running") == [shown]
        assert served.get(path + "?status=accepted") == []
    assert served.get(ML + "/application/train") == shown
    assert (shown["user"], shown["groups"]) == ("ann", ["staff"])
    assert [each["nodeId"] for each in shown["allocations"]] == ["a", "a"]
    (request,) = shown["requests"]
    assert request["allocationLog"][0]["message"].startswith("Not enough queue quota")
    assert "triggeredScaleUp" not in request


def test_a_finished_application_keeps_its_states_and_its_peak(served, world):
    world.add(node("a"), *members("job", 2))
    world.advance(5)
    world.delete("job-0")
    world.delete("job-1")
    world.advance(31)
    assert served.get(P + "/applications/active") == []
    served.get(P + "/application/job", 404)
    (shown,) = served.get(P + "/applications/completed")
    log = [(each["applicationState"], each["time"] // 10**9 % 100) for each in shown["stateLog"]]
    assert log == [("Accepted", 0), ("Running", 0), ("Completing", 5), ("Completed", 36)]
    assert shown["maxUsedResource"] == {"vcore": 2000, "pods": 2}
    assert shown["finishedTime"] == shown["stateLog"][-1]["time"]
    assert shown["startTime"] == 1_800_000_000_000


def test_a_rejected_application_is_listed_until_it_is_admitted(served, world):
    configure(world, "name: a")
    world.add(node("a"), member("job-0", "root.b"))
    (shown,) = served.get(P + "/applications/rejected")
    assert shown["rejectedMessage"] == world.says("job-0")[1]
    configure(world, "name: b")
    assert served.get(P + "/applications/rejected") == []
    assert ids(served.get(P + "/queue/root.b/applications")) == ["job"]


def test_an_id_that_two_namespaces_use_needs_a_namespace(served, world):
    world.add(member("job-0", namespace="x"), member("job-1", namespace="y"))
    assert "?namespace=x" in served.get(P + "/application/job", 409)["message"]
    assert served.get(P + "/application/job?namespace=y")["queueName"] == "root.y"
    assert served.get(P + "/queue/root.x/application/job")["namespace"] == "x"


def driver(style):
    groups = [{"name": "w", "minMember": 3, "minResource": {"cpu": "1"}}]
    notes = {keys.TASK_GROUPS: json.dumps(groups), keys.TASK_GROUP_NAME: "w"}
    notes[keys.GANG_OPTIONS] = f"placeholderTimeoutInSeconds=60 gangSchedulingStyle={style}"
    return pod("driver", cpu="1", labels={keys.APP_ID: "spark"}, annotations=notes)


def test_placeholders_are_marked_and_counted_as_they_are_replaced(served, world):
    world.add(node("a"), driver("Soft"))
    world.advance(3)
    shown = served.get(P + "/application/spark")
    assert [each.get("placeholder") for each in shown["allocations"]] == [None, True, True]
    assert shown["allocations"][0]["originator"]
    world.add(
        pod("w", cpu="1", labels={keys.APP_ID: "spark"}, annotations={keys.TASK_GROUP_NAME: "w"})
    )
    (made,) = served.get(P + "/application/spark")["placeholderData"]
    assert (made["taskGroupName"], made["count"], made["replaced"]) == ("w", 2, 1)


@pytest.mark.parametrize(
    ("style", "states"), [("Soft", "Resuming Running"), ("Hard", "Failing Failed")]
)
def test_a_gang_s_timeout_shows_in_its_states(served, world, style, states):
    world.add(node("a", cpu="2"), driver(style))
    for _ in range(3):
        world.advance(61)
    (shown,) = served.get("/debug/fullstatedump")["applications"]
    assert [each["applicationState"] for each in shown["stateLog"][1:]] == states.split()
    assert shown["placeholderData"][0]["timedout"] == 2


def test_usage_follows_users_and_limited_groups_down_the_tree(served, busy):
    ann, staff = served.get(P + "/usage/user/ann"), served.get(P + "/usage/group/staff")
    assert (served.get(P + "/usage/users"), served.get(P + "/usage/groups")) == ([ann], [staff])
    assert (ann["groups"], staff["applications"]) == ({"train": "staff"}, ["train"])
    assert ann["queues"]["children"] == [
        {
            "queuePath": "root.ml/gpu",
            "resourceUsage": {"vcore": 2000, "pods": 2},
            "runningApplications": ["train"],
            "maxResources": {"vcore": 2000},
            "maxApplications": 3,
        }
    ]
    assert staff["queues"]["resourceUsage"] == {"vcore": 2000, "pods": 2}


def test_a_user_s_name_is_decoded(served, world):
    name = "system:serviceaccount:a/b@c"
    world.add(node("a"), pod("p", annotations=run_by(name)))
    assert served.get(f"{P}/usage/user/{quote(name, safe='')}")["userName"] == name


@pytest.mark.parametrize(
    ("path", "status"),
    [
        (P + "/queue/root.none", 404),
        (P + "/queue/root.a%20b", 400),
        (P + "/queue/root..a/applications", 400),
        (P + "/queue/root/applications/completed", 400),
        (P + "/applications/all", 400),
        (P + "/applications/active?status=completed", 400),
        (P + "/usage/user/nobody", 404),
        (P + "/usage/group/nobody", 404),
        ("/ws/v1/partition/other/usage/users", 404),
        ("/ws/v1/events/batch?count=0", 400),
        ("/ws/v1/events/batch?start=-1", 400),
        ("/ws/v1/events/stream?count=" + "9" * 5000, 400),
        ("/dashboard/why/none", 404),
    ],
    ids=lambda value: str(value)[-40:],
)
def test_a_bad_question_gets_an_error_in_yunikorn_s_shape(served, path, status):
    assert served.get(path, status)["status_code"] == status


def test_history_has_a_point_for_each_minute_of_the_last_day(served, world):
    world.add(node("a"), *members("job", 2))
    world.advance(130)
    world.delete("job-0")
    world.advance(60)
    points = served.get("/ws/v1/history/containers")
    assert [each["totalContainers"] for each in points] == ["2", "2", "1"]
    assert points[1]["timestamp"] - points[0]["timestamp"] == 60 * 10**9
    world.advance(10**7)
    assert [each["totalApplications"] for each in served.get("/ws/v1/history/apps")] == ["1"] * 1440


def test_nodes_are_banded_by_what_corral_s_pods_take(served, world):
    world.add(*(node(name, cpu="10") for name in "abc"))
    world.add(pod("p", cpu="1", nodeName="a"), pod("q", cpu="1100m", nodeName="b"))
    world.add(pod("r", cpu="9", nodeName="c", schedulerName="other"))
    (shown,) = served.get("/ws/v1/scheduler/node-utilizations")
    bands = next(each for each in shown["utilizations"] if each["type"] == "vcore")["utilization"]
    assert bands[0] == {"bucketName": "0-10%", "numOfNodes": 2, "nodeNames": ["a", "c"]}
    assert (bands[1]["nodeNames"], bands[9]) == (["b"], {"bucketName": "90-100%"})


def test_the_health_check_names_what_is_wrong(served, world):
    world.add(node("a", cpu="1"))
    assert served.get("/ws/v1/scheduler/healthcheck")["Healthy"]
    world.add(pod("p", cpu="2", nodeName="a"), pod("q", nodeName="gone"), queue_file("a: b"))
    shown = served.get("/ws/v1/scheduler/healthcheck")
    failed = [each["DiagnosisMessage"] for each in shown["HealthChecks"] if not each["Succeeded"]]
    assert not shown["Healthy"]
    assert failed[:2] == ["Not so for: a", "Not so for: gone"]
    assert "unknown key 'a'" in failed[2]


def test_the_config_is_the_file_in_force_in_either_spelling(served, world, busy):
    world.add(settings({"service.volumeBindAttempts": "2"}))
    world.settle()
    world.add(queue_file("broken: ["))
    shown = served.get("/ws/v1/config", headers={"Accept": "application/json"})
    assert shown["Extra"] == {"service.volumeBindAttempts": "2"}
    (partition,) = shown["Partitions"]
    assert partition["Queues"][0]["SubmitACL"] == "*"
    people, ml = partition["Queues"][0]["Queues"]
    assert (people["Parent"], ml["MaxApplications"]) == (True, 5)
    assert ml["Resources"]["Max"] == {"vcore": "2"}
    assert partition["PlacementRules"][1]["Parent"] == {"Name": "fixed", "Value": "root.people"}
    as_yaml = yaml.safe_load(served.request("/ws/v1/config").data)
    again = yaml.dump({key: as_yaml[key] for key in ("partitions", "checksum")})
    assert parse_queue_file(again) == parse_queue_file(FILE)


def test_with_no_file_the_config_is_the_default_one(served):
    shown = yaml.safe_load(served.request("/ws/v1/config").data)
    assert parse_queue_file(yaml.dump({"partitions": shown["partitions"]})) == parse_queue_file("")


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (FILE.encode(), ""),
        (FILE.replace("\n", "\r\n").encode("utf-8-sig"), ""),
        (FILE.replace("vcore: 1}, max", "vcore: lots}, max").encode(), "'lots' is not a quantity"),
        (FILE.encode("utf-16"), "not UTF-8 text"),
        (b"#" * (2**21 + 5), "limit of 2 MiB"),
    ],
    ids=["clean", "from-windows", "bad-value", "utf-16", "too-large"],
)
def test_a_proposed_file_is_judged_with_a_200(served, body, reason):
    verdict = served.get("/ws/v1/validate-conf", method="POST", body=body)
    assert verdict["allowed"] == (not reason)
    assert reason in verdict.get("reason", "")


def test_events_tell_an_application_s_life_and_can_be_paged(served, world):
    world.add(node("a"), member("job-0"))
    world.settle()
    world.delete("job-0")
    world.advance(31)
    batch = served.get("/ws/v1/events/batch")
    records = batch["EventRecords"]
    assert (batch["LowestID"], batch["HighestID"]) == (0, len(records) - 1)
    life = [each["eventChangeDetail"] for each in records if each["type"] == 2]
    assert life == [203, 204, 201, 200, 206, 500, 207, 208]
    assert records[0]["resource"]["resources"]["vcore"] == {"value": 4000}
    assert (records[-1]["objectID"], records[-1]["eventChangeType"]) == ("root.default", 3)
    assert served.get("/ws/v1/events/batch?start=2&count=3")["EventRecords"] == records[2:5]
    assert served.get("/ws/v1/events/batch?start=99")["EventRecords"] == []


def test_the_stream_gives_some_past_events_and_then_live_ones(served, world):
    served.call(lambda: None)
    world.add(node("a"), node("b"))
    stream = served.request("/ws/v1/events/stream?count=1", preload_content=False)
    lines = (json.loads(line) for chunk in stream.stream() for line in chunk.splitlines())
    assert next(lines) == {"InstanceUUID": served.journal.events.instance}
    assert next(lines)["objectID"] == "b"
    served.call(world.delete, "a", "Node")
    assert next(lines)["eventChangeDetail"] == 300
    stream.close()


def test_streams_are_limited(served):
    streams = [served.request("/ws/v1/events/stream", preload_content=False) for _ in range(16)]
    assert [each.status for each in streams] == [200] * 15 + [503]
    for each in streams:
        each.close()


def test_the_dump_holds_what_the_other_routes_say(served, busy):
    assert served.request("/ws/v1/fullstatedump").headers["Location"] == "/debug/fullstatedump"
    dump = served.get("/debug/fullstatedump")
    assert dump["nodes"] == [{"partitionName": "default", "nodesInfo": served.get(P + "/nodes")}]
    assert dump["queues"] == [served.get(P + "/queues")]
    assert dump["applications"] == served.get(P + "/applications/active")
    assert dump["config"]["Partitions"][0]["Name"] == "default"
