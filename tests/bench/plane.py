"""Control planes for trials: a scene is loaded once, and each trial starts from a copy of etcd."""

import asyncio
import gc
import hashlib
import re
import shutil
import signal
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import aiohttp
import msgspec
import psutil
import uvloop

from core.model.keys import ENABLED
from core.sandbox import control_plane
from core.sandbox.errors import SandboxError
from core.sandbox.sandbox import Sandbox
from core.sandbox.waiting import wait_for
from tests import builders
from tests.bench import identities, validator
from tests.bench.client import BenchError, Client
from tests.bench.loading import load
from tests.bench.objects import NAMESPACES, Scene
from tests.bench.report import CEILING

FAILURES = (BenchError, SandboxError, aiohttp.ClientError, psutil.Error, TimeoutError)
# Nothing watches or competes while a scene is loaded, and these change nothing that is stored.
LOAD_FLAGS = ("--watch-cache=false", "--enable-priority-and-fairness=false")
SETTLED_SECONDS, SETTLED_CORES = 0.5, 0.1
QUIET_SECONDS, QUIET_CORES = 1.5, 0.05
PATIENCE_SECONDS = 900
PROFILER = "py-spy"
# The sandbox tells that the controller manager is up by this one's work.
PUBLISHER = "root-ca-certificate-publisher-controller"
DEFAULT_PACE = ("--kube-api-qps=20", "--kube-api-burst=30")
CREATIONS = re.compile(
    rb'apiserver_request_total{.*resource="pods",.*subresource="",verb="POST".* (.+)'
)


class Restored(Sandbox):
    """A control plane with no controllers, whose etcd starts from a copy of `data` if given."""

    def __init__(self, data=None, flags=(), controllers=""):
        # The plugin taints each new node as not ready, and no controller is there to undo that.
        flags = ["--disable-admission-plugins=TaintNodesByCondition", *flags]
        pace = DEFAULT_PACE if controllers == "job-controller" else ()
        super().__init__(
            controllers=False,
            api_server_flags=flags,
            controller_flags=[f"--controllers={PUBLISHER},{controllers}", *pace],
        )
        self._data = data

    def start_etcd(self):
        if self._data:
            shutil.copytree(self._data, self.dir / "etcd")
        return super().start_etcd()


class Loading(Restored):
    """Its etcd also speaks JSON, on the same private socket."""

    def start_etcd(self):
        self.etcd = self.spawn("etcd", [*control_plane.etcd(), "--enable-grpc-gateway=true"])
        self.etcd.wait_until((self.dir / control_plane.ETCD_SOCKET).exists)
        return self.etcd


@dataclass(frozen=True)
class Plane:
    """What one trial runs on. `profile` is where Corral's profile goes, if one is wanted."""

    box: Sandbox
    client: Client
    scene: Scene
    profile: Path | None

    def start_profiler(self, pid):
        if self.profile:
            flags = ["--nonblocking", "--subprocesses", "--format=raw", f"--pid={pid}"]
            self.box.spawn(PROFILER, [PROFILER, "record", *flags, "-o", self.profile.resolve()])

    async def writes(self):
        return identities.count_writes(await self.client.send("GET", "/metrics"))

    async def pods_created(self):
        return sum(map(float, CREATIONS.findall(await self.client.send("GET", "/metrics"))))


def say(text):
    print(text, file=sys.stderr, flush=True)


def snapshot(scene, folder):
    """An etcd data folder that holds the scene.

    It is named after what it holds, so one that `folder` already has is as good as a new one.
    """
    contents = scene.nodes, scene.pods, scene.storage, scene.classes
    contents += (scene.devices, scene.claims) if scene.devices else ()
    contents += (scene.running,) if scene.running else ()
    data = folder / hashlib.sha256(msgspec.json.encode(contents)).hexdigest()[:16]
    if data.exists():
        return data
    pods = len(scene.pods) + sum(len(job.seats) for job in scene.running)
    say(f"  loading {len(scene.nodes):,} nodes and {pods:,} pods")
    with Loading(flags=LOAD_FLAGS) as box:
        for obj in scene.classes:
            box.api.create(obj)
        for name in NAMESPACES:
            box.add_namespace(builders.namespace(name, labels={ENABLED: "true"}))
        uvloop.run(load(box, scene))
        box.api_server.kill()
        box.etcd.stop()
        partial = shutil.copytree(box.dir / "etcd", data.with_suffix(".part"), dirs_exist_ok=True)
    return partial.rename(data)


def run_trial(workload, contender, scene, data, profile):
    async def trial(box):
        async with Client(box.kubeconfig) as client:
            await settle(box)
            return await workload.trial(Plane(box, client, scene, profile), contender)

    with _uncollected(), Restored(data, controllers=scene.controllers) as box:
        box.install()
        for kind in ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"):
            box.api.delete(kind, "")
        for obj in (*identities.objects(), *scene.settings):
            box.api.create(obj)
        if scene.controllers:
            box.start_controller_manager()
        if scene.provisions:
            box.start_provisioner()
        figures = uvloop.run(trial(box))
        for profiler in (process for process in box.processes if process.name == PROFILER):
            profiler.check()
            # Only an interrupt makes it write its file.
            psutil.Process(profiler.pid).send_signal(signal.SIGINT)
            wait_for(lambda p=profiler: not p.running, "the profile to be written")
        return figures


@contextmanager
def _uncollected():
    """The collector's pauses would show in the observer's times, and slow the reading of lists."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def cpu_seconds(pid):
    times = psutil.Process(pid).cpu_times()
    return times.user + times.system


def peak_mib(pid):
    """The most memory that it has had resident, with that of its children."""
    family = (pid, *(child.pid for child in psutil.Process(pid).children()))
    texts = (Path(f"/proc/{each}/status").read_text() for each in family)
    return sum(int(re.search(r"VmHWM:\s*(\d+)", text)[1]) for text in texts) / 1024


async def settle(box):
    """Wait until the API server and etcd have finished starting, and are all but idle."""
    pids = box.api_server.pid, box.etcd.pid
    await until_idle(lambda: sum(map(cpu_seconds, pids)), SETTLED_CORES)


async def until_quiet(plane, process):
    """The moment from which a contender wrote nothing and used next to no CPU.

    Reading the count of writes costs the API server some work, so CPU is checked first.
    """
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        since = await until_idle(process.cpu_seconds, QUIET_CORES)
        writes, cpu = await plane.writes(), process.cpu_seconds()
        await asyncio.sleep(QUIET_SECONDS)
        is_idle = process.cpu_seconds() - cpu <= QUIET_CORES * QUIET_SECONDS
        if is_idle and await plane.writes() == writes:
            return since
    raise process.failure(f"was still writing after {PATIENCE_SECONDS} s")


async def check_placements(plane, contender, whole=True):
    """Validate what was bound. With `whole`, that must be every pod. Gives the pods checked."""
    if contender == CEILING:
        return []
    pods = await _every_pod(plane)
    waiting = sum("nodeName" not in pod["spec"] for pod in pods)
    if whole and waiting != plane.scene.hopeless:
        raise BenchError(f"{contender} left {waiting} pods without a node")
    storage = [obj for obj in plane.scene.storage if obj["kind"] == "CSINode"]
    if plane.scene.storage:
        for kind in ("PersistentVolumeClaim", "PersistentVolume"):
            storage += (obj | {"kind": kind} for obj in await plane.client.list(f"{kind.lower()}s"))
    if plane.scene.devices:
        claims = await plane.client.get("/apis/resource.k8s.io/v1/resourceclaims")
        storage += (*plane.scene.devices, *(c | {"kind": "ResourceClaim"} for c in claims["items"]))
    if faults := validator.faults(plane.scene.nodes, pods, storage):
        raise BenchError(f"{contender} broke {len(faults)} placement rules, such as: {faults[0]}")
    return pods


async def _every_pod(plane):
    """Those of the running Jobs are only counted, since listing them takes far longer."""
    if not plane.scene.running:
        return await plane.client.list("pods")
    pods = await plane.client.list("pods", fieldSelector="status.phase=Pending")
    pods += (pod for job in plane.scene.running for pod in job.placed())
    if (stored := await plane.client.count("pods")) != len(pods):
        raise BenchError(f"the cluster has {stored} pods, and should have {len(pods)}")
    return pods


async def until_idle(read_cpu, cores):
    """The start of the first short spell in which CPU use stayed within `cores`."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while (since := time.monotonic()) < deadline:
        before = read_cpu()
        await asyncio.sleep(SETTLED_SECONDS)
        if read_cpu() - before <= cores * SETTLED_SECONDS:
            return since
    raise BenchError(f"a process was still busy after {PATIENCE_SECONDS} s")
