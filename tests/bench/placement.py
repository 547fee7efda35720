"""What the validator's rules look at, and how they read selectors."""

from collections import defaultdict

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


class Placement:
    """The API server's JSON for nodes, for unfinished pods, and for other objects by kind."""

    def __init__(self, nodes, pods, others):
        self.nodes = {node["metadata"]["name"]: node for node in nodes}
        self.others = {(obj["kind"], name_of(obj)): obj for obj in others}
        self.pods_on = defaultdict(list)
        self._labelled = defaultdict(list)
        self._pods = [
            pod for pod in pods if pod.get("status", {}).get("phase") not in ("Succeeded", "Failed")
        ]
        for pod in self._pods:
            if pod["spec"].get("nodeName"):
                self.pods_on[pod["spec"]["nodeName"]].append(pod)
            for label in labels_of(pod).items():
                self._labelled[label].append(pod)

    def by_node(self):
        return ((node, self.pods_on.get(name, ())) for name, node in self.nodes.items())

    def pairs(self):
        return ((pod, node) for node, pods in self.by_node() for pod in pods)

    def node_of(self, pod):
        return self.nodes.get(pod["spec"].get("nodeName"))

    def selected(self, selector):
        """The pods, bound or not and of any namespace, that a label selector matches."""
        if selector is None:
            return []
        lists = (self._labelled[label] for label in selector.get("matchLabels", {}).items())
        likely = min(lists, key=len, default=self._pods)
        return [pod for pod in likely if selects(selector, labels_of(pod))]


def name_of(obj):
    return "/".join(filter(None, (obj["metadata"].get("namespace"), obj["metadata"]["name"])))


def labels_of(obj):
    return obj["metadata"].get("labels", {})


def selects(selector, labels):
    return selector.get("matchLabels", {}).items() <= labels.items() and all(
        _holds(expression, labels) for expression in selector.get("matchExpressions", ())
    )


def meets_node_selector(spec, node):
    return spec.get("nodeSelector", {}).items() <= labels_of(node).items()


def meets_node_affinity(spec, node):
    return admits(spec.get("affinity", {}).get("nodeAffinity", {}).get(REQUIRED), node)


def admits(required, node):
    """Whether a node selector, which may be absent, allows the node."""
    return not required or any(_term_holds(term, node) for term in required["nodeSelectorTerms"])


def untolerated(spec, node):
    present = list(node["spec"].get("taints", ()))
    if node["spec"].get("unschedulable"):
        present.append({"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"})
    return [
        taint
        for taint in present
        if taint["effect"] != "PreferNoSchedule"
        and not any(_tolerates(toleration, taint) for toleration in spec.get("tolerations", ()))
    ]


def _tolerates(toleration, taint):
    if toleration.get("effect") not in (None, "", taint["effect"]):
        return False
    if toleration.get("key") not in (None, "", taint["key"]):
        return False
    if toleration.get("operator") == "Exists":
        return True
    return toleration.get("value", "") == taint.get("value", "")


def _term_holds(term, node):
    labels, fields = labels_of(node), {"metadata.name": name_of(node)}
    verdicts = [_holds(expression, labels) for expression in term.get("matchExpressions", ())]
    verdicts += [_holds(expression, fields) for expression in term.get("matchFields", ())]
    return bool(verdicts) and all(verdicts)


def _holds(expression, labels):
    value, values = labels.get(expression["key"]), expression.get("values", ())
    match expression["operator"]:
        case "In":
            return value in values
        case "NotIn":
            return value not in values
        case "Exists":
            return value is not None
        case "DoesNotExist":
            return value is None
        case operator:
            if value is None or not value.removeprefix("-").isdecimal():
                return False
            return {"Gt": int(value) > int(values[0]), "Lt": int(value) < int(values[0])}[operator]
