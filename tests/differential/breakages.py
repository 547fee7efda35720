"""Ways to break Corral's rules one at a time, to show that the comparison would notice.

Each is a context manager that gives the function with which a replay is to decode objects.
"""

from contextlib import contextmanager
from functools import partial
from unittest.mock import patch

from msgspec.structs import replace

from core.model import queries, resources, selectors
from core.model.devices import DeviceRequest
from core.model.pods import Container
from core.model.storage import PersistentVolumeClaim
from core.placement import choice, holds
from core.placement.devices import asks
from core.placement.filters import FILTERS, host_ports, pod_affinity, spread
from core.placement.storage import stock
from tests.differential import dice, storage
from tests.world import decode

# Fields, labels and annotations that Corral is made to overlook, wherever in the object they are.
_OVERLOOKED = {
    "Pod": (
        *("overhead", "initContainers", "restartPolicy"),
        *("containerStatuses", "initContainerStatuses", "allocatedResources", "conditions"),
        *("tolerations", "effect", "value", "nodeSelector", "nodeAffinity", "matchFields"),
        *("hostIP", "protocol", "namespaces", "namespaceSelector", "deletionTimestamp"),
        *("maxSkew", "minDomains", "matchLabelKeys", "whenUnsatisfiable"),
        *("nodeAffinityPolicy", "nodeTaintsPolicy", "nominatedNodeName", "priority"),
        *("ephemeral", "readOnly", "awsElasticBlockStore", "gcePersistentDisk", "iscsi", "rbd"),
    ),
    "Namespace": ("labels",),
    "PersistentVolumeClaim": (
        *("selector", "volumeMode", "volumeAttributesClassName", "accessModes", "requests"),
        *("deletionTimestamp", "phase", "ownerReferences"),
        *(storage.SELECTED_NODE, storage.BETA_CLASS),
    ),
    "PersistentVolume": (
        *("nodeAffinity", "claimRef", "deletionTimestamp", "volumeHandle"),
        *(dice.BETA_ZONE, dice.REGION),
    ),
    "StorageClass": ("allowedTopologies", "volumeBindingMode"),
    "CSIDriver": ("storageCapacity",),
    "CSIStorageCapacity": ("maximumVolumeSize", "capacity"),
    "VolumeAttachment": ("source",),
    "DeviceClass": ("selectors",),
    "ResourceSlice": ("generation", "nodeSelector", "allNodes", "capacity"),
    "ResourceClaim": (
        *("selectors", "count", "allocationMode", "constraints"),
        *("results", "nodeSelector", "adminAccess"),
    ),
}


@contextmanager
def _patched(owner, name, wrong):
    """`wrong` is given the right implementation as its first argument."""
    right = getattr(owner, name)
    if isinstance(right, property):
        replacement = property(partial(wrong, right.fget))
    else:

        def replacement(*args, **kwargs):
            return wrong(right, *args, **kwargs)

    with patch.object(owner, name, replacement):
        yield decode


@contextmanager
def _without_filter(check):
    lists = ("FILTERS", "NODE_FILTERS", "_OTHER_FILTERS")
    rest = {name: [each for each in getattr(choice, name) if each is not check] for name in lists}
    with patch.multiple(choice, **rest):
        yield decode


@contextmanager
def _overlooking(kind, field):
    def without(json):
        if isinstance(json, dict):
            return {key: without(value) for key, value in json.items() if key != field}
        return [without(each) for each in json] if isinstance(json, list) else json

    yield lambda json: decode(without(json) if json["kind"] == kind else json)


def _lenient_integer(_, text):
    return int(text) if text and text.replace("_", "").isdigit() else None


def _first_term_only(right, each):
    return right(list(each)[:1])


def _counts_terminating(right, *args):
    return replace(right(*args), skips_terminating=False)


def _each_claim_alone(right, self, claims):
    return [ranks for claim in claims for ranks in right(self, [claim])]


def _ignores_equal_priority(right, priority, *args):
    return right(priority - 1, *args)


_MISTAKES = {
    "pod-level requests count for nothing": (resources, "_pod_level", lambda *_, **__: {}),
    "every init container is a sidecar": (Container, "is_sidecar", lambda *_: True),
    "Gt and Lt read numbers as Python does": (selectors, "_int64", _lenient_integer),
    "affinity needs only its first term's pods": (queries, "_all_of", _first_term_only),
    "a null selector matches every pod": (
        queries,
        "requirements_of",
        lambda right, selector: right(selector) if selector else (),
    ),
    "the first pod of a group finds no node": (
        pod_affinity,
        "facts_of",
        lambda right, meta: right(replace(meta, labels={})),
    ),
    "spread leaves out the pod itself": (
        spread,
        "facts_of",
        lambda right, meta: right(replace(meta, labels={}, namespace="")),
    ),
    "spread counts terminating pods": (spread, "peers_of", _counts_terminating),
    "spread counts nodes that lack another constraint's key": (
        spread,
        "counted_nodes",
        lambda right, table, pod, rule, _: right(table, pod, rule, table.present),
    ),
    "a nomination does not hold against its own priority": (
        holds,
        "_keeps_out",
        _ignores_equal_priority,
    ),
    "a claim is bound once it names a volume": (
        PersistentVolumeClaim,
        "is_bound",
        lambda _, claim: bool(claim.spec.volume_name),
    ),
    "two claims may take one volume": (stock.Stock, "_match", _each_claim_alone),
    "two requests may take one device": (
        asks.Ask,
        "_plenty",
        lambda _, ask: ask.nodes_if_emptied(),
    ),
    "only the first option is tried": (
        DeviceRequest,
        "options",
        lambda right, request: dict(list(right(request).items())[:1]),
    ),
    "a constraint binds every request": (asks, "applies_to", lambda *_: True),
}


@contextmanager
def _no_wildcard_address():
    with patch.object(host_ports, "ANY_ADDRESS", "none"):
        yield decode


# The sandbox's kube-scheduler has none of these rules.
_OURS_ALONE = ("unsupported", "topology", "device_resources", "node_features", "volume_drivers")

BREAKAGES = {
    **{
        f"no {check.__module__.rpartition('.')[2]}.{check.__name__}": partial(
            _without_filter, check
        )
        for check in FILTERS
        if check.__module__.rpartition(".")[2] not in _OURS_ALONE
    },
    **{name: partial(_patched, *how) for name, how in _MISTAKES.items()},
    "0.0.0.0 is an address like any other": _no_wildcard_address,
    **{
        f"overlooks {field} in a {kind}": partial(_overlooking, kind, field)
        for kind, fields in _OVERLOOKED.items()
        for field in fields
    },
}
