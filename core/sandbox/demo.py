"""The demo: a small cluster and three ordinary Jobs, and what Corral made of them.

Everything shown is read back from the API server or the scheduler, and checked.
"""

import json

import urllib3
from rich import box as borders
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from core.model import keys
from core.model.nodes import Health
from core.model.reasons import Reason
from core.sandbox.api import Json
from core.sandbox.errors import SandboxError
from core.sandbox.nodes import simulated_node
from core.sandbox.sandbox import Sandbox
from core.sandbox.waiting import wait_for

_NAMESPACE = "analytics"
_POOL = {"pool": "batch"}
_POOL_TAINT = {"key": "pool", "value": "batch", "effect": "NoSchedule"}
_FULL_DISK = {"key": "node.kubernetes.io/disk-pressure", "effect": "NoSchedule"}
_USABLE_NODES = ("batch-1", "batch-2")
_SICK_NODE = "batch-3"
_OTHER_NODE = "web-1"

# Pods, and CPUs for each. The first two fit the usable nodes in whatever order they arrive.
_JOBS = {"etl": (4, 2), "train": (2, 3), "render": (1, 12)}
_WAITING_JOB = "render"
_JOB_LABEL = "batch.kubernetes.io/job-name"


def run_demo(box: Sandbox, console: Console) -> None:
    """Needs Corral running and no nodes. Raises `SandboxError` if the outcome is wrong."""
    with console.status("Adding nodes and submitting Jobs"):
        for node in _nodes():
            box.add_node(node)
        # Otherwise a pod could be refused for want of a node that is just about to arrive.
        nodes = wait_for(lambda: _reported_nodes(box), "the scheduler to report every node")
        _submit_jobs(box)
        pods = wait_for(lambda: _settled_pods(box), "the demo's pods to run or say why not")
    _show_nodes(console, nodes, box.api.list("Node"))
    _show_rewrite(console, box.api.get("Job", _job_of(pods[0]), _NAMESPACE), pods[0])
    _show_pods(console, pods)
    if faults := _faults(pods, nodes):
        raise SandboxError(f"the demo went wrong: {'; '.join(faults)}")
    _show_waiting(console, next(pod for pod in pods if _job_of(pod) == _WAITING_JOB))


# The cluster


def _nodes() -> list[Json]:
    def node(name: str, cpus: int, labels: dict[str, str], *taints: Json) -> Json:
        room = {"cpu": str(cpus), "memory": f"{4 * cpus}Gi"}
        return simulated_node(name, room, labels) | {"spec": {"taints": list(taints)}}

    return [
        *(node(name, 8, _POOL, _POOL_TAINT) for name in _USABLE_NODES),
        node(_SICK_NODE, 16, _POOL, _POOL_TAINT, _FULL_DISK),
        node(_OTHER_NODE, 16, {}),
    ]


def _job(name: str, pods: int, cpus: int) -> Json:
    container = {
        "name": "main",
        "image": "busybox",
        "command": ["sleep", "86400"],
        "resources": {"requests": {"cpu": str(cpus), "memory": "1Gi"}},
    }
    template = {"spec": {"restartPolicy": "Never", "containers": [container]}}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name, "namespace": _NAMESPACE},
        "spec": {"parallelism": pods, "completions": pods, "template": template},
    }


def _submit_jobs(box: Sandbox) -> None:
    pool = {keys.NODE_SELECTOR: _pairs(_POOL), keys.TOLERATIONS: json.dumps([_POOL_TAINT])}
    metadata = {"name": _NAMESPACE, "labels": {keys.ENABLED: "true"}, "annotations": pool}
    box.add_namespace({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
    for name, (pods, cpus) in _JOBS.items():
        box.api.create(_job(name, pods, cpus))


# The outcome


def _settled_pods(box: Sandbox) -> list[Json] | None:
    """Every pod, once each has been started, failed or refused."""
    pods = box.api.list("Pod", _NAMESPACE)
    settled = [pod for pod in pods if pod["status"]["phase"] != "Pending" or _refusal(pod)]
    return pods if len(settled) >= sum(count for count, _ in _JOBS.values()) else None


def _reported_nodes(box: Sandbox) -> dict[str, Json] | None:
    """What the scheduler says of each node, once it has seen them all become ready."""
    url = f"{box.scheduler.url}/ws/v1/partition/default/nodes"
    try:
        answer = urllib3.request("GET", url, timeout=30)
    except urllib3.exceptions.HTTPError as error:
        raise SandboxError(f"no answer from the scheduler: {error}") from error
    reports = {report["nodeID"]: report for report in answer.json()}
    ready = {name for name, report in reports.items() if report["health"] != Health.UNAVAILABLE}
    return reports if ready >= {*_USABLE_NODES, _SICK_NODE, _OTHER_NODE} else None


def _faults(pods: list[Json], nodes: dict[str, Json]) -> list[str]:
    faults = []
    for name, report in nodes.items():
        health = Health.DEGRADED if name == _SICK_NODE else Health.HEALTHY
        if report["health"] != health:
            faults.append(f"node {name} is {report['health']}, not {health}")
    for pod in pods:
        name, spec, state = pod["metadata"]["name"], pod["spec"], _state(pod)
        if spec["schedulerName"] != "corral" or spec.get("nodeSelector") != _POOL:
            faults.append(f"the webhook did not rewrite pod {name}")
        if "nodeName" in spec and spec["nodeName"] not in _USABLE_NODES:
            faults.append(f"pod {name} was bound to {spec['nodeName']}")
        expected = Reason.UNSCHEDULABLE if _job_of(pod) == _WAITING_JOB else "Running"
        if state != expected:
            faults.append(f"pod {name} is {state}, not {expected}")
    return faults


def _job_of(pod: Json) -> str:
    return str(pod["metadata"]["labels"][_JOB_LABEL])


def _refusal(pod: Json) -> Json | None:
    conditions: list[Json] = pod["status"].get("conditions", [])
    return next(
        (c for c in conditions if (c["type"], c["status"]) == ("PodScheduled", "False")), None
    )


def _state(pod: Json) -> str:
    refusal = _refusal(pod)
    return str(refusal["reason"] if refusal else pod["status"]["phase"])


# The story


def _show_nodes(console: Console, reports: dict[str, Json], nodes: list[Json]) -> None:
    table = _table("Node", "CPUs", "Health", "Taints")
    for node in nodes:
        name = node["metadata"]["name"]
        health = reports[name]["health"]
        table.add_row(
            Text(name),
            Text(node["status"]["allocatable"]["cpu"]),
            Text(health, "green" if health == Health.HEALTHY else "yellow"),
            Text("\n".join(map(_taint_text, node["spec"].get("taints", [])))),
        )
    _section(
        console,
        "1. Corral reads each node's health from its taints",
        f"Three nodes form a pool, labelled and tainted {_pairs(_POOL)}. "
        f"One of them, {_SICK_NODE}, has a full disk.",
        table,
    )


def _show_rewrite(console: Console, job: Json, pod: Json) -> None:
    before, after = _rewritten_fields(job["spec"]["template"]), _rewritten_fields(pod)
    table = _table("Field", "In the Job", "On its pods")
    for field, value in after.items():
        table.add_row(Text(field), Text(before[field] or "-", "dim"), Text(value or "-", "green"))
    _section(
        console,
        "2. The webhook rewrote the pods of three ordinary Jobs",
        f"The Jobs never mention Corral. Their namespace, {_NAMESPACE}, is labelled "
        f"{keys.ENABLED}=true and annotated with the pool.",
        table,
    )


def _rewritten_fields(pod: Json) -> dict[str, str]:
    spec = pod["spec"]
    # Kubernetes itself adds the tolerations that have a time limit.
    tolerations = [each for each in spec.get("tolerations", []) if "tolerationSeconds" not in each]
    return {
        "schedulerName": spec["schedulerName"],
        "nodeSelector": _pairs(spec.get("nodeSelector", {})),
        "tolerations": "\n".join(map(_taint_text, tolerations)),
        f"label {keys.SHORT_APP_ID}": pod["metadata"]["labels"].get(keys.SHORT_APP_ID, ""),
    }


def _show_pods(console: Console, pods: list[Json]) -> None:
    table = _table("Pod", "CPUs", "Queue", "Node", "State")
    for pod in sorted(pods, key=lambda pod: list(_JOBS).index(_job_of(pod))):
        state = _state(pod)
        table.add_row(
            Text(pod["metadata"]["name"]),
            Text(pod["spec"]["containers"][0]["resources"]["requests"]["cpu"]),
            Text(pod["metadata"].get("annotations", {}).get(keys.BOUND_QUEUE, "-")),
            Text(pod["spec"].get("nodeName", "-")),
            Text(state, "green" if state == "Running" else "yellow"),
        )
    _section(console, "3. The scheduler bound them to the pool's healthy nodes", table)


def _show_waiting(console: Console, pod: Json) -> None:
    refusal = _refusal(pod)
    assert refusal
    _section(
        console,
        f"4. {pod['metadata']['name']} waits, and its status says why",
        Text(refusal["message"], "yellow"),
        f"It needs {_JOBS[_WAITING_JOB][1]} CPUs. Only {_SICK_NODE} and {_OTHER_NODE} are that "
        "large: one is degraded, and the other is outside the pool. It starts as soon as a node "
        "can take it. In the sandbox, this would add one to the pool:",
        Text(f"kubectl label node {_OTHER_NODE} {_pairs(_POOL)}", "cyan"),
    )
    console.print()


def _section(console: Console, title: str, *parts: str | Text | Table) -> None:
    console.print(Text(f"\n{title}", "bold"))
    for part in parts:
        shown = Text(part) if isinstance(part, str) else part
        console.print(Padding(shown, (1, 0, 0, 3), expand=False), width=min(console.width, 88))


def _table(*headers: str) -> Table:
    table = Table(box=borders.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for header in headers:
        table.add_column(header, overflow="fold")
    return table


def _pairs(labels: dict[str, str]) -> str:
    return ",".join(f"{key}={value}" for key, value in labels.items())


def _taint_text(taint: Json) -> str:
    """A taint or a toleration, as kubectl writes it."""
    value = f"={taint['value']}" if taint.get("value") else ""
    return f"{taint['key']}{value}:{taint['effect']}"
