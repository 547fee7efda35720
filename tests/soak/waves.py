"""The churn: each wave is a tenant that comes and goes, and no name in it is ever used again."""

import json
from dataclasses import dataclass

from core.model import keys
from tests import builders
from tests.gangs.jobs import group
from tests.queues.trees import tree

PODS = 200  # In a wave, placeholders aside.
NODES = 200
HOPELESS = "hopeless"
_APPLICATION_SIZE = 20


@dataclass
class Wave:
    """The pods that do not have the label `HOPELESS` all get a node."""

    namespace: dict
    node: dict
    pods: list


def scene():
    limits = "limits: [{users: ['*'], maxresources: {vcore: 500}, maxapplications: 100}]"
    rules = "placementrules: [{name: tag, value: namespace, create: true, parent: %s}]"
    parent = "{name: fixed, value: root.tenants}"
    settings = tree(f"name: tenants, parent: true, {limits}", partition=rules % parent)
    return [settings, *(_node(f"node-{number}", number) for number in range(NODES))]


def wave(number):
    name, pods = f"wave-{number:06}", []

    def add(kind, size, notes=None, labels=None, **fields):
        application = f"{name}-{kind}"
        labels = {keys.APP_ID: application, "app": application, **(labels or {})}
        notes = builders.run_by(f"user-{application}", f"group-{name}") | (notes or {})
        # A memory request of its own gives each application a shape of its own.
        fields = {"cpu": "100m", "memory": f"{1000 + number * PODS + len(pods)}Ki", **fields}
        fields |= {"namespace": name, "labels": labels, "annotations": notes}
        pods.extend(builders.pod(f"{application}-{index}", **fields) for index in range(size))

    def alike(kind):
        return {"labelSelector": {"matchLabels": {"app": f"{name}-{kind}"}}}

    apart = alike("apart") | {"topologyKey": builders.HOST}
    apart = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}}
    spread = {"topologyKey": builders.ZONE, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
    port = builders.container(cpu="100m", ports=[{"containerPort": 80, "hostPort": 1 + number}])
    add("driver", 1, _gang("driver", driver=1, executor=3))
    add("gang", 16, _gang("all", all=16))
    add("apart", 8, affinity=apart)
    add("spread", 8, topologySpreadConstraints=[spread | alike("spread")])
    add("pinned", 2, nodeSelector={"tenant": name}, tolerations=[{"key": name}])
    add("port", 1, containers=[port])
    add("large", 2, labels={HOPELESS: ""}, cpu="100")
    add("greedy", 1, labels={HOPELESS: ""}, cpu="300")
    add("unmounted", 1, labels={HOPELESS: ""}, volumes=builders.mounts(name))
    while left := PODS - len(pods):
        add(f"plain{len(pods)}", min(left, _APPLICATION_SIZE))
    quota = {keys.NAMESPACE_QUOTA: json.dumps({"cpu": "250"})}
    namespace = builders.namespace(name, labels={keys.ENABLED: "true"}, annotations=quota)
    return Wave(namespace, _node(name, number, {"tenant": name}, [builders.taint(name)]), pods)


def _node(name, number, labels=None, taints=()):
    labels = {builders.ZONE: f"zone-{number % 3}", **(labels or {})}
    return builders.node(name, cpu=32, memory="128Gi", labels=labels, taints=list(taints))


def _gang(mine, **sizes):
    room = {"minResource": {"cpu": "100m", "memory": "1Gi"}}
    groups = [group(name, size, **room) for name, size in sizes.items()]
    return {keys.TASK_GROUP_NAME: mine, keys.TASK_GROUPS: json.dumps(groups)}
