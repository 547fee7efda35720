"""Where kube-scheduler departs from Kubernetes' own rules, and Corral does not follow it.

Each quirk edits copies of a probe, of the nominated pods and of the probe's claims, so that a
correct scheduler would answer as kube-scheduler does. It explains a disagreement only if Corral
then gives exactly kube-scheduler's set. `strays` are the pods bound to nodes that are gone.
"""

from tests.differential.pods import REQUIRED

_MARK = {"counted": "yes"}


def negative_namespace_selector(probe, nominees, claims, strays):
    """A pod's own selector that accepts a namespace with no labels is taken to accept them all."""
    for term in _required_terms(probe):
        selector = term.get("namespaceSelector", {})
        operators = {each["operator"] for each in selector.get("matchExpressions", ())}
        if operators and operators <= {"NotIn", "DoesNotExist"} and "matchLabels" not in selector:
            term["namespaceSelector"] = {}


def nominees_anti_affinity_skipped(probe, nominees, claims, strays):
    """The affinity filter is switched off before nominated pods are added, if it looks idle."""
    if not _required_terms(probe):
        for pod in nominees:
            pod["spec"].get("affinity", {}).pop("podAntiAffinity", None)


def empty_spread_selector_counts_nominees(probe, nominees, claims, strays):
    """It counts no running pod, but it does count nominated ones."""
    labels = probe["metadata"].get("labels", {})
    for constraint in probe["spec"].get("topologySpreadConstraints", ()):
        narrowed = any(key in labels for key in constraint.get("matchLabelKeys", ()))
        if constraint.get("labelSelector") == {} and not narrowed:
            constraint["labelSelector"] = {"matchLabels": _MARK}
            for pod in (probe, *nominees):
                pod["metadata"].setdefault("labels", {}).update(_MARK)


def nominees_exclusive_claim_skipped(probe, nominees, claims, strays):
    """Likewise the `ReadWriteOncePod` check, if no running pod has the claim."""
    _allow_sharing(claims, nominees)


def exclusive_claim_forgotten_with_its_node(probe, nominees, claims, strays):
    """A pod whose Node object is gone no longer keeps its `ReadWriteOncePod` claim to itself."""
    _allow_sharing(claims, strays)


def _allow_sharing(claims, pods):
    for claim in claims:
        shared = any(is_mounted(claim, pod) for pod in pods)
        if shared and claim["spec"]["accessModes"] == ["ReadWriteOncePod"]:
            claim["spec"]["accessModes"] = ["ReadWriteOnce"]


def is_mounted(claim, pod):
    meta = claim["metadata"]
    return meta["namespace"] == pod["metadata"]["namespace"] and any(
        volume.get("persistentVolumeClaim", {}).get("claimName") == meta["name"]
        for volume in pod["spec"].get("volumes", ())
    )


def _required_terms(pod):
    affinity = pod["spec"].get("affinity", {})
    kinds = ("podAffinity", "podAntiAffinity")
    return [term for kind in kinds for term in affinity.get(kind, {}).get(REQUIRED, ())]


QUIRKS = (
    negative_namespace_selector,
    nominees_anti_affinity_skipped,
    nominees_exclusive_claim_skipped,
    exclusive_claim_forgotten_with_its_node,
    empty_spread_selector_counts_nominees,
)
