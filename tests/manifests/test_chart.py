import json
from importlib.metadata import version
from itertools import permutations

import pytest
import yaml

from core.config.settings import Settings
from core.engine.engine import WATCHED
from core.kube.extensions import Definition
from core.model.dialects import POD_GROUPS
from tests.builders import HOST, ZONE
from tests.manifests.chart import CHART, INSTALL_YAML, HelmError, helm, render_install_yaml


def render(namespace="corral", **values):
    """The chart's objects, by kind and name."""
    flags = [f"--namespace={namespace}", "--values=-"]
    text = helm("template", "corral", CHART, *flags, stdin=json.dumps(values))
    return {(o["kind"], o["metadata"]["name"]): o for o in yaml.safe_load_all(text) if o}


def pod_spec(objects, name):
    return objects["Deployment", name]["spec"]["template"]["spec"]


@pytest.fixture(scope="module")
def defaults():
    return render()


def test_install_yaml_is_what_the_chart_renders():
    assert INSTALL_YAML.read_text() == render_install_yaml(), "run scripts/render-manifests"


def test_chart_passes_strict_lint():
    assert "0 chart(s) failed" in helm("lint", "--strict", CHART)


def test_chart_has_the_version_of_the_package():
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert chart["version"] == chart["appVersion"] == version("corral")


def test_the_scheduler_has_a_standby(defaults):
    assert defaults["Deployment", "corral-scheduler"]["spec"]["replicas"] == 2


def test_scheduler_may_watch_exactly_the_kinds_that_the_engine_reads(defaults):
    rules = defaults["ClusterRole", "corral-scheduler"]["rules"]
    watchable = {kind for rule in rules if "watch" in rule["verbs"] for kind in rule["resources"]}
    assert watchable == {kind.PLURAL for kind in (*WATCHED, *POD_GROUPS, Definition)}


@pytest.mark.parametrize("name", ["corral-scheduler", "corral-webhook"])
def test_service_reaches_the_port_that_its_own_pods_listen_on(defaults, name):
    service = defaults["Service", name]["spec"]
    selected = [
        deployment
        for (kind, deployment), found in defaults.items()
        if kind == "Deployment"
        and service["selector"].items() <= found["spec"]["template"]["metadata"]["labels"].items()
    ]
    assert selected == [name]
    [container] = pod_spec(defaults, name)["containers"]
    ports = {port["name"]: port["containerPort"] for port in container["ports"]}
    assert f"--listen=0.0.0.0:{ports[service['ports'][0]['targetPort']]}" in container["args"]


def test_release_in_another_namespace_leaves_nothing_pointing_at_the_default_one():
    objects = render(namespace="batch-system", settings={"a": "b"})
    text = json.dumps(list(objects.values()))
    assert '"namespace": "corral"' not in text
    assert text.count("--system-namespace=batch-system") == 2


def test_image_values_reach_both_deployments():
    objects = render(image={"repository": "team/corral", "tag": "v2", "pullSecrets": ["pull"]})
    for name in ("corral-scheduler", "corral-webhook"):
        assert pod_spec(objects, name)["containers"][0]["image"] == "team/corral:v2"
        assert pod_spec(objects, name)["imagePullSecrets"] == [{"name": "pull"}]


def test_placement_values_reach_only_their_own_deployment(defaults):
    placement = {
        "nodeSelector": {"role": "system"},
        "tolerations": [{"key": "system", "operator": "Exists"}],
        "affinity": {"nodeAffinity": {}},
        "priorityClassName": "platform",
    }
    objects = render(scheduler=placement)
    assert placement.items() <= pod_spec(objects, "corral-scheduler").items()
    assert pod_spec(objects, "corral-webhook") == pod_spec(defaults, "corral-webhook")


def test_subresources_are_guarded_unless_that_is_turned_off(defaults):
    def hooked(objects):
        hooks = objects["MutatingWebhookConfiguration", "corral"]["webhooks"]
        return {each for hook in hooks for rule in hook["rules"] for each in rule["resources"]}

    unguarded = hooked(render(webhook={"guardSubresources": False}))
    assert hooked(defaults) - unguarded == {"pods/*", "pods/binding", "bindings"}


def test_default_install_leaves_the_settings_configmap_to_the_operator(defaults):
    assert ("ConfigMap", "corral-config") not in defaults


def test_default_scheduler_names_are_the_ones_served_without_settings():
    values = yaml.safe_load((CHART / "values.yaml").read_text())
    assert tuple(values["schedulerNames"]) == Settings().scheduler_names


def test_scheduler_names_and_settings_become_configmap_text():
    settings = {"flag": True, "count": 10_000_000, "file": "a: 1\nb: 2\n"}
    objects = render(schedulerNames=["yunikorn", "corral"], settings=settings)
    assert objects["ConfigMap", "corral-config"]["data"] == {
        "service.schedulerNames": "yunikorn,corral",
        "flag": "true",
        "count": "10000000",
        "file": "a: 1\nb: 2\n",
    }


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"scheduler": {"replicas": 2}}, "replicas"),
        ({"webhook": {"replicas": 0}}, "replicas"),
        ({"webhook": {"namespace": "all"}}, "namespace"),
        ({"networkPolicy": {"webhookFrom": [{"cidr": "10.0.0.0/8"}]}}, "cidr"),
        ({"networkPolicy": {"apiServerPorts": []}}, "apiServerPorts"),
        ({"schedulerNames": []}, "schedulerNames"),
        ({"settings": {"service.schedulerNames": "x"}}, "Set the value schedulerNames"),
    ],
)
def test_bad_value_is_refused_by_name(values, cause):
    with pytest.raises(HelmError, match=cause):
        render(**values)


def selects(selector, objects, name):
    labels = objects["Deployment", name]["spec"]["template"]["metadata"]["labels"]
    return selector["matchLabels"].items() <= labels.items()


@pytest.mark.parametrize(("name", "other"), [*permutations(["corral-scheduler", "corral-webhook"])])
def test_two_critical_replicas_are_spread_and_drained_one_at_a_time(defaults, name, other):
    spec, budget = pod_spec(defaults, name), defaults["PodDisruptionBudget", name]["spec"]
    assert (defaults["Deployment", name]["spec"]["replicas"], budget["maxUnavailable"]) == (2, 1)
    assert spec["priorityClassName"] == "system-cluster-critical"
    spreads = {each["topologyKey"]: each for each in spec["topologySpreadConstraints"]}
    for selector in (budget["selector"], *(spreads[key]["labelSelector"] for key in (HOST, ZONE))):
        assert selects(selector, defaults, name)
        assert not selects(selector, defaults, other)


def test_optional_objects_are_absent_by_default(defaults):
    assert not {kind for kind, _ in defaults} & {
        "NetworkPolicy",
        "ServiceMonitor",
        "PrometheusRule",
    }


def test_network_policies_open_each_components_own_port_to_its_own_peers():
    peers = [{"ipBlock": {"cidr": "10.0.0.0/28"}}]
    objects = render(
        networkPolicy={"enabled": True, "webhookFrom": peers, "apiServerPorts": [8443]}
    )
    for name, sources in (("corral-scheduler", {}), ("corral-webhook", {"from": peers})):
        policy = objects["NetworkPolicy", name]["spec"]
        [port] = pod_spec(objects, name)["containers"][0]["ports"]
        assert selects(policy["podSelector"], objects, name)
        assert policy["ingress"] == [{"ports": [{"port": port["name"]}], **sources}]
        assert {each["port"] for each in policy["egress"][0]["ports"]} == {8443, 53}


def test_service_monitor_scrapes_both_services_and_trusts_the_secret_in_use():
    monitoring = {"serviceMonitor": True, "labels": {"release": "metrics"}}
    objects = render(monitoring=monitoring, certificates={"secretName": "mine"})
    monitor = objects["ServiceMonitor", "corral"]
    wanted = monitor["spec"]["selector"]["matchLabels"].items()
    ports = [
        found["spec"]["ports"][0]["name"]
        for (kind, _), found in objects.items()
        if kind == "Service" and wanted <= found["metadata"]["labels"].items()
    ]
    plain, secure = monitor["spec"]["endpoints"]
    assert sorted(ports) == [plain["port"], secure["port"]]
    assert secure["tlsConfig"]["ca"]["secret"]["name"] == "mine"
    assert monitor["metadata"]["labels"]["release"] == "metrics"
