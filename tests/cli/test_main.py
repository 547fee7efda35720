"""The command as a user runs it."""

import json
import os
import socket
import subprocess
import sys
from importlib.metadata import version

import pytest

from core.sandbox.processes import free_port
from tests.builders import namespace, node, pod, settings, taint
from tests.kube.stand_in import kubeconfig, listing, serving


@pytest.fixture
def corral(tmp_path):
    env = {name: value for name, value in os.environ.items() if not name.startswith("KUBE")}

    def run(*args, python=()):
        argv = [sys.executable, *python, "-c", "from core.cli.main import main; main()"]
        return subprocess.run(
            [*argv, *map(str, args)],
            env=env | {"HOME": str(tmp_path)},
            capture_output=True,
            text=True,
            check=False,
        )

    return run


def listing_of(objects):
    def respond(request):
        return 200, listing(*objects.get(request.path.split("?")[0].split("/")[-1], ()))

    return respond


def assert_fails(done, cause):
    assert done.returncode
    assert cause in done.stderr.splitlines()[-1]
    assert "traceback" not in done.stderr.lower()
    assert len(done.stderr.splitlines()) <= 4


def test_version(corral):
    assert corral("--version").stdout == f"corral {version('corral')}\n"


def test_help_loads_nothing_heavy(corral):
    done = corral("--help", python=["-X", "importtime"])
    assert "scheduler" in done.stdout
    loaded = {line.split()[-1] for line in done.stderr.splitlines()}
    assert not loaded & {"aiohttp", "kubernetes", "numpy", "cryptography", "rich"}


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["scheduler", "--lisen", "x"], "--lisen"),
        (["scheduler", "--listen", "9080"], "'9080' is not an address"),
        (["scheduler", "--system-namespace", "a/b"], "'a/b' is not a namespace"),
        (["scheduler", "--kubeconfig", "absent\x1b"], r"absent\x1b: there is no such file"),
        (["nodes"], "~/.kube/config: there is no such file"),
        (["nodes", "-o", "xml"], "'xml'"),
    ],
)
def test_a_wrong_flag_gets_a_short_message(corral, args, cause):
    assert_fails(corral(*args), cause)


def test_an_unreachable_api_server_or_an_unknown_context_is_named(corral, tmp_path):
    url = f"https://127.0.0.1:{free_port()}"
    config = ["--kubeconfig", kubeconfig(tmp_path, url)]
    cause = f"cannot reach the API server at {url}: Connection refused"
    assert_fails(corral("nodes", *config), cause)
    assert_fails(corral("scheduler", *config, "--listen", f"127.0.0.1:{free_port()}"), cause)
    assert_fails(corral("nodes", *config, "--context", "staging"), "staging")


def test_a_port_in_use_is_named(corral, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        config = kubeconfig(tmp_path, f"http://{address}")
        done = corral("scheduler", "--kubeconfig", config, "--listen", address)
    assert_fails(done, f"cannot listen on {address}: Address already in use")


def test_a_server_that_is_not_kubernetes_is_named(corral, tmp_path):
    with serving(lambda _: (200, b"<html>")) as url:
        done = corral("nodes", "--kubeconfig", kubeconfig(tmp_path, url))
    assert_fails(done, "not a Kubernetes API server")


def test_nodes_prints_one_whole_line_for_each_node_or_json(corral, tmp_path):
    gpu, taints = {"nvidia.com/gpu": 8}, [taint("[red]\x1b", value="x" * 63)]
    objects = {
        "nodes": [node("a", memory="16302648Ki", extra=gpu, unschedulable=True, taints=taints)],
        "pods": [pod("p", cpu="1500m", extra={"nvidia.com/gpu": 2}, nodeName="a")],
    }
    with serving(listing_of(objects)) as url:
        config = ["--kubeconfig", kubeconfig(tmp_path, url)]
        _, row = corral("nodes", *config).stdout.splitlines()
        (shown,) = json.loads(corral("nodes", *config, "-o", "JSON").stdout)
    assert row.split() == [
        *("a", "cordoned", "1500m/4", "0/15.5Gi", "1/110", "nvidia.com/gpu=2/8"),
        "node.kubernetes.io/unschedulable:NoSchedule",
        rf"[red]\x1b={'x' * 63}:NoSchedule",
    ]
    assert (shown["health"], shown["available"]["vcore"]) == ("cordoned", 2500)


def test_queues_prints_the_tree_with_usage_against_guarantee_and_max_or_json(corral, tmp_path):
    resources = "{guaranteed: {vcore: 1}, max: {vcore: 2, nvidia.com/gpu: 0}}"
    text = f"partitions: [queues: [{{name: default, submitacl: '*', resources: {resources}}}]]"
    objects = {
        "configmaps": [settings({"queues.yaml": text})],
        "namespaces": [namespace("default")],
        "pods": [
            pod("p", cpu="1500m", memory="1Gi", nodeName="a", meta={"uid": "p"}),
            pod("q", cpu=1, meta={"uid": "q"}),
        ],
    }
    with serving(listing_of(objects)) as url:
        config = ["--kubeconfig", kubeconfig(tmp_path, url)]
        _, _, row = corral("queues", *config).stdout.splitlines()
        [shown] = json.loads(corral("queues", *config, "-o", "json").stdout)["children"]
    assert row.split() == [
        *("root.default", "Active", "1/-", "1500m/1/2", "1Gi/-/-"),
        *("nvidia.com/gpu=0/-/0", "cpu=1,pods=1"),
    ]
    assert (shown["queuename"], shown["allocatedResource"]["vcore"]) == ("root.default", 1500)
    assert shown["maxResource"] == {"vcore": 2000, "nvidia.com/gpu": 0}
