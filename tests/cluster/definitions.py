"""PodGroups and their definitions on a real API server."""

import yaml

from core.sandbox.api import RequestFailed
from core.sandbox.waiting import wait_for
from tests.manifests.chart import CHART, helm

DEFINITION = "CustomResourceDefinition"


def definitions_to_install(cluster):
    """By API group: those that the chart renders when it may look at this cluster."""
    flags = [
        "--dry-run=server",
        "--take-ownership",
        "--set=podGroups.volcano=true,podGroups.schedulerPlugins=true",
    ]
    text = helm("template", "corral", CHART, *flags, kubeconfig=cluster.kubeconfig)
    found = (each for each in yaml.safe_load_all(text) if each and each["kind"] == DEFINITION)
    return {each["spec"]["group"]: each for each in found}


def install(cluster, dialect):
    cluster.api.create(definitions_to_install(cluster)[dialect.partition("/")[0]])
    wait_for(lambda: is_served(cluster, dialect), "PodGroups to be served")


def undefine(cluster):
    cluster.api.delete(DEFINITION, "")
    wait_for(lambda: not cluster.api.list(DEFINITION), "the definitions to go")


def is_served(cluster, dialect):
    try:
        return bool(cluster.api.request("GET", f"/apis/{dialect}/podgroups"))
    except RequestFailed:
        return False


def create(cluster, group):
    """Gives its path."""
    meta = group["metadata"]
    path = f"/apis/{group['apiVersion']}/namespaces/{meta['namespace']}/podgroups"
    cluster.api.request("POST", path, group)
    return f"{path}/{meta['name']}"
