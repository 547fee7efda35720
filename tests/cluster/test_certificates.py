"""Rotation, repair and restarts of two webhook replicas behind one port, on a real API server."""

import base64
import signal
import ssl
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import pytest
import urllib3
import yaml

from core.kube.trust import read_pem, service_host
from core.model import keys
from core.sandbox import install
from core.sandbox.api import RequestFailed
from core.sandbox.processes import LOOPBACK, free_port
from core.sandbox.sandbox import Sandbox
from core.sandbox.waiting import wait_for
from tests import builders
from tests.cluster.balancer import Balancer
from tests.manifests.chart import CHART, helm
from webhook.certificates import issue

HOST = service_host("corral")
SECRET = "corral-webhook-certs"
KINDS = ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")
COMMAND = (sys.executable, "-c", "from webhook.cli import main; main()")
OVERLAP = "--overlap-seconds=3"
CLIENTS = 4


class Pair:
    """The installation, with two replicas behind the balancer."""

    def __init__(self, box, balancer):
        self.box, self.api, self.balancer = box, box.api, balancer
        self.replicas = {}

    def start(self):
        port = free_port()
        self.replicas[port] = self.box.start_webhook(port, [OVERLAP])
        self.balancer.ready.append(port)

    def stop(self, port):
        """In a kubelet's order: out of the Service, then SIGTERM."""
        self.balancer.ready.remove(port)
        replica = self.replicas.pop(port)
        replica.stop()
        assert replica.returncode == 0
        assert "Traceback" not in replica.log.read_text()

    def stored(self, name=SECRET):
        return base64.b64decode(self.api.get("Secret", name, "corral")["data"]["ca.crt"])

    def bundles(self):
        hooks = [hook for kind in KINDS for hook in self.api.get(kind, "corral")["webhooks"]]
        return {base64.b64decode(hook["clientConfig"].get("caBundle", "")) for hook in hooks}

    def get(self, port, path, ca):
        trust = ssl.create_default_context(cadata=ca.decode())
        with urllib3.PoolManager(ssl_context=trust, server_hostname=HOST, retries=False) as pool:
            return pool.request("GET", f"https://{LOOPBACK}:{port}{path}").data.decode()

    def settle(self, old=None, name=SECRET):
        """Waits until only the Secret's CA is trusted, and checks that every replica uses it."""

        def settled():
            secrets = self.api.list("Secret", "corral", fieldSelector=f"metadata.name={name}")
            return secrets and self.bundles() == {self.stored(name)} != {old}

        wait_for(settled, "the old CA to be withdrawn")
        for port in self.replicas:
            assert self.get(port, "/readyz", self.stored(name)) == "ok\n"
        wait_for(lambda: install.webhook_is_reached(self.api), "admissions to work")
        return self.stored(name)

    def store(self, days_old=0, name=SECRET):
        made = issue(HOST, datetime.now(UTC) - timedelta(days=days_old))
        data = {"ca.crt": made.ca_bundle, "tls.crt": made.certificate, "tls.key": made.key}
        self.api.patch("Secret", name, {"data": data}, "corral")
        return made.ca_bundle

    def certs(self, *args):
        command = [*COMMAND, "certs", *args, "--kubeconfig", self.box.kubeconfig]
        return subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )

    def run_certs(self, *args):
        with self.certs(*args) as command:
            return command.communicate()[0], command.returncode

    @contextmanager
    def under_load(self):
        """Every pod that is created meanwhile must be admitted, and mutated."""
        done, outcomes = threading.Event(), []
        pod = builders.pod("p", namespace="team", schedulerName="default-scheduler")

        def create():
            while not done.wait(0.005):
                try:
                    outcomes.append(self.api.create(pod, dry_run=True)["spec"]["schedulerName"])
                except RequestFailed as error:
                    outcomes.append(error.message)

        def flow():
            enough = len(outcomes) + 10 * CLIENTS
            wait_for(lambda: len(outcomes) >= enough, "pods to be created")

        with ThreadPoolExecutor(CLIENTS) as pool:
            clients = [pool.submit(create) for _ in range(CLIENTS)]
            try:
                flow()
                yield
                flow()
            finally:
                done.set()
        assert [each.exception() for each in clients] == [None] * CLIENTS
        assert set(outcomes) == {"corral"}
        print(f"{len(outcomes)} pods admitted; connections: {dict(self.balancer.connections)}")


def upgrade(box, *flags):
    release = ["corral", CHART, "--namespace=corral", f"--set=sandboxPort={box.webhook_port}"]
    helm("upgrade", "--install", *release, *flags, kubeconfig=box.kubeconfig)


@pytest.fixture(scope="module")
def pair():
    with Sandbox(controllers=False) as box, Balancer(box.webhook_port) as balancer:
        box.add_namespace(builders.namespace("corral"))
        box.add_namespace(builders.namespace("team", labels={keys.ENABLED: "true"}))
        upgrade(box)
        pair = Pair(box, balancer)
        pair.start()
        pair.start()
        pair.settle()
        yield pair


def test_a_rotation_fails_no_admission_though_interrupted_and_with_one_replica_restarted(pair):
    old, first = pair.stored(), next(iter(pair.replicas))
    with pair.under_load():
        with pair.certs("rotate") as command:
            assert command.stdout.readline().startswith("Stored a new CA")
            command.send_signal(signal.SIGKILL)
        with pair.certs("rotate") as command:
            pair.start()
            pair.stop(first)
            assert "Withdrew the old CA" in command.communicate()[0]
        assert command.returncode == 0
        new = pair.settle(old)
    assert all(pair.balancer.connections[port] for port in pair.replicas)

    expires = read_pem(new)[0].not_valid_after_utc
    printed, status = pair.run_certs("status")
    assert (status, f"Expires:   {expires:%Y-%m-%d}" in printed) == (0, True)
    for port in pair.replicas:
        name, value = pair.get(port, "/metrics", new).splitlines()[-1].split()
        assert name == "corral_webhook_certificate_expiry_timestamp_seconds"
        assert float(value) == expires.timestamp()


def test_a_deleted_expired_or_ageing_secret_is_replaced_with_no_failed_admission(pair):
    old = pair.stored()
    with pair.under_load():
        pair.api.delete("Secret", SECRET, "corral")
        wait_for(lambda: pair.bundles() != {old}, "a new CA to be published")
        for days_old in (400, 300):
            worn = pair.store(days_old)
            wait_for(lambda worn=worn: pair.stored() != worn, "the Secret to be renewed")
        pair.settle(old)


def test_an_overwritten_bundle_is_repaired(pair):
    hooks = pair.api.get(KINDS[0], "corral")["webhooks"]
    for hook in hooks:
        hook["clientConfig"]["caBundle"] = issue(HOST, datetime.now(UTC)).ca_bundle
    before = pair.stored()
    pair.api.patch(KINDS[0], "corral", {"webhooks": hooks})
    assert pair.settle() == before


def test_helm_upgrade_and_applying_the_manifests_again_keep_the_bundle(pair):
    def versions():
        return [pair.api.get(kind, "corral")["metadata"]["generation"] for kind in KINDS]

    before, bundle = versions(), pair.bundles()
    documents = yaml.safe_load_all(pair.box.manifests())
    manifests = yaml.safe_dump_all(each for each in documents if each["kind"] in KINDS)
    with pair.under_load():
        upgrade(pair.box, "--set=image.tag=next")
        upgrade(pair.box, "--set=image.tag=after", "--server-side=false")
        for how in ("--server-side=true", "--server-side=false"):
            pair.box.kubectl("apply", how, "--filename=-", stdin=manifests)
    # Had the bundle been wiped and repaired, the generations would have moved on.
    assert (versions(), pair.bundles()) == (before, bundle)


def test_a_rolling_restart_fails_no_pod_creation(pair):
    with pair.under_load():
        for port in list(pair.replicas):
            pair.start()
            pair.stop(port)


def test_an_operators_own_secret_is_taken_up_with_no_restart_and_never_written(pair):
    """It comes last, since it leaves the installation changed."""
    metadata = {"name": "theirs", "namespace": "corral"}
    pair.api.create({"apiVersion": "v1", "kind": "Secret", "metadata": metadata})
    replica, _ = pair.replicas.values()
    with pair.under_load():
        upgrade(pair.box, "--set=certificates.secretName=theirs")
        wait_for(lambda: "corral/theirs: ca.crt is missing" in replica.log.read_text(), "a warning")
        ageing = pair.store(days_old=300, name="theirs")
        assert pair.settle(name="theirs") == ageing
    printed, status = pair.run_certs("rotate")
    assert (status, "renew it there" in printed) == (1, True)
