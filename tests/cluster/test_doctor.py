"""`corral doctor`, and the refusal to start beside YuniKorn, each with a fault planted."""

import base64
import json
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import pytest

from core.doctor import checkup
from core.kube.credentials import Credentials
from core.model import keys
from core.model.hooks import EXTERNAL_SECRET
from core.sandbox.errors import SandboxError
from core.sandbox.waiting import wait_for
from tests import builders
from tests.cluster import yunikorn
from tests.cluster.settings import put_settings, wait_for_validation
from tests.cluster.surfaces import corral, wait_until_bound, wait_until_it_says
from webhook.certificates import issue

SYSTEM = keys.SYSTEM_NAMESPACE
MUTATING = "MutatingWebhookConfiguration"


@pytest.fixture
def undo():
    """For what the next test must not inherit."""
    with ExitStack() as stack:
        yield stack.callback


@pytest.fixture
def plant(cluster, undo):
    def create(obj):
        meta = cluster.api.create(obj)["metadata"]
        undo(cluster.api.delete, obj["kind"], meta["name"], meta.get("namespace", ""))

    return create


@pytest.fixture
def doctor(cluster, monkeypatch):
    """Runs one check, and gives its findings as lines."""
    checks = checkup.CHECKS

    def run(check, *candidates):
        monkeypatch.setattr(checkup, "CHECKS", {check: checks[check]})
        found = checkup.examine(Credentials(cluster.kubeconfig), SYSTEM, list(candidates))[check]
        assert all(each.fix for each in found if each.level != "ok")
        return [f"{each.level}: {each.message} -> {each.fix}" for each in found]

    return run


def has(lines, level, *words):
    return any(line.startswith(level) and all(w in line for w in words) for line in lines)


def test_a_working_installation_passes_every_check_and_is_not_written_to(cluster, namespace):
    namespace()
    wait_for_validation(cluster.api)
    done = corral(cluster, "doctor", "--output=json")
    found = json.loads(done.stdout)
    assert {each["check"] for each in found} == set(checkup.CHECKS)
    # The sandbox runs both as processes, and scales their Deployments to nothing.
    faults = [each for each in found if each["level"] not in ("ok", "note")]
    assert [each["check"] for each in faults] == ["replicas", "replicas"], faults
    assert done.returncode == 0
    assert cluster.api.list("Pod") == []


def test_what_the_caller_may_not_read_is_unchecked_and_not_passed(cluster):
    done = corral(cluster, "doctor", "--kubeconfig", cluster.kubeconfig_for("default", "default"))
    assert (done.returncode, done.stderr) == (1, "")
    assert done.stdout.splitlines()[-1] == f"unchecked: {len(checkup.CHECKS)}"
    assert "as a cluster administrator" in done.stdout


def test_a_wrong_namespace_is_named(doctor):
    with pytest.raises(ValueError, match="there is no namespace absent"):
        doctor("identities", "absent")


def test_a_missing_permission_is_named(cluster, doctor, undo):
    role = "ClusterRole", "corral-scheduler"
    rules = cluster.api.get(*role)["rules"]
    undo(wait_for, lambda: not has(doctor("permissions"), "error"), "the right to be back")
    undo(cluster.api.patch, *role, {"rules": rules})
    cluster.api.patch(*role, {"rules": [r for r in rules if r["resources"] != ["pods/binding"]]})
    wait_for(lambda: has(doctor("permissions"), "error", "may not create pods/binding ->"), "it")


def test_a_secret_of_the_operators_own_is_the_one_examined(cluster, doctor, undo):
    cluster.webhook.stop()
    undo(cluster.api.patch, MUTATING, "corral", {"metadata": {"annotations": None}})
    cluster.api.patch(MUTATING, "corral", {"metadata": {"annotations": {EXTERNAL_SECRET: "mine"}}})
    assert has(doctor("certificate"), "error", "Secret mine is missing", "put a new ca.crt")
    reads = ", ".join(f"{verb} secrets mine in corral" for verb in ("get", "list", "watch"))
    assert has(doctor("permissions"), "error", f"corral-webhook may not {reads} ->")


def test_replicas_that_do_not_become_ready_are_pointed_out(cluster, doctor, undo):
    deployment = "Deployment", "corral-webhook"
    undo(cluster.api.patch, *deployment, {"spec": {"replicas": 0}}, SYSTEM)
    cluster.api.patch(*deployment, {"spec": {"replicas": 2}}, SYSTEM)
    assert has(doctor("replicas"), "warning", "0 of 2 replicas", "component=webhook")


def test_a_lease_that_no_one_renews_is_an_error(cluster, doctor):
    cluster.scheduler.stop()
    assert has(doctor("lease"), "error", "no scheduler holds")
    long_ago = (datetime.now(UTC) - timedelta(hours=1)).strftime("%FT%T.%fZ")
    lease = "Lease", "corral-scheduler"
    cluster.api.patch(*lease, {"spec": {"holderIdentity": "old", "renewTime": long_ago}}, SYSTEM)
    lines = doctor("lease")
    cluster.api.delete(*lease, SYSTEM)
    assert has(lines, "error", "old last renewed the Lease 36")


def test_each_fault_of_a_webhook_that_is_down_is_told_apart(cluster, doctor, undo):
    cluster.webhook.stop()
    lines = doctor("admission")
    assert has(lines, "error", "pods are refused", "port 9089")
    assert has(lines, "warning", "bad settings are not refused")
    assert has(doctor("certificate"), "ok")

    secret = "Secret", "corral-webhook-certs"
    undo(cluster.api.patch, *secret, {"data": cluster.api.get(*secret, SYSTEM)["data"]}, SYSTEM)
    for age_days, *words in (
        (0, "error", "does not vouch"),
        (0, "error", "the key does not belong"),
        (350, "warning", "expires on"),
        (400, "error", "expired on"),
    ):
        made = issue("corral-webhook.corral.svc", datetime.now(UTC) - timedelta(age_days))
        data = {"tls.crt": base64.b64encode(made.certificate).decode()}
        cluster.api.patch(*secret, {"data": data}, SYSTEM)
        assert has(doctor("certificate"), *words)

    hooks = cluster.api.get(MUTATING, "corral")["webhooks"]
    undo(cluster.api.patch, MUTATING, "corral", {"webhooks": hooks})
    lax = [hook | {"failurePolicy": "Ignore"} for hook in hooks]
    cluster.api.patch(MUTATING, "corral", {"webhooks": lax})
    wait_for(lambda: has(doctor("admission"), "error", "bypassed the webhook"), "a bypass")

    # With no hook in the way, bad settings can be stored.
    put_settings(cluster.api, {"queues.yaml": "partitions: [queues: [{name: a, max: 1}]]"})
    undo(cluster.api.delete, "ConfigMap", "corral-config", SYSTEM)
    lines = doctor("settings")
    assert sum("'max'" in line for line in lines) == 1
    assert has(lines, "error", "'max'", "edit configmap corral-config")


def test_settings_that_differ_from_yunikorns_or_were_left_behind_are_listed(
    cluster, doctor, namespace, plant
):
    file = "partitions: [queues: [{name: a, resources: {max: {cpu: 2}}}]]"
    data = {"queues.yaml": file, "kubernetes.qps": "5", "service.placeholderImag": "x"}
    old = builders.metadata("yunikorn-configs", namespace(enabled=False))
    plant(builders.settings(data) | {"metadata": old})
    assert has(doctor("settings"), "warning", f"{old['namespace']}/yunikorn-configs", "copy")

    put_settings(cluster.api, data, "yunikorn-configs")
    lines = doctor("settings")
    assert has(lines, "note", "differs", "cpu")
    assert has(lines, "note", "no effect", "kubernetes.qps")
    assert has(lines, "warning", "did you mean 'service.placeholderImage'")
    assert has(lines, "ok", "queues.yaml from yunikorn-configs")


@pytest.mark.parametrize("key", [keys.NODE_SELECTOR, keys.NAMESPACE_QUOTA])
def test_a_bad_annotation_of_a_managed_namespace_is_named(cluster, doctor, namespace, undo, key):
    name = namespace(annotations={key: "nonsense"})
    undo(cluster.api.patch, "Namespace", name, {"metadata": {"annotations": None}})
    assert has(doctor("namespaces"), "error", key, f"edit namespace {name}")


def test_identities_that_opting_in_would_trust_are_listed(cluster, doctor, namespace):
    name = namespace(enabled=False)
    spec = {"restartPolicy": "Never", "containers": [builders.container()]}
    for job, annotations in (("forged", builders.run_by("ceo\n", "board")), ("plain", {})):
        template = {"metadata": {"annotations": annotations}, "spec": spec}
        cron = {"schedule": "@yearly", "jobTemplate": {"spec": {"template": template}}}
        meta = builders.metadata(job, name)
        cluster.api.create(
            {"apiVersion": "batch/v1", "kind": "CronJob", "metadata": meta, "spec": cron}
        )
    assert not has(doctor("identities"), "note")
    lines = doctor("identities", name)
    assert has(lines, "note", name, r"'ceo\n' (groups 'board'): cronjobs/forged ->")
    assert has(lines, "note", name, "their controller: cronjobs/plain ->")

    cluster.api.patch("Namespace", name, {"metadata": {"labels": {keys.ENABLED: "true"}}})
    assert doctor("identities") == lines


def test_only_a_node_with_another_schedulers_ordinary_pod_is_shared(cluster, doctor, namespace):
    ours, theirs = namespace(), namespace(enabled=False)
    for node in ("a", "b", "c"):
        cluster.add_node(builders.node(node))
    for node in ("a", "b"):
        cluster.api.create(builders.pod(node, namespace=ours, nodeName=node))
        wait_until_bound(cluster, node, ours)
    for node, where in (("a", theirs), ("b", "kube-system"), ("c", theirs)):
        cluster.api.create(builders.pod(node, namespace=where, nodeName=node, schedulerName="x"))
    assert has(doctor("nodes"), "warning", f" on a, where x placed pods of {theirs} ->")


def test_a_tenants_pod_with_yunikorns_labels_counts_only_if_it_could_bind(
    cluster, doctor, namespace, plant
):
    name = namespace(enabled=False)
    cluster.api.create(yunikorn.scheduler_pod(name))
    assert has(doctor("conflicts"), "ok")
    cluster.scheduler.stop()
    cluster.start_scheduler().stop()

    binding = {
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "ClusterRoleBinding",
        "metadata": {"name": name},
        "roleRef": {"kind": "ClusterRole", "name": "system:kube-scheduler"},
        "subjects": [{"kind": "ServiceAccount", "name": "default", "namespace": name}],
    }
    plant(binding)
    wait_for(lambda: has(doctor("conflicts"), "error", f"{name}/yunikorn-scheduler-1"), "it")
    with pytest.raises(SandboxError, match=f"kubectl -n {name} scale deployment"):
        cluster.start_scheduler()


def test_yunikorn_stops_only_a_corral_that_serves_its_name(cluster, doctor, plant):
    plant(yunikorn.hook_configuration(MUTATING))
    assert has(doctor("conflicts"), "error", "kubectl delete", yunikorn.HOOKS[MUTATING])
    put_settings(cluster.api, {"service.schedulerNames": "corral"})
    assert has(doctor("conflicts"), "warning")
    cluster.scheduler.stop()
    assert cluster.start_scheduler().running


def test_pods_that_no_queue_admits_are_pointed_out(cluster, namespace, doctor):
    team = namespace()
    closed = "partitions: [{name: default, queues: [{name: root}]}]"
    put_settings(cluster.api, {"queues.yaml": closed})
    cluster.api.create(builders.pod("p", namespace=team))
    wait_until_it_says(cluster, "p", team, "QueueRejected")
    assert has(doctor("pods"), "warning", f"QueueRejected, in {team}", f"corral why p -n {team}")


def test_a_namespace_that_a_migrant_forgot_to_opt_in_is_pointed_out(cluster, namespace, doctor):
    team = namespace(enabled=False)
    cluster.api.create(yunikorn.pod("p", "app", "root.a", namespace=team))
    assert has(doctor("pods"), "note", f"not managed: {team}", "kubectl label namespace")
    assert not has(doctor("pods", team), "note")
