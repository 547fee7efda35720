import json
import random

import pytest

from core.model import keys
from tests.webhook.reviews import DAEMON, admit, answer, new_pod, patch_of, refusal, stamp
from webhook.callers import DAEMON_SET_CONTROLLERS

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
TOLERATION = {"key": "batch", "value": "yes", "effect": "NoSchedule"}
POOL = {keys.NODE_SELECTOR: "example.com/pool=batch", keys.TOLERATIONS: json.dumps([TOLERATION])}
PIN = {"key": "metadata.name", "operator": "In", "values": ["n1"]}
PRIORITY = {"priority": 5, "preemptionPolicy": "Never", "priorityClassName": "low"}
GENERATED = dict.fromkeys((keys.APP_ID, keys.SHORT_APP_ID), "yunikorn-team-autogen")


def requiring(*terms):
    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": list(terms)}}}


def pool_in(*values):
    return {
        "matchExpressions": [{"key": "example.com/pool", "operator": "In", "values": [*values]}]
    }


def test_a_plain_pod_costs_three_operations():
    assert patch_of(answer(new_pod())) == [
        {"op": "add", "path": "/metadata/annotations", "value": stamp("alice")},
        {"op": "add", "path": "/spec/schedulerName", "value": "corral"},
        {"op": "add", "path": "/metadata/labels", "value": GENERATED},
    ]


@pytest.mark.parametrize("name", ["default-scheduler", "volcano", "corral"])
def test_the_first_scheduler_name_replaces_any_other(name):
    pod = admit(new_pod(schedulerName=name), scheduler_names=("yunikorn", "corral"))
    assert pod["spec"]["schedulerName"] == "yunikorn"


@pytest.mark.parametrize(
    ("labels", "added"),
    [
        ({"app": "yunikorn"}, GENERATED),
        ({keys.APP_ID: ""}, GENERATED),
        ({keys.APP_ID: "a", keys.SHORT_APP_ID: "b"}, {keys.SHORT_APP_ID: "a"}),
        ({keys.SHORT_APP_ID: "b", keys.SHORT_QUEUE: "root.b"}, {}),
        ({keys.SPARK_APP_ID: "s"}, {}),
        ({keys.QUEUE: "root.a", keys.SHORT_QUEUE: "b"}, GENERATED | {keys.SHORT_QUEUE: "root.a"}),
    ],
)
def test_labels_are_written_as_yunikorn_writes_them(labels, added):
    assert admit(new_pod(labels=labels))["metadata"]["labels"] == labels | added


def test_an_id_or_queue_in_an_annotation_is_neither_generated_nor_copied():
    pod = admit(new_pod(annotations={keys.APP_ID: "a", keys.QUEUE: "root.a"}))
    assert "labels" not in pod["metadata"]


def test_unique_ids_are_left_for_the_scheduler_to_finish():
    pod = admit(new_pod(), unique_application_ids=True)
    assert pod["metadata"]["labels"][keys.APP_ID] == "team-uniqueautogen"


def test_the_pool_is_added_to_what_the_pod_has():
    own = {"key": "gpu", "operator": "Exists"}
    spec = admit(new_pod(nodeSelector={"zone": "a"}, tolerations=[own]), POOL)["spec"]
    assert spec["nodeSelector"] == {"zone": "a", "example.com/pool": "batch"}
    assert spec["tolerations"] == [own, TOLERATION]


def test_a_toleration_that_the_pod_has_is_not_repeated():
    own = [TOLERATION | {"operator": "Equal"}]
    assert admit(new_pod(tolerations=own), POOL)["spec"]["tolerations"] == own


@pytest.mark.parametrize(
    "spec", [{"nodeSelector": {"example.com/pool": "web"}}, {"affinity": requiring(pool_in("web"))}]
)
def test_a_pod_that_contradicts_the_pool_is_refused_naming_both_values(spec):
    message = refusal(new_pod(**spec), POOL)
    assert all(part in message for part in ("example.com/pool", "'web'", "'batch'"))


def test_an_affinity_with_one_term_inside_the_pool_is_admitted():
    pod = new_pod(affinity=requiring(pool_in("web"), pool_in("web", "batch")))
    assert admit(pod, POOL)["spec"]["affinity"] == pod["spec"]["affinity"]


def test_a_broken_pool_refuses_the_pod_naming_the_annotation():
    assert "corral/node-selector of namespace team" in refusal(new_pod(), {keys.NODE_SELECTOR: "?"})


@pytest.mark.parametrize("pool", [POOL, {keys.NODE_SELECTOR: "?"}])
def test_a_daemon_sets_pod_gets_no_pool(pool):
    pod = new_pod(schedulerName="corral", meta=DAEMON)
    assert admit(pod, pool, user=DAEMON_SET_CONTROLLERS[0])["spec"] == pod["spec"]


def test_only_the_controller_can_keep_a_daemon_sets_pod_from_the_scheduler():
    pod = new_pod(meta=DAEMON)
    assert admit(pod, user=DAEMON_SET_CONTROLLERS[0]) == pod
    assert admit(pod, user="alice")["spec"]["schedulerName"] == "corral"


def test_only_a_kubelets_mirror_pod_is_left_alone():
    pod = new_pod(nodeName="n1", annotations={keys.MIRROR: "hash"})
    assert admit(pod, POOL, groups=["system:nodes"]) == pod
    tenants = admit(pod)
    assert "nodeName" not in tenants["spec"]
    assert tenants["metadata"]["annotations"] == stamp("alice")


@pytest.mark.parametrize("affinity", [None, {}, {"nodeAffinity": {}}])
def test_node_name_becomes_a_pin(affinity):
    spec = admit(new_pod(nodeName="n1", affinity=affinity))["spec"]
    assert "nodeName" not in spec
    assert spec["affinity"] == requiring({"matchFields": [PIN]})


def test_the_pin_narrows_every_alternative_of_the_pods_own():
    other = PIN | {"operator": "NotIn", "values": ["n2"]}
    pod = new_pod(nodeName="n1", affinity=requiring(pool_in("a"), {}, {"matchFields": [other]}))
    assert admit(pod)["spec"]["affinity"] == requiring(
        pool_in("a") | {"matchFields": [PIN]}, {}, {"matchFields": [other, PIN]}
    )


@pytest.mark.parametrize("managed", [True, False])
@pytest.mark.parametrize(
    "mark",
    [
        {"annotations": {keys.PLACEHOLDER: "true"}},
        {"annotations": {keys.PUBLIC_PLACEHOLDER: "True"}},
        {"labels": {keys.SHORT_PLACEHOLDER: "true"}},
    ],
)
def test_a_placeholder_loses_priority_and_policy_but_keeps_its_class(mark, managed):
    spec = admit(new_pod(schedulerName="corral", **mark, **PRIORITY), managed=managed)["spec"]
    assert PRIORITY.keys() & spec.keys() == {"priorityClassName"}


def test_any_other_pod_keeps_its_priority():
    spec = admit(new_pod(annotations={keys.PLACEHOLDER: "false"}, **PRIORITY))["spec"]
    assert PRIORITY.items() <= spec.items()


def test_a_pod_outside_the_managed_namespaces_is_only_stamped():
    fields = {"schedulerName": "yunikorn", "nodeName": "n1"}
    pod = admit(new_pod(**fields), managed=False, node_selector=(("pool", "a"),))
    assert pod == new_pod(**fields, annotations=stamp("alice"))


@pytest.mark.parametrize(
    ("wanted", "unwanted", "said", "passes"),
    [
        ((), (), None, True),
        (("^x", "ea"), (), None, True),
        (("^ea",), (), None, False),
        (("team",), ("m$",), None, False),
        (("^x",), ("team",), " True", True),
        ((), (), "no", False),
        ((), (), "", False),
    ],
)
def test_namespace_filters_and_their_overrides(wanted, unwanted, said, passes):
    def terms(key):
        return {} if said is None else {key: said}

    processing = {"process_namespaces": wanted, "bypass_namespaces": unwanted}
    assert (admit(new_pod(), terms(keys.ENABLE_YUNIKORN), **processing) != new_pod()) == passes

    labelling = {"label_namespaces": wanted, "no_label_namespaces": unwanted}
    pod = admit(new_pod(), terms(keys.GENERATE_APP_ID), **labelling)
    assert ("labels" in pod["metadata"]) == passes
    assert pod["spec"]["schedulerName"] == "corral"
    assert pod["metadata"]["annotations"] == stamp("alice")


def test_a_filtered_namespace_is_no_way_to_name_another_user():
    pod = new_pod(schedulerName="corral", annotations=stamp("root"))
    assert admit(pod, bypass_namespaces=("team",))["metadata"]["annotations"] == stamp("alice")


def test_an_unreadable_pod_is_refused_naming_the_field():
    assert "$.spec.nodeSelector" in refusal(new_pod(nodeSelector=["a"]), None)


@pytest.mark.parametrize("seed", range(3))
def test_a_patch_always_applies_keeps_unknown_fields_and_leaves_nothing_to_add(seed):
    rng = random.Random(seed)
    choices = {
        "labels": [{"a~/b": "c"}, {keys.APP_ID: "a", keys.QUEUE: "q"}, {"placeholder": "true"}],
        "annotations": [{keys.PLACEHOLDER: "true"}, {keys.APP_ID: "a"}, stamp("bob")],
        "meta": [DAEMON],
        "nodeName": ["n1"],
        "nodeSelector": [{}, {"a": "b"}, {"example.com/pool": "batch"}],
        "tolerations": [[], [TOLERATION], [{"operator": "Exists", "future": 1}]],
        "affinity": [{}, {"podAffinity": {}}, requiring(pool_in("batch"))],
        "priority": [0, 7],
        "preemptionPolicy": ["Never"],
    }
    for _ in range(100):
        fields = {name: rng.choice(each) for name, each in choices.items() if rng.random() < 0.5}
        pod, pool = new_pod(future={"x": [1]}, **fields), rng.choice([None, POOL])
        once = admit(pod, pool)
        assert once["spec"]["future"] == {"x": [1]}
        assert all(each in once["spec"]["tolerations"] for each in fields.get("tolerations", []))
        assert patch_of(answer(once, pool)) == []
