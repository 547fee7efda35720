"""Launches a contender without waiting for it, and reads its CPU time from outside."""

import json
import sys
import time
from pathlib import Path

import psutil

from core.model.keys import SYSTEM_NAMESPACE
from core.sandbox.binaries import tool
from core.sandbox.install import SCHEDULER
from core.sandbox.processes import LOOPBACK, free_port
from tests.bench.client import BenchError
from tests.bench.identities import PEER_ACCOUNT
from tests.bench.plane import cpu_seconds, say
from tests.bench.report import CEILING, CORRAL, PEER

SCHEDULERS = (CORRAL, PEER, CEILING)
PYTHON = ("env", f"PYTHONPATH={Path(__file__).parents[2]}", sys.executable)


class Running:
    def __init__(self, box, name, argv):
        self.launched = time.monotonic()
        self._process = box.spawn(name, argv)
        self.argv = argv
        self.pid = self._process.pid
        say(f"  pid {self.pid}")

    def check_alive(self):
        self._process.check()

    def cpu_seconds(self):
        self.check_alive()
        return cpu_seconds(self.pid)

    def suspend(self):
        """Take it off the CPU. It is not killed, since a profiler may still be reading it."""
        psutil.Process(self.pid).suspend()

    def failure(self, what):
        tail = self._process.log.read_text(errors="replace").splitlines()[-10:]
        return BenchError("\n  ".join([f"{self._process.name} {what}; its log ends:", *tail]))


def start_scheduler(plane, contender):
    account = PEER_ACCOUNT if contender == PEER else SCHEDULER
    kubeconfig = plane.box.kubeconfig_for(SYSTEM_NAMESPACE, account)
    command = {CORRAL: _corral, PEER: _kube_scheduler, CEILING: _ceiling}[contender]
    process = Running(plane.box, contender, command(plane, kubeconfig))
    if contender == CORRAL:
        plane.start_profiler(process.pid)
    return process


def _corral(plane, kubeconfig):
    flags = ["--kubeconfig", kubeconfig, "--listen", f"{LOOPBACK}:{free_port()}"]
    return [Path(sys.executable).with_name("corral"), "scheduler", *flags]


def _kube_scheduler(plane, kubeconfig):
    config = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "leaderElection": {"leaderElect": False},
        # A negative rate turns the client's limiter off.
        "clientConnection": {"kubeconfig": str(kubeconfig), "qps": -1},
        # Under Corral's name, so that both are given the very same pods.
        "profiles": [{"schedulerName": "corral", **plane.scene.peer_profile}],
    }
    path = plane.box.dir / "bench-kube-scheduler.json"
    path.write_text(json.dumps(config))
    return [tool("kube-scheduler"), f"--config={path}", "--secure-port=0"]


def _ceiling(plane, kubeconfig):
    scene = plane.scene
    return [*PYTHON, "-m", "tests.bench.ceiling", kubeconfig, str(len(scene.nodes)), scene.ceiling]
