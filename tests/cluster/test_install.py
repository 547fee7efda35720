"""The shipped manifests on a real API server."""

import json
import re
import ssl
import sysconfig
from pathlib import Path

import pytest
import urllib3

from core.model import keys
from core.sandbox import install
from core.sandbox.api import RequestFailed
from core.sandbox.processes import LOOPBACK, free_port
from core.sandbox.sandbox import Sandbox
from core.sandbox.shipped import manifests_dir
from core.sandbox.waiting import wait_for
from tests import builders
from tests.cluster.surfaces import get, wait_until_bound
from tests.manifests.chart import CHART, helm

HOOKS = "MutatingWebhookConfiguration"
VOLCANO = "--set=podGroups.volcano=true"


def ordinary_pod(name, namespace):
    return builders.pod(name, namespace=namespace, schedulerName="default-scheduler")


def admitted(box, pod):
    """The pod as it would be stored, or None while the API server cannot reach the webhook."""
    try:
        return box.api.create(pod, dry_run=True)
    except RequestFailed as error:
        if "failed calling webhook" in error.message:
            return None
        raise


def run_deployment(box, name, namespace, port):
    """Runs a Deployment's own command line and account, on loopback, until its probes pass."""
    spec = box.api.get("Deployment", name, namespace)["spec"]["template"]["spec"]
    [container] = spec["containers"]
    program, *args = container["command"] + container["args"]
    in_pod = f"--listen=0.0.0.0:{container['ports'][0]['containerPort']}"
    args[args.index(in_pod)] = f"--listen={LOOPBACK}:{port}"
    args += ["--kubeconfig", box.kubeconfig_for(namespace, spec["serviceAccountName"])]
    process = box.spawn(name, [Path(sysconfig.get_path("scripts")) / program, *args])

    probe = container["readinessProbe"]["httpGet"]
    assert probe["path"] == "/readyz"
    # A kubelet does not check the certificate either.
    tls = {"cert_reqs": ssl.CERT_NONE} if probe["scheme"] == "HTTPS" else {}
    url = f"{probe['scheme'].lower()}://{LOOPBACK}:{port}"
    process.wait_until(lambda: install.is_ready(url, **tls))
    return process


def bundles_of(box):
    return [hook["clientConfig"]["caBundle"] for hook in box.api.get(HOOKS, "corral")["webhooks"]]


def has_published(box, scheduler_name):
    hooks = box.api.get(HOOKS, "corral")
    managers = {each["manager"] for each in hooks["metadata"]["managedFields"]}
    return f'["{scheduler_name}"' in str(hooks["webhooks"]) and managers == {"helm"}


def assert_schedules_as(box, scheduler_name):
    """Every admission on the way must succeed."""
    pod = ordinary_pod(f"pod-{len(box.api.list('Pod', 'team'))}", "team")
    wait_for(
        lambda: box.api.create(pod, dry_run=True)["spec"]["schedulerName"] == scheduler_name,
        f"the name {scheduler_name}",
    )
    wait_until_bound(box, box.api.create(pod)["metadata"]["name"], "team")


@pytest.mark.filterwarnings("ignore::urllib3.exceptions.InsecureRequestWarning")
def test_helm_installs_upgrades_and_uninstalls_a_working_corral():
    system = "batch-system"
    with Sandbox(controllers=False) as box:
        box.add_namespace(builders.namespace(system))
        box.add_namespace(builders.namespace("team", labels={keys.ENABLED: "true"}))
        box.add_node(builders.node("a"))
        release = ["corral", f"--namespace={system}"]
        values = [f"--set=sandboxPort={box.webhook_port}", VOLCANO]
        helm(
            "install",
            *release,
            CHART,
            *values,
            "--set=schedulerNames={batch}",
            kubeconfig=box.kubeconfig,
        )
        (definition,) = box.api.list("CustomResourceDefinition")
        webhook = run_deployment(box, install.WEBHOOK, system, box.webhook_port)
        run_deployment(box, install.SCHEDULER, system, free_port())

        wait_for(lambda: admitted(box, ordinary_pod("p", "team")), "the webhook to be reached")
        assert_schedules_as(box, "batch")

        # The webhook edits what helm owns: first as it would if it won the race with an upgrade.
        stored = box.api.get("ConfigMap", "corral-config", system)
        del stored["metadata"]["managedFields"]
        stored["data"]["service.schedulerNames"] = "bulk,batch"
        as_helm = ("--server-side", "--field-manager=helm", "--filename=-")
        box.kubectl("apply", *as_helm, stdin=json.dumps(stored))
        wait_for(lambda: has_published(box, "bulk"), "the names to be published")
        bundles = bundles_of(box)
        changes = "--set=schedulerNames={next,batch},image.tag=2,networkPolicy.enabled=true"
        helm("upgrade", *release, CHART, *values, changes, kubeconfig=box.kubeconfig)
        assert bundles_of(box) == bundles
        assert len(box.api.list("NetworkPolicy", system)) == 2
        assert_schedules_as(box, "next")
        wait_for(lambda: has_published(box, "next"), "the names to be published")
        helm("rollback", *release, kubeconfig=box.kubeconfig)
        assert bundles_of(box) == bundles
        assert_schedules_as(box, "batch")
        # Going back to the defaults takes effect, which deleting the ConfigMap would not.
        wait_for(lambda: has_published(box, "batch"), "the names to be published")
        helm("upgrade", *release, CHART, *values, kubeconfig=box.kubeconfig)
        assert_schedules_as(box, "corral")

        webhook.stop()
        assert not admitted(box, ordinary_pod("later", "team"))
        assert admitted(box, ordinary_pod("later", "default"))
        assert admitted(box, ordinary_pod("later", system))

        helm("uninstall", *release, kubeconfig=box.kubeconfig)
        assert box.api.list(HOOKS) == box.api.list("ValidatingWebhookConfiguration") == []
        (kept,) = box.api.list("CustomResourceDefinition")
        assert (kept["metadata"]["uid"], kept["metadata"]["generation"]) == (
            definition["metadata"]["uid"],
            1,
        )
        kinds = "clusterroles,clusterrolebindings,roles,rolebindings,deployments,services"
        kinds += ",flowschemas,poddisruptionbudgets,resourcequotas,networkpolicies"
        ours = "--selector=app.kubernetes.io/name=corral"
        assert box.kubectl("get", kinds, ours, "--all-namespaces", "--output=name") == ""
        wait_for(lambda: admitted(box, ordinary_pod("later", "team")), "pods to be admitted")


def test_the_operators_own_settings_outlive_the_charts():
    ours = {"service.volumeBindAttempts": "5"}
    with Sandbox(controllers=False) as box:
        box.install_chart("--set=schedulerNames={batch}")
        box.api.patch("ConfigMap", "corral-config", {"data": ours}, keys.SYSTEM_NAMESPACE)
        upgrade = ("upgrade", "corral", CHART, f"--set=sandboxPort={box.webhook_port}")
        for steps in (
            [(*upgrade, "--server-side=true")],
            # As Helm 3 does it.
            [("rollback", "corral", "1"), (*upgrade, "--server-side=false")],
            [("uninstall", "corral")],
        ):
            for step in steps:
                box.helm(*step)
            stored = box.api.get("ConfigMap", "corral-config", keys.SYSTEM_NAMESPACE)
            assert stored.get("data") == ours, steps


@pytest.mark.parametrize("name", [install.SCHEDULER, install.WEBHOOK])
def test_corrals_own_pods_meet_the_restricted_security_standard(cluster, name):
    system = keys.SYSTEM_NAMESPACE
    spec = cluster.api.get("Deployment", name, system)["spec"]["template"]["spec"]
    pod = builders.pod(name, namespace=system, **spec)
    assert admitted(cluster, pod)

    del pod["spec"]["securityContext"]
    with pytest.raises(RequestFailed, match='PodSecurity "restricted'):
        admitted(cluster, pod)


@pytest.mark.parametrize(
    ("account", "kind", "name", "namespace"),
    [
        (install.SCHEDULER, "Secret", "corral-webhook-certs", "corral"),
        (install.SCHEDULER, "ConfigMap", "", "default"),
        (install.WEBHOOK, "Secret", "another", "corral"),
        (install.WEBHOOK, "Secret", "", "corral"),
        (install.WEBHOOK, "Secret", "corral-webhook-certs", "default"),
        (install.WEBHOOK, "ConfigMap", "", "default"),
        (install.WEBHOOK, "Pod", "", "default"),
        (install.WEBHOOK, HOOKS, "another", ""),
    ],
)
def test_account_cannot_read_what_it_does_not_need(cluster, account, kind, name, namespace):
    api = cluster.api_as(f"system:serviceaccount:corral:{account}")
    with pytest.raises(RequestFailed) as refusal:
        api.request("GET", cluster.api.path(kind, name, namespace))
    assert refusal.value.status == 403


@pytest.mark.filterwarnings("ignore::urllib3.exceptions.InsecureRequestWarning")
def test_alerts_use_only_metrics_that_are_served(cluster):
    rules = helm("template", CHART, "--set=monitoring.alerts=true", "-s=templates/monitoring.yaml")
    with urllib3.PoolManager(cert_reqs=ssl.CERT_NONE) as pool:
        served = pool.request("GET", f"{cluster.webhook.url}/metrics").data
    served += get(cluster, "/metrics").data
    used = set(re.findall(r"corral_\w+", rules))
    assert used
    assert used <= set(re.findall(r"^corral_\w+", served.decode(), re.MULTILINE))


def test_example_job_is_bound_by_corral(cluster):
    cluster.add_node(builders.node("a"))
    cluster.kubectl("apply", "--filename", manifests_dir() / "examples/job.yaml")

    def bound():
        return [pod["spec"] for pod in cluster.api.list("Pod", fieldSelector="spec.nodeName=a")]

    wait_for(lambda: len(bound()) == 2, "both pods to be bound")
    assert {spec["schedulerName"] for spec in bound()} == {"corral"}


def test_example_pool_is_written_onto_pods(cluster):
    cluster.kubectl("apply", "--filename", manifests_dir() / "examples/node-pool.yaml")
    wait_for(lambda: cluster.api.list("ServiceAccount", "example-pool"), "the default account")
    spec = admitted(cluster, ordinary_pod("p", "example-pool"))["spec"]
    assert spec["nodeSelector"] == {"pool": "batch"}
    assert "pool" in [toleration["key"] for toleration in spec["tolerations"]]
