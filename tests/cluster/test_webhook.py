"""The webhook as a real API server calls it, under the shipped configuration and RBAC."""

import base64
import json
import os
import signal
import socket
import ssl
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import pytest
import yaml

from core.model import keys
from core.sandbox import install
from core.sandbox.api import RequestFailed
from core.sandbox.processes import free_port
from core.sandbox.waiting import wait_for
from tests import builders
from tests.cluster.settings import put_settings
from tests.manifests.chart import CHART, HelmError, helm
from tests.webhook.reviews import DAEMON, SCHEDULER, new_pod, patch_of, review, workload

CONFIGURATION = ("MutatingWebhookConfiguration", "corral")
SECRET = ("Secret", "corral-webhook-certs", "corral")
TOLERATION = {"key": "batch", "operator": "Exists", "effect": "NoSchedule"}
POOL = {keys.NODE_SELECTOR: "pool=batch", keys.TOLERATIONS: json.dumps([TOLERATION])}
PLACEHOLDER = {keys.PLACEHOLDER: "true"}
RESTRICTED = builders.container(
    securityContext={
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "runAsNonRoot": True,
        "seccompProfile": {"type": "RuntimeDefault"},
    }
)


def create(cluster, namespace, dry_run=True, **fields):
    pod = new_pod(**fields)
    pod["metadata"]["namespace"] = namespace
    return cluster.api.create(pod, dry_run=dry_run)


def refusal(cluster, namespace, **fields):
    """The API server's message, or an empty string if it takes the pod."""
    try:
        create(cluster, namespace, **fields)
    except RequestFailed as error:
        return error.message
    return ""


def scheduler_of(cluster, namespace, **fields):
    return create(cluster, namespace, **fields)["spec"]["schedulerName"]


def bundles(cluster):
    hooks = cluster.api.get(*CONFIGURATION)["webhooks"]
    return {hook["clientConfig"].get("caBundle") for hook in hooks}


def connect(cluster):
    """Straight to the webhook, trusting only the stored CA."""
    ca = base64.b64decode(cluster.api.get(*SECRET)["data"]["ca.crt"]).decode()
    connection = HTTPConnection("127.0.0.1", cluster.webhook_port, timeout=60)
    connection.connect()
    connection.sock = ssl.create_default_context(cadata=ca).wrap_socket(
        connection.sock, server_hostname="corral-webhook.corral.svc"
    )
    return closing(connection)


def post(connection, body):
    connection.request("POST", "/mutate", body, {"Content-Type": "application/json"})
    reply = connection.getresponse()
    return reply.status, reply.read()


def only_pod(cluster, namespace, app):
    pods = wait_for(lambda: cluster.api.list("Pod", namespace, labelSelector=f"app={app}"), app)
    return pods[0]


def test_only_pods_in_an_opted_in_namespace_are_rewritten(cluster, namespace):
    managed, other = namespace(), namespace(enabled=False)
    pod = create(cluster, managed, dry_run=False, labels={keys.QUEUE: "root.a"})
    assert pod["spec"]["schedulerName"] == "corral"
    assert pod["metadata"]["labels"] == {
        keys.APP_ID: f"yunikorn-{managed}-autogen",
        keys.SHORT_APP_ID: f"yunikorn-{managed}-autogen",
        keys.QUEUE: "root.a",
        keys.SHORT_QUEUE: "root.a",
    }
    assert scheduler_of(cluster, other) == "default-scheduler"

    cluster.api.patch("Namespace", other, {"metadata": {"labels": {keys.ENABLED: "true"}}})
    wait_for(lambda: scheduler_of(cluster, other) == "corral", "the opt-in to count")


def test_a_namespace_cached_without_the_label_is_read_before_answering(cluster, namespace):
    body = json.dumps(review(new_pod(), namespace(enabled=False)))
    with connect(cluster) as connection:
        status, answer = post(connection, body)
    assert (status, patch_of(json.loads(answer)["response"])) == (200, [])


def test_a_pool_is_written_onto_the_pod_and_keeps_it_to_those_nodes(cluster, namespace):
    cluster.add_node(builders.node("general", cpu="64"))
    cluster.add_node(builders.node("b", labels={"pool": "batch"}, taints=[builders.taint("batch")]))
    team = namespace(annotations=POOL)
    pod = create(cluster, team, dry_run=False, cpu="1")
    assert pod["spec"]["nodeSelector"] == {"pool": "batch"}
    assert TOLERATION in pod["spec"]["tolerations"]

    def node():
        return cluster.api.get("Pod", pod["metadata"]["name"], team)["spec"].get("nodeName")

    assert wait_for(node, "the pod to be bound") == "b"
    message = refusal(cluster, team, nodeSelector={"pool": "web"})
    assert "pool='web'" in message
    assert "pool='batch'" in message


def test_a_broken_pool_stops_only_its_own_namespace_until_it_is_mended(cluster, namespace):
    broken = namespace(annotations={keys.TOLERATIONS: "[oops"})
    assert f"annotation corral/tolerations of namespace {broken}" in refusal(cluster, broken)
    assert scheduler_of(cluster, namespace()) == "corral"

    cluster.api.patch("Namespace", broken, {"metadata": {"annotations": POOL}})
    wait_for(lambda: not refusal(cluster, broken), "the mended pool to count")


def test_a_daemon_sets_pod_gets_no_pool(cluster, namespace):
    cluster.add_node(builders.node("general"))
    team = namespace(annotations=POOL)
    cluster.api.create(workload("DaemonSet", team, schedulerName="yunikorn"))
    spec = only_pod(cluster, team, "daemonset")["spec"]
    assert spec["schedulerName"] == "corral"
    assert "nodeSelector" not in spec
    assert TOLERATION not in spec["tolerations"]


def test_a_pod_that_names_its_node_is_pinned_there_and_queues(cluster, namespace):
    spec = create(cluster, namespace(), nodeName="n1")["spec"]
    assert "nodeName" not in spec
    required = spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
    pin = {"key": "metadata.name", "operator": "In", "values": ["n1"]}
    assert required == {"nodeSelectorTerms": [{"matchFields": [pin]}]}


def test_a_placeholder_is_stripped_and_stored_with_the_priority_of_its_class(cluster, namespace):
    team = namespace()
    low = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "value": -7}
    cluster.api.create(low | {"metadata": {"name": team}, "preemptionPolicy": "Never"})
    fields = {"annotations": PLACEHOLDER, "priorityClassName": team}
    sent = review(new_pod(priority=-7, preemptionPolicy="Never", **fields), team, SCHEDULER)
    with connect(cluster) as connection:
        patch = patch_of(json.loads(post(connection, json.dumps(sent))[1])["response"])
    removed = [each["path"] for each in patch if each["op"] == "remove"]
    assert removed == ["/spec/priority", "/spec/preemptionPolicy"]

    for where in (team, namespace(enabled=False)):
        spec = create(cluster, where, dry_run=False, schedulerName="corral", **fields)["spec"]
        assert (spec["priority"], spec["preemptionPolicy"]) == (-7, "Never")
        assert spec["priorityClassName"] == team
    cluster.api.delete("PriorityClass", team)


def test_settings_apply_live(cluster, namespace):
    team = namespace()

    def conditions():
        hooks = cluster.api.get(*CONFIGURATION)["webhooks"]
        tests = (each["expression"] for hook in hooks for each in hook["matchConditions"])
        return [each for each in tests if "schedulerName in" in each]

    shipped = conditions()
    assert len(shipped) == 4
    data = {"service.schedulerNames": "batch,corral", "admissionController.nodeSelector": "a=b"}
    cluster.api.create(builders.settings(data))
    wait_for(lambda: all('["batch","corral"]' in each for each in conditions()), "the new names")

    spec = create(cluster, team)["spec"]
    assert (spec["schedulerName"], spec["nodeSelector"]) == ("batch", {"a": "b"})

    put_settings(cluster.api, {})
    wait_for(lambda: conditions() == shipped, "the default names")


def test_all_namespaces_can_be_managed_less_a_list_that_must_be_stated(cluster, namespace):
    plain, excluded = namespace(enabled=False), namespace()
    render = ["template", "corral", CHART, "--namespace=corral", "--set=webhook.namespaces=all"]
    render.append("--show-only=templates/webhook-configuration.yaml")
    with pytest.raises(HelmError, match="excludeNamespaces"):
        helm(*render)
    hooks = yaml.safe_load(helm(*render, f"--set=webhook.excludeNamespaces={{{excluded}}}"))
    for hook in hooks["webhooks"]:
        hook["clientConfig"]["service"]["port"] = cluster.webhook_port

    def is_managed(where):
        try:
            return scheduler_of(cluster, where) == "corral"
        except RequestFailed:
            return False

    shipped = cluster.api.get(*CONFIGURATION)["webhooks"]
    try:
        # This also drops caBundle, as replacing the object does. The webhook puts it back.
        cluster.api.patch(*CONFIGURATION, {"webhooks": hooks["webhooks"]})
        wait_for(lambda: is_managed(plain), "a namespace without the label to be managed")
        assert scheduler_of(cluster, excluded) == "default-scheduler"
        assert scheduler_of(cluster, "kube-system") == "default-scheduler"
    finally:
        cluster.api.patch(*CONFIGURATION, {"webhooks": shipped})
        wait_for(lambda: is_managed(excluded), "the shipped scope to return")


def test_ctrl_c_ends_it_quietly(cluster):
    replica = cluster.start_webhook(free_port())
    os.killpg(replica.pid, signal.SIGINT)
    wait_for(lambda: not replica.running, "the webhook to exit")
    assert replica.returncode == 0
    assert "Traceback" not in replica.log.read_text()


def test_an_outage_stops_only_pods_that_are_corrals(cluster, namespace):
    managed, other = namespace(), namespace(enabled=False)
    cluster.add_namespace(builders.namespace(f"{managed}-b", labels={keys.ENABLED: "yes"}))
    cluster.add_node(builders.node("n1"))
    running = create(cluster, managed, dry_run=False)["metadata"]["name"]
    cluster.api.create(workload("DaemonSet", managed, nodeSelector={"new": "yes"}))
    with connect(cluster):
        cluster.webhook.stop()
    assert "logger=gunicorn" not in cluster.webhook.log.read_text()
    assert cluster.webhook.returncode == 0

    assert "failed calling webhook" in refusal(cluster, managed)
    assert "failed calling webhook" in refusal(cluster, other, schedulerName="yunikorn")
    assert not refusal(cluster, other)
    assert not refusal(cluster, f"{managed}-b")
    assert not refusal(cluster, "corral", schedulerName="corral", containers=[RESTRICTED])
    assert not refusal(cluster, managed, nodeName="n1", annotations={keys.MIRROR: "hash"})
    cluster.api.patch("Pod", running, {"metadata": {"labels": {"a": "b"}}}, managed)
    cluster.add_node(builders.node("n2", labels={"new": "yes"}))
    assert only_pod(cluster, managed, "daemonset")["spec"]["schedulerName"] == "default-scheduler"
    assert "failed calling webhook" in refusal(cluster, managed, meta=DAEMON)


def test_replicas_that_start_together_share_one_ca(cluster, namespace):
    cluster.webhook.stop()
    old = bundles(cluster)
    blank = [{"op": "remove", "path": "/webhooks/0/clientConfig/caBundle"}]
    cluster.api.patch("ValidatingWebhookConfiguration", "corral", blank)
    hooks = cluster.api.get(*CONFIGURATION)["webhooks"]
    for hook in hooks:
        del hook["clientConfig"]["caBundle"]
    cluster.api.patch(*CONFIGURATION, {"webhooks": hooks})
    cluster.api.delete(*SECRET)
    port, kubeconfig = free_port(), cluster.kubeconfig_for("corral", install.WEBHOOK)
    serve = [sys.executable, "-c", "from webhook.cli import main; main()", "serve"]
    flags = ["--kubeconfig", kubeconfig, "--listen", f"127.0.0.1:{port}"]
    replica = cluster.spawn("replica", [*serve, *flags], f"https://127.0.0.1:{port}")
    cluster.start_webhook(flags=["--workers", "2"])
    replica.wait_until(lambda: install.webhook_is_ready(cluster.api, replica.url))

    assert bundles(cluster) == {cluster.api.get(*SECRET)["data"]["ca.crt"]} != old
    logs = replica.log.read_text() + cluster.webhook.log.read_text()
    assert logs.count("made a CA") == 1
    assert "PRIVATE KEY" not in logs
    assert scheduler_of(cluster, namespace()) == "corral"


def test_a_burst_is_served_beside_silent_connections_and_bad_requests(cluster, namespace):
    team, address = namespace(), ("127.0.0.1", cluster.webhook_port)
    with connect(cluster), socket.create_connection(address), connect(cluster) as connection:
        with socket.create_connection(address) as plain:
            plain.sendall(b"GET /healthz HTTP/1.1\r\n\r\n")
        assert post(connection, b'{"x":' * 10**5)[0] == 400
        assert post(connection, iter([b" " * 2**20] * 8))[0] == 413
        with ThreadPoolExecutor(100) as pool:
            names = list(pool.map(lambda _: scheduler_of(cluster, team), range(200)))
    assert names == ["corral"] * 200
    assert "Traceback" not in cluster.webhook.log.read_text()
