"""The whole process, against a scripted server."""

import gc
import json
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import urllib3

from core.engine.engine import Engine
from core.kube import watch
from core.kube.credentials import Credentials
from core.kube.errors import ApiError
from core.sandbox.processes import free_port
from core.sandbox.waiting import wait_for
from core.server import auditor, elector, process
from tests.builders import node
from tests.kube.leases import LeaseStore
from tests.kube.stand_in import kubeconfig, listing, serving


@pytest.fixture
def scene(tmp_path, monkeypatch):
    """A cluster with one node, in which no watch ever opens."""
    scene = SimpleNamespace(leases=LeaseStore(), port=free_port(), node_lists=0, hear=len)

    def respond(request):
        scene.hear(request.path)
        if "/leases/" in request.path:
            body = request.rfile.read(int(request.headers.get("Content-Length", 0)))
            reply = scene.leases.answer(SimpleNamespace(method=request.command, body=body))
            return (reply.status, reply.message) if isinstance(reply, ApiError) else (200, reply)
        if "watch=" in request.path:
            return None
        scene.node_lists += "/nodes" in request.path
        return 200, listing(*([node("a")] if "/nodes" in request.path else []))

    def get(path, seconds=30):
        url = f"http://127.0.0.1:{scene.port}{path}"
        return urllib3.request("GET", url, retries=False, timeout=seconds)

    def serve(probe=None):
        """Runs `probe` beside the process once that leads, and then sends SIGTERM."""

        def watch_over():
            wait_for(lambda: scene.leases.holder, "the Lease to be taken")
            try:
                probe()
            finally:
                os.kill(os.getpid(), signal.SIGTERM)

        with ThreadPoolExecutor() as pool:
            probing = pool.submit(watch_over if probe else int)
            status = process.serve(credentials, "corral", "127.0.0.1", scene.port)
            probing.result()
        return status

    scene.get, scene.serve = get, serve
    monkeypatch.setattr(process, "start_logging", lambda: None)
    thresholds, handler = gc.get_threshold(), signal.signal(signal.SIGTERM, signal.SIG_IGN)
    with serving(respond) as url:
        credentials = Credentials(kubeconfig(tmp_path, url))
        yield scene
    signal.signal(signal.SIGTERM, handler)
    gc.unfreeze()
    gc.set_threshold(*thresholds)


@pytest.mark.parametrize("call", ["apply", "decide"])
def test_a_bug_in_the_engine_ends_the_process_with_its_traceback(call, scene, monkeypatch, caplog):
    monkeypatch.setattr(Engine, "wake_at", 0.0)
    monkeypatch.setattr(Engine, call, lambda *_: 1 / 0)
    assert scene.serve() == 1
    assert caplog.text.count("ZeroDivisionError") == 1
    assert not scene.leases.holder


def test_a_scheduler_that_may_not_read_the_lease_says_so_and_ends(scene):
    scene.leases.answer = lambda _: ApiError(403, "cannot get leases")
    with pytest.raises(ApiError, match="cannot get leases"):
        scene.serve()


def test_a_watch_that_never_opens_ends_readiness(scene, monkeypatch):
    monkeypatch.setattr(watch, "_OPEN_SECONDS", 0.5)
    assert scene.serve(lambda: wait_for(lambda: scene.get("/readyz").status == 503, "a 503")) == 0


def test_a_scheduler_does_not_lead_until_pod_groups_are_listed_too(scene):
    lease_calls, holders = [], []

    def hear(path):
        if "/leases/" in path:
            lease_calls.append(path)
        elif "/podgroups?" in path:
            wait_for(lambda: len(lease_calls) > 4, "several chances to take the Lease")
            holders.append(scene.leases.holder)

    scene.hear = hear
    assert scene.serve(lambda: wait_for(lambda: len(holders) == 2, "both lists")) == 0
    assert not any(holders)


def test_a_stuck_loop_fails_its_probe_but_does_not_starve_the_lease(scene, monkeypatch):
    stuck, freed = threading.Event(), threading.Event()

    def hang(_):
        stuck.set()
        freed.wait(60)
        return []

    def probe():
        try:
            with pytest.raises(urllib3.exceptions.TimeoutError):
                scene.get("/ws/v1/partition/default/nodes", 0.1)
            assert stuck.wait(30)
            with pytest.raises(urllib3.exceptions.TimeoutError):
                scene.get("/healthz", 0.2)
            before = json.dumps(scene.leases.stored)
            wait_for(lambda: json.dumps(scene.leases.stored) != before, "a renewal")
        finally:
            freed.set()
        assert scene.get("/healthz").status == 200
        monkeypatch.setattr(elector, "_STUCK_SECONDS", -1)
        assert scene.get("/healthz").status == 503

    monkeypatch.setattr("core.server.views.nodes.present", hang)
    monkeypatch.setattr("core.kube.lease.RENEW_SECONDS", 0.1)
    assert scene.serve(probe) == 0


def test_drift_is_logged_counted_and_cured_by_new_books(scene, monkeypatch, caplog):
    findings = [["", "node a: the books are off"]]
    monkeypatch.setattr(auditor, "PERIOD_SECONDS", 0.05)
    monkeypatch.setattr(
        Engine, "audit_in_steps", lambda _: iter(findings.pop() if findings else ())
    )

    def probe():
        wait_for(lambda: b"corral_audits_total 2" in scene.get("/metrics").data, "a second audit")
        metrics = scene.get("/metrics").data.decode().splitlines()
        assert {"corral_audit_drifts_total 1.0", "corral_leader 1.0"} <= set(metrics)
        assert 'corral_nodes{health="healthy"} 1.0' in metrics

    assert scene.serve(probe) == 0
    assert scene.node_lists == 2
    assert caplog.text.count("node a: the books are off") == 1
