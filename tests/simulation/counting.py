"""What stored pods ask for and use."""

from collections import Counter

from tests.simulation.cluster import APPLICATION, QUEUE
from tests.simulation.quotas import BOB, LEAVES, lineage
from tests.simulation.store import node_of, notes_of

_USER = "yunikorn.apache.org/user.info"


def request_of(pod):
    requests = pod["spec"]["containers"][0]["resources"]["requests"]
    return {name: int(amount) for name, amount in requests.items()}


def leaf_of(pod):
    """Another scheduler's pod has none."""
    return pod["metadata"].get("labels", {}).get(QUEUE)


def payers_of(pod):
    """The queues and the user whose quotas it counts against."""
    if not (leaf := leaf_of(pod)):
        return ()
    return (*lineage(leaf), *[BOB] * (BOB in notes_of(pod)[_USER]))


def slot_holders(pods):
    """The applications that count against the one limit on their number."""
    held = (pod for pod in pods if node_of(pod) and leaf_of(pod) == LEAVES[2])
    return {pod["metadata"]["labels"][APPLICATION] for pod in held}


def usage(placements):
    """By node or queue and resource, given pairs of a pod and its node."""
    used = Counter()
    for pod, node in placements:
        for resource, amount in request_of(pod).items():
            for payer in (node, *payers_of(pod)):
                used[payer, resource] += amount
    return used


def allocatable(node, resource):
    return int(node["status"]["allocatable"].get(resource, 0))


def selects(pod, node):
    return pod["spec"].get("nodeSelector", {}).items() <= node["metadata"]["labels"].items()
