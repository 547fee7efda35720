"""One real control plane for the whole run, emptied between tests."""

import itertools
from contextlib import suppress
from functools import partial
from pathlib import Path

import pytest
import urllib3

from core.model import keys
from core.sandbox import control_plane
from core.sandbox.api import RequestFailed
from core.sandbox.sandbox import Sandbox
from core.sandbox.waiting import wait_for
from tests import builders
from tests.cluster import definitions
from tests.cluster.audit import audit_flags
from tests.cluster.settings import reset_settings

# Owners first, or they would replace their pods.
LEFTOVERS = (
    *("CronJob", "Job", "Deployment", "ReplicaSet", "ReplicationController"),
    *("StatefulSet", "DaemonSet", "Pod"),
)
LOG_LINES = 30

_serial = itertools.count(1)


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config, items):
    """A test marked `after_every_cluster_test` runs last, and only if all the others here run."""
    folder = Path(__file__).parent
    collected = {item for item in items if item.path.parent == folder}
    yield
    is_whole = (
        collected <= set(items)
        and {item.path for item in collected} == set(folder.glob("test_*.py"))
        and not any("::" in arg for arg in config.args)
    )
    for item in [each for each in items if each.get_closest_marker("after_every_cluster_test")]:
        items.remove(item)
        items.append(item)
        item.add_marker(pytest.mark.skipif(not is_whole, reason="needs all of tests/cluster"))


@pytest.fixture(scope="session", autouse=True)
def audit_folder(tmp_path_factory):
    """Every API server that a test starts logs here what ServiceAccounts asked of it."""
    folder, plain = tmp_path_factory.mktemp("audit"), control_plane.api_server
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(control_plane, "api_server", lambda *args: plain(*args) + audit_flags(folder))
        yield folder


@pytest.fixture(scope="session")
def shared_sandbox():
    with Sandbox() as box:
        box.install()
        yield box


@pytest.fixture
def cluster(shared_sandbox):
    """Corral and the kubelets running, with no nodes, pods or settings."""
    box = shared_sandbox
    for name in ("etcd", "api_server", "controller_manager", "webhook", "scheduler", "kubelets"):
        if not hasattr(box, name) or not getattr(box, name).running:
            getattr(box, f"start_{name}")()
    _empty(box)
    standing = {each: each.log.stat().st_size for each in box.processes if each.running}
    earlier = len(box.processes)

    yield box

    started = box.processes[earlier:]
    logs = {each: _log_since(each, standing.get(each, 0)) for each in (*standing, *started)}
    for process, lines in logs.items():
        if not process.name.startswith(("kube-", "etcd")) and lines:
            print(f"--- {process.log.name}", *lines[-LOG_LINES:], sep="\n")
    # A scheduler that a test started may have odd flags or credentials, so none is handed on.
    for process in started:
        if process not in (box.etcd, box.api_server, box.controller_manager):
            process.stop()
    if box.scheduler not in standing:
        for process in standing:
            if process.name == box.scheduler.name:
                process.stop()
    refusals = [
        line
        for process, lines in logs.items()
        if process.name == "kubelets"
        for line in lines
        if line.startswith("refused ")
    ]
    assert not refusals, "a kubelet refused a pod"


@pytest.fixture
def namespace(cluster):
    """Makes a fresh namespace that is ready for pods, and returns its name."""

    def make(enabled=True, labels=None, annotations=None):
        name = f"test-{next(_serial)}"
        labels = ({keys.ENABLED: "true"} if enabled else {}) | (labels or {})
        cluster.add_namespace(builders.namespace(name, labels=labels, annotations=annotations))
        return name

    return make


@pytest.fixture
def define(cluster):
    """Installs one dialect's definition of PodGroups, for this test alone."""
    yield partial(definitions.install, cluster)
    definitions.undefine(cluster)


def _log_since(process, offset):
    return process.log.read_bytes()[offset:].decode(errors="replace").splitlines()


def _empty(box):
    reset_settings(box.api)
    wait_for(lambda: not _delete_workloads(box.api), "earlier tests' pods to go")
    box.api.delete("Node", "")
    # Tests reuse node names, so a scheduler that lagged could bind to a node of an earlier test.
    known = f"{box.scheduler.url}/ws/v1/partition/default/nodes"
    wait_for(lambda: urllib3.request("GET", known).json() == [], "the scheduler to see no nodes")


def _delete_workloads(api):
    """Returns whether there were any."""
    found = False
    for kind in LEFTOVERS:
        left = [
            each["metadata"]
            for each in api.list(kind)
            if kind == "Pod" or each["metadata"]["namespace"] != keys.SYSTEM_NAMESPACE
        ]
        for meta in left:
            if meta.get("finalizers"):
                with suppress(RequestFailed):
                    patch = {"metadata": {"finalizers": None}}
                    api.patch(kind, meta["name"], patch, meta["namespace"])
        for name in {meta["namespace"] for meta in left}:
            api.delete(kind, "", name, grace=0)
        found = found or bool(left)
    return found
