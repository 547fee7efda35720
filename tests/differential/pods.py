"""Random pods. Each theme adds the fields of one rule to a pod's JSON."""

from tests import builders
from tests.builders import ZONE
from tests.differential import dice as words
from tests.differential.dice import GPU, NODE_LABELS, NODES, POD_LABELS, TOPOLOGY_KEYS

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
PRIORITIES = (0, 10, 100)


def plain(dice, name, scheduler):
    """A pod that fits almost anywhere, so that its themes decide its verdict."""
    return builders.pod(
        name,
        namespace=dice.choices(words.NAMESPACES, (6, 2, 1))[0],
        labels=labels(dice),
        schedulerName=scheduler,
        priority=dice.choice(PRIORITIES),
        preemptionPolicy="Never",
        tolerations=[{"operator": "Exists"}],
    )


def labels(dice):
    return dice.labels(POD_LABELS | {"version": words.VERSIONS}, 0.85)


def requests(dice):
    cpu = dice.pick("0", "100m", "250m", "0.5", "500m", "1", "1500m", "2")
    memory = dice.pick("256Mi", "0.5Gi", "1Gi", "1e9", "2G", "2Gi")
    return {"cpu": dice.maybe(0.9, cpu), "memory": dice.maybe(0.5, memory)}


def resources(dice, pod):
    def container(name, **fields):
        asked = {dice.pick("requests", "requests", "limits"): requests(dice)}
        return {"name": name, "image": "busybox", "resources": asked, **fields}

    spec = pod["spec"]
    spec["containers"] = [container(name) for name in ("main", "second")[: dice.pick(1, 1, 2)]]
    spec["initContainers"] = [
        container(f"init-{number}", restartPolicy=dice.maybe(0.5, "Always"))
        for number in range(dice.pick(0, 0, 1, 2, 3))
    ]
    if dice.chance(0.2):
        spec["overhead"] = {"cpu": dice.pick("250m", "1"), "memory": "512Mi"}
    if dice.chance(0.2):
        # The API server wants the pod's figure to cover its containers'.
        for each in spec["containers"] + spec["initContainers"]:
            each["resources"] = {"requests": {"cpu": "100m", "memory": dice.maybe(0.5, "256Mi")}}
        whole = {"cpu": dice.pick("1", "2", "3"), "memory": dice.maybe(0.4, "3Gi")}
        spec["resources"] = {dice.pick("requests", "requests", "limits"): whole}
    elif dice.chance(0.3):
        other = dice.pick({GPU: "1"}, {"hugepages-2Mi": "64Mi"}, {"ephemeral-storage": "6Gi"})
        spec["containers"][0]["resources"] = {"requests": {"cpu": "100m"}, "limits": other}


def large(dice, pod):
    """Big enough that a small error in a node's usage changes the verdict."""
    pod["spec"].pop("resources", None)
    cpu = f"{dice.randrange(1000, 7000, 250)}m"
    pod["spec"]["containers"][0]["resources"] = {"requests": {"cpu": cpu}}


def resize_status(dice, pod):
    """What a kubelet reports while the pod's size differs from its spec."""

    def status(container):
        return {
            "name": container["name"],
            "resources": dice.maybe(0.85, {"requests": requests(dice)}),
            "allocatedResources": dice.maybe(0.7, requests(dice)),
        }

    reason = dice.pick("Infeasible", "Infeasible", "Deferred", None)
    pending = {"type": "PodResizePending", "status": "True", "reason": reason}
    return {
        "containerStatuses": [status(each) for each in pod["spec"]["containers"]],
        "initContainerStatuses": [status(each) for each in pod["spec"].get("initContainers", ())],
        "conditions": [pending] if reason else [],
    }


def tolerations(dice, pod):
    def toleration(dice):
        key = dice.pick(*words.TAINT_KEYS, *words.TAINT_KEYS, "node.kubernetes.io/unschedulable")
        effect = dice.maybe(0.5, dice.choice(words.EFFECTS))
        if dice.chance(0.4):
            return {"key": dice.maybe(0.8, key), "operator": "Exists", "effect": effect}
        value = dice.choice(words.TAINT_VALUES)
        return {"key": key, "operator": dice.maybe(0.5, "Equal"), "value": value, "effect": effect}

    pod["spec"]["tolerations"] = dice.maybe(0.8, dice.several(toleration, 3))


def node_selector(dice, pod):
    key = dice.choice(list(NODE_LABELS))
    pod["spec"]["nodeSelector"] = {key: dice.choice(NODE_LABELS[key])}


def node_affinity(dice, pod):
    def expression(dice):
        if dice.chance(0.3):
            bound = dice.pick("4", "8", "8", "16", "few")
            return {"key": "cores", "operator": dice.pick("Gt", "Lt"), "values": [bound]}
        return dice.requirement(NODE_LABELS)

    def term(dice):
        operator = dice.pick("In", "NotIn")
        name = {"key": "metadata.name", "operator": operator, "values": [dice.choice(NODES)]}
        return {
            "matchExpressions": dice.maybe(0.9, dice.several(expression, dice.pick(1, 1, 2))),
            "matchFields": dice.maybe(0.25, [name]),
        }

    _affinity(pod)["nodeAffinity"] = {REQUIRED: {"nodeSelectorTerms": dice.several(term)}}


def host_ports(dice, pod):
    spec, number = pod["spec"], dice.pick(80, 80, 443)
    port = {"containerPort": number, "protocol": dice.pick(None, "TCP", "UDP")}
    if dice.chance(0.15):
        spec["hostNetwork"] = True
    else:
        address = dice.pick(None, "0.0.0.0", "127.0.0.2", "127.0.0.3", "::")
        port |= {"hostPort": number, "hostIP": address}
    if dice.chance(0.3):
        policy = dice.maybe(0.5, "Always")
        extra = builders.container("listener", ports=[port], restartPolicy=policy)
        spec.setdefault("initContainers", []).append(extra)
    else:
        spec["containers"][0]["ports"] = [port]


def pod_affinity(dice, pod):
    terms = dice.several(_pod_term)
    if dice.chance(0.3):
        # The first of a group, which has only itself to match.
        pod["metadata"]["labels"]["group"] = "new"
        terms[0]["labelSelector"] = {"matchLabels": {"group": "new"}}
    _affinity(pod)["podAffinity"] = {REQUIRED: terms}


def pod_anti_affinity(dice, pod):
    _affinity(pod)["podAntiAffinity"] = {REQUIRED: dice.several(_pod_term)}


def repels_others(dice, pod):
    """Anti-affinity narrow enough that a few such pods do not close the whole cluster."""
    selector = {"matchLabels": {key: dice.choice(POD_LABELS[key]) for key in POD_LABELS}}
    term = _pod_term(dice) | {"labelSelector": selector}
    _affinity(pod)["podAntiAffinity"] = {REQUIRED: [term]}


def spread(dice, pod):
    def constraint(key):
        selector = dice.maybe(0.95, dice.selector(POD_LABELS))
        hard = dice.chance(0.9)
        return {
            "topologyKey": key,
            "maxSkew": dice.pick(1, 1, 1, 2, 3),
            "whenUnsatisfiable": "DoNotSchedule" if hard else "ScheduleAnyway",
            "labelSelector": selector,
            "matchLabelKeys": dice.maybe(0.3 if selector else 0, ["version"]),
            "minDomains": dice.maybe(0.3 if hard else 0, dice.pick(2, 3, 4, 5)),
            "nodeAffinityPolicy": dice.pick(None, "Honor", "Ignore"),
            "nodeTaintsPolicy": dice.pick(None, "Honor", "Honor", "Ignore"),
        }

    keys = dict.fromkeys(dice.some(TOPOLOGY_KEYS))
    pod["spec"]["topologySpreadConstraints"] = [constraint(key) for key in keys]
    # The two policies matter only to a pod that some nodes are closed to.
    if dice.chance(0.4):
        avoided = {"key": ZONE, "operator": "NotIn", "values": [dice.choice(words.ZONES)]}
        terms = [{"matchExpressions": [avoided]}]
        _affinity(pod)["nodeAffinity"] = {REQUIRED: {"nodeSelectorTerms": terms}}
    if dice.chance(0.5):
        pod["spec"]["tolerations"] = None


def preferences(dice, pod):
    """They rank nodes, and must rule none out."""
    wish = {"weight": 50, "podAffinityTerm": _pod_term(dice)}
    _affinity(pod).setdefault(dice.pick("podAffinity", "podAntiAffinity"), {})[PREFERRED] = [wish]
    wish = {"weight": 50, "preference": {"matchExpressions": [dice.requirement(NODE_LABELS)]}}
    _affinity(pod).setdefault("nodeAffinity", {})[PREFERRED] = [wish]


def _affinity(pod):
    return pod["spec"].setdefault("affinity", {})


def _pod_term(dice):
    selector = dice.maybe(0.95, dice.selector(POD_LABELS))
    keys = dice.pick("matchLabelKeys", "mismatchLabelKeys")
    return {
        "topologyKey": dice.choice(TOPOLOGY_KEYS),
        "labelSelector": selector,
        "namespaces": dice.maybe(0.3, dice.some(words.NAMESPACES)),
        "namespaceSelector": dice.maybe(0.3, dice.selector(words.NAMESPACE_LABELS)),
        keys: dice.maybe(0.15 if selector else 0, ["version"]),
    }
