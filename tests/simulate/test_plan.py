"""What `corral plan` says."""

import jsonpatch
import msgspec
import pytest

from core.config.settings import Settings
from core.model import keys
from core.model.errors import InvalidInput
from core.model.users import User, user_of
from core.simulate.admission import admitted
from tests.builders import claim, mounts, namespace, node, pod, settings, storage_class, taint
from tests.devices.objects import device_claim, device_class, device_slice, gpus, using
from tests.gangs.jobs import gang
from tests.queues.trees import configure, member, members, tree
from tests.simulate.asking import ask_plan, ask_why, effects, job, owned_by, proposal_of
from tests.world import decode
from webhook.mutation import mutate
from webhook.review import Request

OPTED_IN = {keys.ENABLED: "true"}


def text(*children, **rest):
    return tree(*children, **rest)["data"]["queues.yaml"]


def capped(cores):
    return f"name: a, resources: {{max: {{vcore: {cores}}}}}"


@pytest.mark.parametrize("form", [text, tree])
def test_a_higher_quota_starts_what_waited(world, form):
    configure(world, capped(1))
    world.add(node("n"), *members("x", 2, "a"), *members("y", 2, "a"))
    assert effects(ask_plan(world, form(capped(3)))) == {("x", "start"): 1, ("y", "start"): 1}


def test_what_would_happen_anyway_is_not_the_changes_doing(world):
    world.binds_land = False
    world.add(node("n"), pod("q", cpu=1))
    assert effects(ask_plan(world, new_nodes=1, like="n")) == {}


def test_a_guarantee_stops_others_however_long_its_delay(world):
    configure(world, "name: a", "name: b")
    world.add(node("n"), *members("old", 4, "a"))
    world.settle()
    world.add(member("new", "b", meta={"creationTimestamp": "2027-01-15T08:00:00Z"}))
    owed = "name: b, resources: {guaranteed: {vcore: 1}}, properties: {preemption.delay: 1h}"
    found = ask_plan(world, text("name: a", owed))
    assert effects(found) == {("old", "stop"): 1, ("new", "start"): 1}
    assert "queue root.b" in found.outcomes[0].detail


def test_new_rules_show_on_an_applications_next_run(world):
    configure(world, "name: a", "name: b")
    world.add(node("n"), member("x", "a"), member("y", "a", user="bob"))
    rule = "placementrules: [{name: fixed, value: b}]"
    found = ask_plan(world, text("name: a", "name: b, submitacl: ann", root="", partition=rule))
    assert [(each.application, each.effect, each.queue) for each in found.outcomes] == [
        ("y", "refuse", "root.a"),
        ("x", "move", "root.b"),
    ]


def test_a_drain_restarts_what_a_controller_replaces_and_names_a_budget_in_its_way(world):
    budget = {"kind": "PodDisruptionBudget", "metadata": {"name": "b", "namespace": "default"}}
    world.add(budget | {"spec": {"selector": {"matchLabels": {keys.APP_ID: "job"}}}})
    world.add(node("n"), *members("job", 2, meta=owned_by("Job", "job")), member("bare"))
    world.add(pod("d", nodeName="n", meta=owned_by("DaemonSet", "d", "apps/v1")))
    world.settle()
    world.add(node("m", cpu=1))
    found = ask_plan(world, drained=["n"])
    assert effects(found) == {("job", "restart"): 1, ("job", "stop"): 1, ("bare", "stop"): 1}
    assert "2 pod(s) of the disruption budget default/b" in found.notes[0]


def test_new_nodes_are_healthy_and_keep_other_taints(world):
    spot = [{"key": "spot", "operator": "Exists"}]
    world.add(node("n", unschedulable=True, taints=[taint("spot")]), member("strict"))
    world.add(*gang("g", 8, tolerations=spot))
    assert effects(ask_plan(world, new_nodes=1, like="n")) == {}
    assert effects(ask_plan(world, new_nodes=2, like="n")) == {("g", "start"): 8}


def test_a_job_gets_its_namespaces_pool_its_class_and_its_user(world):
    pool = {keys.NODE_SELECTOR: "pool=a"}
    world.add(namespace("default", labels=OPTED_IN, annotations=pool), node("other", cpu=64))
    configure(world, "name: a, submitacl: bob", root="")
    world.add(node("n", cpu=2, labels={"pool": "a"}))
    world.add({"kind": "PriorityClass", "metadata": {"name": "high"}, "value": 9})
    work = job("j", member("j", "a", schedulerName="", priorityClassName="high"), 5, completions=3)
    found = ask_plan(world, member("early", "a"), work, user=User("bob"))
    assert effects(found) == {("j", "start"): 2, ("j", "wait"): 1, ("early", "wait"): 1}
    assert effects(ask_plan(world, work, user=User("eve"))) == {("j", "refuse"): 3}


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"nodeSelector": {"pool": "b"}}, "node pool"),
        ({"priorityClassName": "absent"}, "no PriorityClass 'absent'"),
        ({"namespace": "absent"}, "no namespace 'absent'"),
        ({"annotations": {keys.TASK_GROUPS: "["}}, keys.TASK_GROUPS),
    ],
)
def test_what_admission_would_refuse(world, fields, cause):
    world.add(namespace("default", labels=OPTED_IN, annotations={keys.NODE_SELECTOR: "pool=a"}))
    (outcome,) = ask_plan(world, pod("p", **fields)).outcomes
    assert outcome.effect == "refuse"
    assert cause in outcome.detail


def test_a_workload_outside_corral_is_only_noted(world):
    world.add(namespace("default"), node("n"))
    work = pod("p", schedulerName="")
    assert "not opted in" in ask_plan(world, work).notes[0]
    found = ask_plan(world, work, namespace("default", labels=OPTED_IN))
    assert effects(found) == {("yunikorn-default-autogen", "start"): 1}


@pytest.mark.parametrize("mode", ["Immediate", "WaitForFirstConsumer"])
def test_claims_are_provisioned(world, mode):
    default = storage_class(volumeBindingMode=mode)
    default["metadata"]["annotations"] = {keys.DEFAULT_CLASS: "true"}
    world.add(namespace("default"), node("n"), default)
    stateful = job("db", member("db")) | {"apiVersion": "apps/v1", "kind": "StatefulSet"}
    stateful["spec"] |= {"replicas": 2, "volumeClaimTemplates": [claim("disk", "")]}
    slow = text("name: default, properties: {preemption.delay: 2h}")
    found = ask_plan(world, slow, stateful, claim("data"), member("p", volumes=mounts("data")))
    assert effects(found) == {("db", "start"): 2, ("p", "start"): 1}


def test_a_setting_that_another_configmap_overrides_is_noted(world):
    world.add(settings({"queues.yaml": text(capped(1))}))
    assert "overridden by corral-config" in ask_plan(world, tree(capped(2))).notes[0]


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        (text(capped("x")), "'x' is not a quantity"),
        (tree(capped("x")), "'x' is not a quantity"),
        ("kind: Secret\nmetadata: {name: s}", "only Secret 's'"),
        (namespace("team") | {"kind": "NAMESPACE"}, "only NAMESPACE 'team'"),
        (pod("p") | {"kind": "pod"}, "only pod 'p'"),
        (job("j", pod("p"), 10**6), "parallelism"),
        ("apiVersion: batch/v1\nkind: Job", "has no containers"),
        ("- a", "expected Kubernetes objects"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(world, file, cause):
    with pytest.raises(InvalidInput, match=cause):
        ask_plan(world, file)


def test_a_device_taint_rule_replaces_the_one_of_its_name(world):
    def rule(driver):
        spec = {"deviceSelector": {"driver": driver}, "taint": taint("repair")}
        kind = {"apiVersion": "resource.k8s.io/v1", "kind": "DeviceTaintRule"}
        return kind | {"metadata": {"name": "repair"}, "spec": spec}

    world.add(node("a"), device_class(), device_slice("a", gpus(1)), rule(""), device_claim("c"))
    world.add(pod("p", resourceClaims=using("c")))
    assert [each.effect for each in ask_plan(world, rule("other")).outcomes] == ["start"]


def test_workloads_are_limited_in_their_claims_and_in_all(monkeypatch):
    stateful = job("db", pod("db")) | {"apiVersion": "apps/v1", "kind": "StatefulSet"}
    stateful["spec"] |= {"replicas": 100_000, "volumeClaimTemplates": [claim("disk", "")] * 1000}
    with pytest.raises(InvalidInput, match="'db' has over 100000 claims"):
        proposal_of(stateful)
    monkeypatch.setattr("core.simulate.proposal.MAX_PODS", 3)
    with pytest.raises(InvalidInput, match="over 3 pods or claims in all"):
        proposal_of(job("a", pod("a"), 2), job("b", pod("b"), 2))


@pytest.mark.parametrize(
    ("rule", "resources", "found"),
    [
        ({"defaultRequest": {"cpu": 2}, "default": {"cpu": 4}}, {}, {"start": 2, "wait": 2}),
        ({"max": {"cpu": 4}}, {}, {"start": 1, "wait": 3}),
        ({"defaultRequest": {"cpu": 2}}, {"limits": {"cpu": 1}}, {"start": 4}),
        ({"max": {"cpu": 1}}, {"requests": {"cpu": 2}}, {"refuse": 4}),
        ({"min": {"cpu": 2}}, {"requests": {"cpu": 1}}, {"refuse": 4}),
    ],
)
def test_the_limit_ranges_of_its_own_namespace_apply_to_a_workload(world, rule, resources, found):
    def ranged(home, rule):
        spec = {"limits": [{"type": "Container", **rule}]}
        return {"kind": "LimitRange", "metadata": {"name": "r", "namespace": home}, "spec": spec}

    world.add(namespace("default"), node("n", cpu="4"))
    work = job("j", member("j", containers=[{"resources": resources}]), 4)
    planned = ask_plan(world, ranged("other", {"max": {"cpu": 0}}), ranged("default", rule), work)
    assert effects(planned) == {("j", effect): pods for effect, pods in found.items()}


def test_a_new_node_has_copies_of_the_originals_devices(world):
    world.add(namespace("default"), node("n"), device_class(), device_slice("n", gpus(1)))
    for name in "ab":
        world.add(device_claim(name), member(name, resourceClaims=using(name)))
        world.settle()
    assert effects(ask_plan(world, new_nodes=1, like="n")) == {("b", "start"): 1}
    assert ask_why(world, "b").remedy == ["add 1 node like n"]
    assert effects(ask_plan(world, device_claim("a"))) == {}


def test_a_file_may_bring_the_class_that_its_claim_needs(world):
    world.add(namespace("default"), node("n"), device_slice("n", gpus(1)))
    files = device_class(), device_claim("a"), member("a", resourceClaims=using("a"))
    assert effects(ask_plan(world, *files)) == {("a", "start"): 1}


def test_quantities_may_be_bare_numbers():
    container = "{resources: {requests: {cpu: 2, memory: 1e9}}}"
    (workload,) = proposal_of(f"kind: Pod\nspec: {{containers: [{container}]}}").workloads
    assert workload.pods[0].spec.containers[0].resources.requests == {"cpu": "2", "memory": "1e9"}


_TERMS = {"nodeSelectorTerms": [{}, {"matchExpressions": [{"key": "a", "operator": "Exists"}]}]}
_AFFINITY = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": _TERMS}}


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"nodeName": "n"},
        {"nodeName": "n", "affinity": _AFFINITY},
        {"nodeSelector": {"a": "b"}, "tolerations": [{"key": "spot", "operator": "Exists"}]},
    ],
)
def test_a_pod_is_admitted_as_the_webhook_admits_it(fields):
    pool = {keys.NODE_SELECTOR: "pool=a", keys.TOLERATIONS: '[{"key":"spot","operator":"Exists"}]'}
    home = decode(namespace("default", labels=OPTED_IN, annotations=pool)).metadata
    sent = pod("p", schedulerName="default-scheduler", **fields)
    kind = {"group": "", "version": "v1", "kind": "Pod"}
    review = {"uid": "1", "kind": kind, "operation": "CREATE", "object": sent}
    review |= {"userInfo": {"username": "ann", "groups": ["a"]}}
    request = msgspec.json.decode(msgspec.json.encode(review), type=Request)
    patch = msgspec.json.encode(mutate(request, Settings(), home, "corral").patch)
    real = decode(jsonpatch.apply_patch(sent, patch.decode()))
    ours = admitted(decode(sent), home, Settings(), User("ann", ("a",)))
    assert (ours.spec, user_of(ours.metadata)) == (real.spec, user_of(real.metadata))
