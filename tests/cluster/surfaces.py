"""What a user can see of a running scheduler."""

import json
import os
import subprocess
import sys
import sysconfig

import urllib3
from prometheus_client.parser import text_string_to_metric_families

from core.sandbox.binaries import tool
from core.sandbox.waiting import wait_for

NODES = "/ws/v1/partition/default/nodes"


def get(cluster, path):
    return urllib3.request("GET", cluster.scheduler.url + path, retries=False)


def rest_nodes(cluster):
    return {each["nodeID"]: each for each in json.loads(get(cluster, NODES).data)}


def metric(cluster, name, **labels):
    """The sum of the samples that carry these labels."""
    return sum(
        sample.value
        for family in text_string_to_metric_families(get(cluster, "/metrics").data.decode())
        for sample in family.samples
        if sample.name == name and labels.items() <= sample.labels.items()
    )


def corral(cluster, *args):
    argv = [sys.executable, "-c", "from core.cli.main import main; main()", *map(str, args)]
    return subprocess.run(argv, env=cluster.env, capture_output=True, text=True, check=False)


def shell(cluster, script, **variables):
    """What it printed, on either stream. It finds kubectl, Helm and Corral's commands."""
    folders = [tool("helm").parent, sysconfig.get_path("scripts"), os.defpath]
    done = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script],
        cwd=cluster.dir,
        env=cluster.env | {"PATH": os.pathsep.join(map(str, folders))} | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout
    return done.stdout


def node_of(cluster, name, namespace):
    return cluster.api.get("Pod", name, namespace)["spec"].get("nodeName")


def wait_until_bound(cluster, name, namespace):
    return wait_for(lambda: node_of(cluster, name, namespace), f"{name} to be bound")


def condition_of(cluster, name, namespace):
    conditions = cluster.api.get("Pod", name, namespace)["status"].get("conditions", ())
    return next((each for each in conditions if each["type"] == "PodScheduled"), {})


def wait_until_it_says(cluster, name, namespace, reason):
    def said():
        condition = condition_of(cluster, name, namespace)
        return condition if condition.get("reason") == reason else None

    return wait_for(said, f"{name} to say {reason}")


def events_about(cluster, stored):
    selector = f"involvedObject.uid={stored['metadata']['uid']}"
    return cluster.api.request("GET", f"/api/v1/events?fieldSelector={selector}")["items"]
