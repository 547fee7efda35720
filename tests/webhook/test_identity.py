"""Whom pods and templates run as, and what a tenant cannot write."""

import copy

import pytest

from core.model import keys
from tests.webhook.reviews import (
    DAEMON,
    DAEMON_SET,
    SCHEDULER,
    WORKLOADS,
    admit,
    answer,
    new_pod,
    patch_of,
    refusal,
    stamp,
    template_of,
    user_of,
    workload,
)
from webhook.callers import CONTROLLER_MANAGER, DAEMON_SET_CONTROLLERS

JOB_CONTROLLER = "system:serviceaccount:kube-system:job-controller"
TENANTS = {"corral/gang": "g", "corral/disruption": "all", "corral/topology-required": "rack"}
SCHEDULERS = {
    keys.BOUND_QUEUE: "root.vip",
    keys.VOLUME_NODES: "a",
    "corral/gang-start": "now",
    keys.PLACEHOLDER: "true",
    keys.PUBLIC_PLACEHOLDER: "true",
}


def annotations(pod, **call):
    return admit(pod, **call)["metadata"].get("annotations")


def stored(labels=None, annotations=None, **fields):
    marks = {"labels": labels, "annotations": stamp("alice") | (annotations or {})}
    return new_pod(**{"schedulerName": "corral", **marks, **fields})


def test_a_pod_carries_its_creators_name_and_groups_as_text():
    name = 'a"b\\'
    assert annotations(new_pod(), user=name, groups=["x", "y"]) == stamp(name, "x", "y")


@pytest.mark.parametrize("sent", [stamp("bob"), stamp("alice", "admins"), {keys.USER_INFO: "{"}])
def test_a_tenants_own_stamp_is_replaced(sent):
    assert annotations(new_pod(annotations=sent, labels={keys.USERNAME: "bob"})) == stamp("alice")


def test_only_a_change_of_name_is_worth_a_warning():
    assert "warnings" not in answer(new_pod(annotations=stamp("alice", "old-group")))
    warnings = answer(new_pod(annotations=stamp("bob")))["warnings"]
    assert warnings == ["this runs as 'alice', not 'bob'"]


@pytest.mark.parametrize(
    ("call", "is_believed"),
    [
        ({"user": JOB_CONTROLLER}, True),
        ({"user": CONTROLLER_MANAGER}, True),
        ({"user": SCHEDULER, "trust_controllers": False}, True),
        ({"user": "ci", "external_users": ("^x$", "^ci$")}, True),
        ({"user": "ci", "groups": ["a", "robots"], "external_groups": ("^robots$",)}, True),
        ({"user": "op", "system_users": ("^op$",)}, True),
        ({"user": JOB_CONTROLLER, "trust_controllers": False}, False),
        ({"user": JOB_CONTROLLER, "system_users": ()}, False),
        ({"user": "system:serviceaccount:team:corral-scheduler"}, False),
        ({"user": "admin", "groups": ["system:masters"]}, False),
    ],
)
def test_only_trusted_callers_name_another_user(call, is_believed):
    pod = admit(new_pod(annotations=stamp("bob")), **call)
    assert user_of(pod) == ("bob" if is_believed else call["user"])
    assert user_of(admit(new_pod(), **call)) == call["user"]


def test_a_trusted_callers_unreadable_stamp_is_refused():
    message = refusal(new_pod(annotations={keys.USER_INFO: "bob"}), user=JOB_CONTROLLER)
    assert message.startswith(f"annotation {keys.USER_INFO}: 'bob' is not of the form")


def test_bypass_auth_leaves_the_user_alone_but_still_guards_the_books():
    assert annotations(new_pod(), bypass_auth=True) is None
    pod = new_pod(annotations=stamp("bob") | SCHEDULERS)
    assert annotations(pod, bypass_auth=True) == stamp("bob")
    assert admit(workload("Job"), bypass_auth=True) == workload("Job")


@pytest.mark.parametrize("managed", [True, False])
def test_only_the_scheduler_creates_a_pod_with_its_annotations(managed):
    pod = stored(annotations=TENANTS | SCHEDULERS)
    for user in ("alice", JOB_CONTROLLER):
        assert annotations(pod, user=user, managed=managed) == stamp("alice") | TENANTS
    assert annotations(pod, user=SCHEDULER, managed=managed) == pod["metadata"]["annotations"]


def test_the_placeholder_label_is_outranked_so_that_selectors_still_match():
    meta = admit(new_pod(labels={"placeholder": "True"}, annotations=SCHEDULERS))["metadata"]
    assert meta["labels"]["placeholder"] == "True"
    assert meta["annotations"] == stamp("alice") | {keys.PLACEHOLDER: "false"}


def test_a_forged_daemon_set_owner_is_dropped_and_earns_no_way_out_of_the_pool():
    kruise = DAEMON_SET | {"apiVersion": "apps.kruise.io/v1alpha1"}
    owners = [*DAEMON["ownerReferences"], kruise, DAEMON_SET]
    pod = admit(new_pod(meta={"ownerReferences": owners}), {keys.NODE_SELECTOR: "pool=a"})
    assert pod["metadata"]["ownerReferences"] == [kruise]
    assert pod["spec"]["nodeSelector"] == {"pool": "a"}


@pytest.mark.parametrize("user", ["alice", JOB_CONTROLLER])
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"annotations": stamp("bob")}, keys.USER_INFO),
        ({"labels": {keys.USERNAME: "bob"}}, keys.USERNAME),
        ({"labels": {"placeholder": "true"}}, "label placeholder"),
        ({"meta": DAEMON}, "DaemonSet"),
        *(({"annotations": {key: "x"}}, key) for key in SCHEDULERS),
    ],
)
def test_an_update_cannot_forge_a_mark(change, cause, user):
    assert cause in refusal(stored(**change), old=stored(), user=user)


def test_an_update_cannot_remove_the_record_of_a_binding():
    assert keys.BOUND_QUEUE in refusal(stored(), old=stored(annotations={keys.BOUND_QUEUE: "q"}))


def test_a_daemon_set_adopts_and_anyone_orphans():
    adopted = stored(meta=DAEMON)
    assert patch_of(answer(adopted, old=stored(), user=DAEMON_SET_CONTROLLERS[0])) == []
    assert patch_of(answer(stored(), old=adopted)) == []
    assert "DaemonSet" in refusal(adopted, old=stored(meta={"ownerReferences": [DAEMON_SET]}))


def test_a_waiting_pod_belongs_to_whoever_moves_it_and_a_bound_one_stays():
    moved = {"labels": {keys.QUEUE: "root.b"}}
    assert user_of(admit(stored(**moved), old=stored(), user="bob")) == "bob"
    assert user_of(admit(stored(**moved), old=stored(), user=JOB_CONTROLLER)) == "alice"
    assert "has a node" in refusal(stored(**moved, nodeName="a"), old=stored(nodeName="a"))


def test_a_tenants_binding_is_refused_where_it_skips_a_queue_or_carries_a_mark():
    def binding(**meta):
        return {"apiVersion": "v1", "kind": "Binding", "metadata": meta}

    assert "only a scheduler may bind" in refusal(binding())
    assert patch_of(answer(binding(annotations={"a": "b"}), managed=False)) == []
    assert keys.BOUND_USER in refusal(binding(annotations={keys.BOUND_USER: ""}), managed=False)
    assert "label queue" in refusal(binding(labels={"queue": "root.vip"}), managed=False)


@pytest.mark.parametrize("kind", WORKLOADS)
def test_a_template_gains_its_creator_and_nothing_else(kind):
    stamped = workload(kind, annotations=stamp("alice"))
    assert admit(workload(kind), {keys.NODE_SELECTOR: "a=b"}) == stamped
    assert admit(workload(kind, annotations=stamp("bob"))) == stamped
    assert admit(workload(kind), managed=False) == workload(kind)
    assert user_of(admit(workload(kind, schedulerName="yunikorn"), managed=False)) == "alice"


def test_a_template_without_metadata_is_stamped_and_a_missing_one_is_left_to_validation():
    job = workload("Job")
    del template_of(job)["metadata"]
    assert user_of(admit(job)) == "alice"
    assert patch_of(answer(job | {"spec": {}})) == []
    template_of(job)["spec"]["containers"] = None
    assert answer(job)["allowed"]


@pytest.mark.parametrize("trusted", [True, False])
def test_a_controllers_replica_set_is_never_changed(trusted):
    for made in (workload("ReplicaSet"), workload("ReplicaSet", annotations=stamp("bob"))):
        assert admit(made, user=JOB_CONTROLLER, trust_controllers=trusted) == made


@pytest.mark.parametrize("kind", ["Deployment", "CronJob"])
@pytest.mark.parametrize(
    ("edit", "user"),
    [
        ({"containers": [{"name": "main", "image": "bobs"}]}, "bob"),
        ({"initContainers": [{"name": "first", "image": "bobs"}]}, "bob"),
        ({"labels": {"queue": "root.b"}}, "bob"),
        ({"annotations": stamp("alice") | {keys.APP_ID: "b"}}, "bob"),
        ({"schedulerName": "corral"}, "bob"),
        ({"annotations": stamp("bob", "admins")}, "bob"),
        ({"annotations": stamp("carol")}, "alice"),
        ({"annotations": None}, "alice"),
        ({"annotations": stamp("alice") | {"restartedAt": "now"}}, "alice"),
        ({"nodeSelector": {"flavour": "spot"}}, "alice"),
    ],
)
def test_a_template_runs_as_whoever_last_chose_its_code_or_its_queue(kind, edit, user):
    old = workload(kind, annotations=stamp("alice"))
    new = workload(kind, **{"annotations": stamp("alice"), **edit})
    marks = template_of(admit(new, old=old, user="bob"))["metadata"]["annotations"]
    assert stamp(user).items() <= marks.items()


def test_a_trusted_editor_keeps_the_user_unless_it_names_another():
    old, call = workload("Deployment", annotations=stamp("alice")), {"external_users": ("ci",)}
    new = workload("Deployment", labels={"queue": "root.b"})
    assert user_of(admit(new, old=old, user="ci", **call)) == "alice"
    named = copy.deepcopy(new)
    template_of(named)["metadata"]["annotations"] = stamp("carol")
    assert user_of(admit(named, old=old, user="ci", **call)) == "carol"
