"""Gangs that a PodGroup or a Job declares."""

import pytest

from core.model import keys
from core.model.actions import Create, Patch
from core.model.events import PatchRejected
from tests.builders import HOST, container, namespace, node, settings, taint
from tests.gangs.groups import PLUGINS, VOLCANO, group_member, group_members, pod_group
from tests.gangs.jobs import events, failed, job_object, of_job, pass_time, placeholders, running
from tests.gangs.test_timeouts import deny_binding
from tests.gangs.test_topology import REQUIRED, racks, racks_of
from tests.preemption.scenes import GPU, annotated, loose, queue, replacement, run
from tests.queues.trees import configure, member, queue_of

both = pytest.mark.parametrize("dialect", [VOLCANO, PLUGINS])
OPTED_IN = namespace("default", labels={keys.ENABLED: "true"})


def phase(world, name="x"):
    world.settle()
    return world.get(name, "PodGroup").get("status", {}).get("phase")


def job_pods(name, numbers, word="true"):
    pods = (loose(f"{name}-{number}", "", meta=of_job(name)) for number in numbers)
    return [annotated(pod, {keys.GANG: word}) for pod in pods]


@both
def test_a_group_starts_all_at_once_and_its_further_pods_singly(world, dialect):
    world.add(node("a", cpu="2"), pod_group("x", 3, dialect), *group_members("x", 5, dialect))
    assert (running(world), world.reason("x-2")) == ([], "Unschedulable")
    world.add(node("b", cpu="2"))
    assert running(world) == ["x-0", "x-1", "x-2", "x-3"]
    assert phase(world) == "Running"


@both
def test_without_min_resources_missing_members_are_waited_for_without_end(world, dialect):
    *pods, last = group_members("x", 3, dialect)
    world.add(node("a"), pod_group("x", 3, dialect), *pods)
    pass_time(world, 10_000)
    message = "Gang x needs 3 pods at once, and lacks 1 of members."
    assert (world.says("x-0"), world.done(Create)) == (("WaitingForGang", message), [])
    assert world.engine.wake_at is None
    world.add(last)
    assert len(running(world)) == 3


@both
def test_a_group_that_lacks_room_neither_fails_nor_falls_apart(world, dialect):
    world.add(node("a", cpu="2"), pod_group("x", 3, dialect, cpu=3, scheduleTimeoutSeconds=60))
    world.add(*group_members("x", 3, dialect))
    pass_time(world, 10_000)
    assert (running(world), failed(world), world.done(Create)) == ([], {}, [])


@both
@pytest.mark.parametrize("app", ["", "named"])
def test_a_pod_names_its_absent_group_and_binds_in_its_queue_once_it_exists(world, dialect, app):
    configure(world, "name: default", "name: ml")
    world.add(node("a"), group_member("x-0", dialect, app=app))
    reason, message = world.says("x-0")
    assert (reason, "PodGroup x, which does not exist" in message) == ("WaitingForGang", True)
    assert "Rejected" not in [each.state for each in world.stories()]
    world.add(pod_group("x", 1, dialect, queue="ml"))
    assert queue_of(world, "x-0") == ("root.ml" if dialect == VOLCANO else "root.default")
    world.delete("x-0")
    world.delete("x", "PodGroup")
    world.add(group_member("x-1", dialect, app=app))
    assert world.reason("x-1") == "WaitingForGang"
    world.add(pod_group("x", 1, dialect))
    assert running(world) == ["x-1"]


@pytest.mark.parametrize(
    ("field", "key"),
    [
        ("labels", keys.VOLCANO_QUEUE),
        ("annotations", keys.VOLCANO_QUEUE),
        ("annotations", keys.VOLCANO_SCHEDULING_QUEUE),
    ],
)
def test_volcano_s_queue_on_a_pod_outranks_its_group_s(world, field, key):
    configure(world, "name: a", "name: b")
    pod = group_member("x-0")
    pod["metadata"].setdefault(field, {})[key] = "a"
    world.add(node("n"), pod_group("x", 1, queue="b"), pod)
    assert queue_of(world, "x-0") == "root.a"


def test_volcano_s_default_queue_is_no_choice(world):
    rules = "placementrules: [{name: provided, create: true}, {name: fixed, value: root.a}]"
    configure(world, "name: a", partition=rules)
    world.add(node("n"), pod_group("x", 1, queue="default"), group_member("x-0"))
    assert queue_of(world, "x-0") == "root.a"


def test_a_group_s_queue_is_subject_to_acls_and_can_be_corrected(world):
    configure(world, "name: shut", "name: open, submitacl: '*'", root="")
    world.add(node("n"), pod_group("y", 1, queue="shut"), pod_group("x", 1, queue="shut"))
    world.add(group_member("y-0"), group_member("x-0"))
    assert world.reason("x-0") == "QueueRejected"
    world.patch("x", {"spec": {"queue": "open"}}, "PodGroup")
    assert running(world) == ["x-0"]


def test_a_group_cannot_span_queues(world):
    configure(world, "name: a", "name: b")
    world.add(node("n"), pod_group("x", 2))
    world.add(group_member("x-0", queue="root.a"), group_member("x-1", queue="root.b"))
    assert world.says("x-1")[1].endswith("Its pods are in different queues: root.a, root.b.")


def test_a_group_is_admitted_on_quota_alone_and_its_pods_ask_for_nodes(world):
    configure(world, queue("ml", most=16))
    world.add(OPTED_IN, node("a", cpu="4"), pod_group("x", 4, cpu=16, queue="ml"))
    assert phase(world) == "Inqueue"
    world.add(*group_members("x", 4, cpu="4"))
    assert {world.reason(f"x-{number}") for number in range(4)} == {"Unschedulable"}


def test_a_group_beyond_its_queue_s_maximum_stays_pending_and_says_why(world):
    configure(world, queue("ml", most=8))
    world.add(OPTED_IN, pod_group("x", 4, cpu=16, queue="ml"))
    assert phase(world) == "Pending"
    (condition,) = world.get("x", "PodGroup")["status"]["conditions"]
    assert condition["message"].endswith("root.ml allows 8 cpu, and this needs 16.")
    configure(world, queue("ml", most=16))
    world.settle()
    assert world.get("x", "PodGroup")["status"] == {"phase": "Inqueue"}


def test_a_group_is_written_to_only_if_its_namespace_opted_in_or_its_pods_name_us(world):
    world.add(node("a"), pod_group("x", 1), pod_group("y", 1))
    world.add(group_member("x-0", schedulerName="volcano"), group_member("y-0"))
    assert (phase(world, "x"), phase(world, "y")) == (None, "Running")
    world.patch("default", {"metadata": OPTED_IN["metadata"] | {"uid": "new"}}, "Namespace")
    assert phase(world, "x") == "Inqueue"


def test_a_phase_is_written_once_and_again_only_if_it_holds_pods_back(world):
    world.add(OPTED_IN, node("a"), pod_group("x", 1), group_member("x-0"))
    assert phase(world) == "Running"
    world.restart()
    assert not world.settle()
    world.patch("x", {"status": {"phase": "Unknown"}}, "PodGroup")
    assert phase(world) == "Unknown"
    # An operator that updates the whole object.
    world.patch("x", {"status": None}, "PodGroup")
    assert phase(world) == "Running"


def test_a_refused_status_is_tried_again_after_a_pause(world):
    world.add(OPTED_IN, pod_group("x", 1))
    (patch,) = (each for each in world.engine.decide(world.now, 9) if isinstance(each, Patch))
    world.engine.apply(PatchRejected(patch.target, "forbidden"))
    assert phase(world) is None
    pass_time(world, 20)
    assert phase(world) == "Inqueue"


def test_a_dormant_engine_writes_no_status_until_it_wakes(world):
    world.engine.set_dormant(dormant=True)
    world.add(OPTED_IN, pod_group("x", 1))
    pass_time(world, 100)
    assert world.done(Patch) == []
    world.engine.set_dormant(dormant=False)
    assert phase(world) == "Inqueue"


@both
@pytest.mark.parametrize("restarts", [False, True])
def test_a_driver_reserves_for_its_executors_so_drivers_cannot_fill_a_queue(
    world, dialect, restarts
):
    configure(world, queue("default", most=2))
    world.add(node("a"), *(pod_group(name, 1, dialect, cpu=2) for name in "xy"))
    world.add(*(group_member(f"{name}-driver", dialect) for name in "xy"))
    pass_time(world, 5)
    if restarts:
        world.restart()
    assert (running(world), world.reason("y-driver")) == (["x-driver"], "QuotaExceeded")
    world.add(group_member("x-executor", dialect))
    assert (running(world), placeholders(world)) == (["x-driver", "x-executor"], {})
    world.delete("x-executor")
    world.delete("x-driver")
    pass_time(world, 5)
    assert (running(world), len(placeholders(world))) == (["y-driver"], 1)


def test_larger_executors_use_up_the_reserve_and_nobody_else_gets_it(world):
    world.add(node("a", cpu="9"), pod_group("x", 1, cpu=9), group_member("x-driver"))
    pass_time(world, 3)
    world.add(member("other"))
    assert len(placeholders(world)) == 8
    world.add(group_member("x-0", cpu="4"))
    assert (running(world), len(placeholders(world))) == (["x-0", "x-driver"], 4)
    world.add(group_member("x-1", cpu="4"))
    assert (running(world), placeholders(world)) == (["x-0", "x-1", "x-driver"], {})
    assert events(world, "TaskGroupMismatch") == []


def test_a_reserve_holds_whole_devices_and_tolerates_their_taint(world):
    resources = {"cpu": 7, GPU: "2", "count/pods": 3, "requests.cpu": "7", "pods": "3"}
    world.add(node("cpu"), pod_group("x", 1, minResources=resources), group_member("x-driver"))
    world.add(*(node(name, extra={GPU: 1}, taints=[taint(GPU)]) for name in "ab"))
    pass_time(world, 3)
    assert sorted(placeholders(world).values()) == ["a", "b"]
    assert world.queue("root").used == {"cpu": 7000, GPU: 2, "pods": 3}


def test_members_that_min_member_counts_are_stood_in_for_on_the_same_nodes(world):
    world.add(node("a", labels={"pool": "a"}), node("b", cpu="64"), pod_group("x", 3, cpu=3))
    world.add(group_member("x-0", nodeSelector={"pool": "a"}))
    pass_time(world, 3)
    assert list(placeholders(world).values()) == ["a", "a"]


def test_pods_that_cover_min_resources_start_together_without_placeholders(world):
    world.add(node("a", cpu="2"), pod_group("x", 1, cpu=3), *group_members("x", 4))
    pass_time(world, 10)
    assert running(world) == []
    world.add(node("b", cpu="1"))
    assert (len(running(world)), world.done(Create)) == (3, [])


@pytest.mark.parametrize("restarts", [False, True])
def test_a_reserve_that_fits_nowhere_is_given_up_at_the_timeout(world, restarts):
    group = pod_group("x", 2, PLUGINS, cpu=9, scheduleTimeoutSeconds=60)
    world.add(node("a", cpu="1"), group, *group_members("x", 2, PLUGINS))
    pass_time(world, 50)
    assert len(placeholders(world)) == 7
    pass_time(world, 20)
    if restarts:
        world.restart()
    pass_time(world, 200)
    assert (running(world), placeholders(world), len(world.done(Create))) == ([], {}, 7)
    world.add(node("b", cpu="1"))
    assert running(world) == ["x-0", "x-1"]


def test_a_group_whose_pods_are_gone_holds_nothing(world):
    configure(world, queue("default", most=4))
    world.add(OPTED_IN, node("a"), pod_group("x", 2, cpu=4), *group_members("x", 2))
    pass_time(world, 3)
    world.add(pod_group("y", 4, cpu=4), *group_members("y", 4))
    assert world.reason("y-0") == "QuotaExceeded"
    world.delete("x-0")
    world.patch("x-1", {"status": {"phase": "Succeeded"}})
    assert (running(world), placeholders(world)) == (["x-1", "y-0", "y-1", "y-2", "y-3"], {})


def test_a_group_that_is_resized_is_followed(world):
    world.add(node("a", cpu="2"), pod_group("x", 3), *group_members("x", 3))
    assert running(world) == []
    world.patch("x", {"spec": {"minMember": 2}}, "PodGroup")
    assert running(world) == ["x-0", "x-1"]


def test_each_task_s_minimum_is_part_of_the_start(world):
    world.add(node("a", cpu="3"), pod_group("x", 3, minTaskMember={"ps": 1, "worker": 1}))
    world.add(*group_members("x", 4, task="worker"))
    pass_time(world, 5)
    assert world.says("x-0")[1].endswith("lacks 1 of ps.")
    world.add(group_member("x-ps", task="ps"))
    assert running(world) == ["x-0", "x-1", "x-ps"]


@pytest.mark.parametrize(
    ("spec", "named"),
    [
        ({"minMember": 10**6}, "minMember"),
        ({"minResources": {"cpu": "lots"}}, "minResources: cpu"),
        ({"minTaskMember": dict.fromkeys(map(str, range(101)), 1)}, "minTaskMember"),
    ],
)
def test_an_invalid_group_is_named_on_its_pods_and_stops_no_other(world, spec, named):
    world.add(OPTED_IN, node("a"), pod_group("x", 200, **spec), pod_group("y", 1))
    world.add(group_member("x-0"), group_member("y-0"))
    assert (named in world.says("x-0")[1], running(world)) == (True, ["y-0"])


def test_a_start_that_stays_partial_is_released_and_fails_no_pod(world):
    deny_binding(world, "x-1")
    world.add(node("a"), pod_group("x", 2, PLUGINS, scheduleTimeoutSeconds=60))
    world.add(*group_members("x", 2, PLUGINS))
    assert running(world) == ["x-0"]
    pass_time(world, 90)
    assert (running(world), failed(world), world.reason("x-1")) == ([], {}, "WaitingForGang")


def test_groups_mean_nothing_while_gangs_are_off(world):
    world.add(node("a"), group_member("x-0"), group_member("y-0", PLUGINS))
    assert running(world) == []
    world.add(settings({"service.disableGangScheduling": "true"}))
    assert running(world) == ["x-0", "y-0"]


@both
def test_a_group_s_own_annotation_gives_its_topology(world, dialect):
    world.add(*racks(a=1, b=3, c=2), pod_group("x", 2, dialect, annotations=REQUIRED))
    world.add(*group_members("x", 3, dialect))
    assert (racks_of(world, "x"), world.reason("x-2")) == ("cc", "WaitingForTopology")


def test_of_two_equal_teams_the_second_gets_its_half_and_then_nothing_changes(world):
    configure(world, queue("one", 4), queue("two", 4))
    world.add(node("a", cpu="8"))
    for name in "pqrs":
        run(world, pod_group(name, 2, queue="one"), *group_members(name, 2))
    for name, size in zip("wxyz", (6, 5, 4, 3), strict=True):
        world.add(pod_group(name, size, queue="two"), *group_members(name, size))
    pass_time(world, 60)
    victims = world.victims()
    assert (len(victims), len({name[0] for name in victims})) == (4, 2)
    world.add(*(group_member(f"{name}-again") for name in victims))
    pass_time(world, 3600)
    assert world.victims() == victims
    assert [name for name in running(world) if name[0] in "wxyz"] == ["y-0", "y-1", "y-2", "y-3"]


@both
@pytest.mark.parametrize(("minimum", "lost"), [(1, ["x-1"]), (2, ["x-0", "x-1"])])
def test_members_above_the_minimum_are_evicted_first_or_else_all(world, dialect, minimum, lost):
    configure(world, queue("owner", {GPU: 8}), queue("default"))
    world.add(node("a", extra={GPU: 8}))
    group = pod_group("x", minimum, dialect, minResources={GPU: 8})
    world.add(group, *group_members("x", 2, dialect, extra={GPU: 4}))
    assert len(running(world)) == 2
    world.restart()
    world.add(loose("owner", "root.owner", extra={GPU: 4}))
    assert (sorted(world.victims()), world.node_of("owner")) == (lost, "a")


def test_an_evicted_group_comes_back_whole(world):
    configure(world, queue("owner", 1), queue("default"))
    pods = group_members("x", 2)
    run(world, node("a", cpu="2"), pod_group("x", 2), *pods, loose("owner", "root.owner"))
    world.add(*(replacement(pod, f"x-new{number}") for number, pod in enumerate(pods)))
    assert (running(world), phase(world)) == (["owner"], "Inqueue")
    world.delete("owner")
    assert running(world) == ["x-new0", "x-new1"]


@pytest.mark.parametrize("word", ["true", " True\r\n", "\ufeffTRUE"])
def test_a_job_is_a_gang_of_its_parallelism(world, word):
    world.add(node("a"), *job_pods("x", range(2), word))
    assert "Job x, which does not exist" in world.says("x-0")[1]
    world.add(job_object("x", 3))
    pass_time(world, 2000)
    assert (running(world), world.done(Create)) == ([], [])
    world.add(*job_pods("x", [2], word))
    assert len(running(world)) == 3


@pytest.mark.parametrize(
    "change",
    [
        {"spec": {"parallelism": 2}},
        {"spec": {"completions": 2}},
        {"status": {"succeeded": 6, "uncountedTerminatedPods": {"succeeded": ["uid"]}}},
        {"status": {"succeeded": 3, "failedIndexes": "1,3-5"}},
    ],
)
def test_a_job_s_gang_is_no_larger_than_what_the_job_still_runs_at_once(world, change):
    world.add(node("a"), job_object("x", 3, 9), *job_pods("x", range(2)))
    assert running(world) == []
    world.patch("x", change, "Job")
    assert running(world) == ["x-0", "x-1"]


def test_a_group_around_a_job_lets_its_last_wave_start(world):
    world.add(node("a"), pod_group("x", 3, PLUGINS), job_object("x", 3, 5))
    world.add(*group_members("x", 2, PLUGINS, meta=of_job("x")))
    pass_time(world, 10)
    assert running(world) == []
    world.patch("x", {"status": {"succeeded": 3}}, "Job")
    assert running(world) == ["x-0", "x-1"]


def test_a_reserve_goes_before_a_member_and_does_not_make_one_spare(world):
    configure(world, queue("owner", 3), queue("default"))
    world.add(node("a", cpu="2"), pod_group("x", 2, cpu=3), node("b", cpu="1"))
    world.add(*group_members("x", 2, nodeSelector={HOST: "a"}))
    pass_time(world, 3)
    assert list(placeholders(world).values()) == ["b"]
    world.add(loose("owner", "root.owner", nodeSelector={HOST: "a"}))
    assert (running(world), placeholders(world)) == (["owner"], {})


def test_a_placeholder_that_admission_enlarges_is_made_only_once(world):
    def with_a_sidecar(pod):
        pod["spec"]["containers"].append(container("proxy", cpu="100m"))
        return pod

    world._admitted = with_a_sidecar
    world.add(node("a"), pod_group("x", 1, cpu=2), group_member("x-driver"))
    pass_time(world, 60)
    assert (running(world), len(world.done(Create))) == (["x-driver"], 1)


def test_the_phase_of_a_group_that_finished_under_another_scheduler_stays(world):
    world.add(OPTED_IN, pod_group("x", 1) | {"status": {"phase": "Completed"}})
    assert phase(world) == "Completed"


def succeed(world, *names):
    """Each leaves the watch of pods, and enters that of those that have succeeded."""
    world.settle()
    for name in names:
        ended = world.get(name)
        world.delete(name)
        world.add(ended | {"kind": "SucceededPod"})


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("cpu", [None, 3])
def test_a_volcano_group_s_successes_count_towards_its_next_stage(world, cpu, restarts):
    world.add(node("a"), pod_group("x", 3, cpu=cpu), *group_members("x", 3))
    succeed(world, "x-0", "x-1", "x-2")
    pass_time(world, 100)
    if restarts:
        world.restart()
    world.add(group_member("x-report"))
    pass_time(world, 3)
    assert (running(world), world.done(Create)) == (["x-report"], [])


def test_the_members_that_successes_leave_wanting_still_start_together(world):
    world.add(node("a", cpu="3"), pod_group("x", 3), *group_members("x", 3))
    succeed(world, "x-0")
    for name in ("x-1", "x-2"):
        world.delete(name)
    world.add(group_member("x-3", cpu="2"))
    pass_time(world, 100)
    assert world.reason("x-3") == "WaitingForGang"
    world.add(group_member("x-4", cpu="2"))
    pass_time(world, 100)
    assert (running(world), world.reason("x-3")) == ([], "Unschedulable")
    world.add(node("b"))
    assert running(world) == ["x-3", "x-4"]


def test_a_success_counts_only_for_its_own_task_and_while_it_is_stored(world):
    group = pod_group("x", 2, minTaskMember={"load": 1, "train": 1})
    world.add(node("a"), group, *(group_member(f"x-{t}", task=t) for t in ("load", "train")))
    succeed(world, "x-load")
    world.delete("x-train")
    world.add(group_member("x-reload", task="load"))
    pass_time(world, 100)
    assert running(world) == []
    world.delete("x-reload")
    world.delete("x-load", "SucceededPod")
    world.add(group_member("x-retrain", task="train"))
    pass_time(world, 100)
    assert running(world) == []
    # The two watches have no order, so a success may be seen long after its successor.
    world.add(group_member("x-late", task="load") | {"kind": "SucceededPod"})
    assert running(world) == ["x-retrain"]
