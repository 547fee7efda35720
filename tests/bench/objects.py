"""Seeded nodes and pods, shaped like those of a real batch cluster."""

import uuid
from dataclasses import dataclass, field

import yaml

from tests import builders

NAMESPACES = tuple(f"team-{number}" for number in range(10))
ZONES = ("zone-a", "zone-b", "zone-c")
MACHINES = (("m.8xlarge", 32, 128), ("m.16xlarge", 64, 256), ("c.24xlarge", 96, 192))
LARGEST_JOB = 400
MACHINE = "node.kubernetes.io/instance-type"
GPU = "nvidia.com/gpu"
JOB_NAME = "batch.kubernetes.io/job-name"
APP_ID = "yunikorn.apache.org/app-id"


@dataclass
class Scene:
    """What a cluster holds before a contender starts, and the `arrivals` created while it runs.

    `controllers` names those of Kubernetes that run too, and `ceiling` the ceiling's style.
    `hopeless` counts the pods that can get no node. `peer_profile` adds to kube-scheduler's.
    """

    nodes: list
    pods: list = field(default_factory=list)
    arrivals: list = field(default_factory=list)
    storage: list = field(default_factory=list)
    # Jobs from `running.jobs`, whose pods are not among `pods`.
    running: list = field(default_factory=list)
    # Classes and slices, and the claim that was generated for each pod, by the pod's name.
    devices: list = field(default_factory=list)
    claims: dict = field(default_factory=dict)
    settings: list = field(default_factory=list)
    classes: list = field(default_factory=list)
    controllers: str = ""
    ceiling: str = "bind"
    hopeless: int = 0
    peer_profile: dict = field(default_factory=dict)

    @property
    def backlog(self):
        """How many of its pods are to be bound."""
        return sum("nodeName" not in pod["spec"] for pod in self.pods) - self.hopeless

    @property
    def provisions(self):
        return self.ceiling == "provision"

    @property
    def written_first(self):
        """The collection that a scheduler must write to before it binds, if there is one."""
        if self.claims:
            return "/apis/resource.k8s.io/v1/resourceclaims"
        return self.provisions and "/api/v1/persistentvolumeclaims"


def queue_file(queues, **terms):
    """The ConfigMap with those queues, under a root with those terms that is open to all."""
    root = {"name": "root", "submitacl": "*", "queues": queues, **terms}
    file = {"partitions": [{"name": "default", "queues": [root]}]}
    return builders.queue_file(yaml.safe_dump(file))


def node_name(number):
    return f"node-{number:05}"


def node(number, rng, name=None):
    machine, cores, memory_gib = rng.choice(MACHINES)
    labels = {
        builders.ZONE: ZONES[number % len(ZONES)],
        "topology.kubernetes.io/region": "region-1",
        MACHINE: machine,
        "kubernetes.io/arch": "amd64",
        "kubernetes.io/os": "linux",
    }
    made = builders.node(
        name or node_name(number),
        cpu=cores,
        memory=f"{memory_gib}Gi",
        extra={"ephemeral-storage": "500Gi"},
        labels=labels,
        taints=[builders.taint("dedicated", value="system")] if number % 50 == 7 else [],
    )
    made["status"]["conditions"] = [{"type": "Ready", "status": "True", "reason": "KubeletReady"}]
    return made


def nodes(count, rng):
    return [node(number, rng) for number in range(count)]


def job_sizes(pod_count, rng, largest=LARGEST_JOB):
    """Many small Jobs and a few large ones."""
    while pod_count:
        size = min(int(4 * rng.paretovariate(0.9)), largest, pod_count)
        yield size
        pod_count -= size


def jobs(pod_count, rng, prefix="job", largest=LARGEST_JOB):
    """One list of pods for each Job."""
    sizes = enumerate(job_sizes(pod_count, rng, largest))
    return [job(f"{prefix}-{number:04}", size, rng) for number, size in sizes]


def pods(count, rng, prefix="job"):
    return [pod for each in jobs(count, rng, prefix) for pod in each]


def set_requests(pod, **amounts):
    pod["spec"]["containers"][0]["resources"]["requests"].update(amounts)


def vary_requests(pods, rng):
    """Make every pod's request different."""
    for pod, step in zip(pods, rng.sample(range(len(pods)), len(pods)), strict=True):
        set_requests(pod, cpu=f"{rng.randint(100, 2000)}m", memory=f"{256 + step}Mi")
    return pods


def job(name, size, rng):
    """Pods as the Job controller and the webhook leave them. The API server adds the token."""
    namespace = rng.choice(NAMESPACES)
    uid = str(uuid.UUID(int=rng.getrandbits(128), version=4))
    cpu = rng.choice(("100m", "250m", "500m", "1", "2"))
    memory = rng.choice(("256Mi", "512Mi", "1Gi", "2Gi", "4Gi"))
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": name, "uid": uid, "controller": True}
    return [
        builders.pod(
            f"{name}-{index}",
            namespace=namespace,
            labels={
                "batch.kubernetes.io/controller-uid": uid,
                JOB_NAME: name,
                APP_ID: name,
            },
            meta={"ownerReferences": [owner]},
            containers=[
                builders.container(
                    cpu=cpu,
                    memory=memory,
                    command=["python", "-m", "pipeline", f"--shard={index}"],
                    env=[{"name": "OUTPUT", "value": f"/results/{namespace}/{name}"}],
                )
            ],
            restartPolicy="Never",
        )
        for index in range(size)
    ]
