"""`queues.yaml`, from its text to a `Partition`. Any error refuses the whole file."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from core.config import values
from core.config.documents import Node, as_flag, as_map, as_text, load_documents
from core.config.findings import Fields, Finding, Kind, Place, errors_in, summary
from core.config.partition import DEFAULT_PARTITION, NodeSorting, Partition
from core.config.placement_rules import read_rules
from core.config.queue_tree import read_tree
from core.config.quotas import note_spelling, resource_name
from core.model.errors import InvalidInput, quoted

_USED = "default"
_PARTITION_KEYS = (
    *("name", "queues", "placementrules", "limits"),
    *("nodesortpolicy", "preemption", "usergroupresolver"),
)
_POLICIES: dict[str, Any] = {"fair": "fair", "binpacking": "binpacking"}
_WEIGHT = re.compile(r"\+?([0-9]{1,15}(\.[0-9]{0,20})?|\.[0-9]{1,20})([eE][+-]?[0-9]{1,2})?")


@dataclass(frozen=True, slots=True)
class QueueFile:
    partition: Partition | None  # None if any finding is an error.
    findings: tuple[Finding, ...]


def parse_queue_file(text: str) -> Partition:
    """Raises `InvalidInput`, naming the queue, the field and the value."""
    file = check_queue_file(text)
    if file.partition is None:
        raise InvalidInput(summary(errors_in(file.findings)))
    return file.partition


# Room for the file in force, a bad one that came after it, and one that is proposed.
@lru_cache(maxsize=3)
def check_queue_file(text: str) -> QueueFile:
    place = Place()
    partition = None
    try:
        partition = _file(load_documents(text), place)
    except InvalidInput as error:
        place.error(str(error))
    return QueueFile(None if errors_in(place.findings) else partition, place.findings)


def _file(documents: list[Node], place: Place) -> Partition:
    if not documents:
        return DEFAULT_PARTITION
    if len(documents) > 1:
        raise InvalidInput(f"a queue file is one YAML document, and this has {len(documents)}")
    top = Fields(as_map(documents[0]), ("partitions", "checksum"), place)
    partitions: dict[str, Partition] = {}
    for node in map(as_map, top.items("partitions")):
        written = Fields(node, _PARTITION_KEYS, Place()).get("name", as_text, "")
        name = written.strip().lower() or _USED
        here = place if name == _USED else place.at(f"partition {quoted(written)}")
        if name in partitions:
            raise InvalidInput(f"two partitions have the name {quoted(name)}")
        if name != _USED:
            here.report(Kind.NO_EFFECT, f"pods use only the partition {_USED}")
        partitions[name] = _partition(Fields(node, _PARTITION_KEYS, here))
    if _USED not in partitions:
        raise InvalidInput(f"partitions: none has the name {_USED}, the only one that pods use")
    return partitions[_USED]


def _partition(fields: Fields) -> Partition:
    fields.get("name", as_text, "")
    fields.within("usergroupresolver", ("type",)).get("type", _check_resolver, None)
    queues = read_tree(fields)
    preemption = fields.within("preemption", ("enabled", "quotapreemptionenabled"))
    return Partition(
        queues,
        read_rules(fields, queues),
        _node_sorting(fields.within("nodesortpolicy", ("type", "resourceweights"))),
        preemption.get("enabled", as_flag, True),
        preemption.get("quotapreemptionenabled", as_flag, False),
    )


def _check_resolver(node: Node) -> None:
    if (text := as_text(node).strip()).lower() not in ("", "none"):
        raise InvalidInput(
            f"the resolver {quoted(text)} is not supported; remove it, and use the groups from "
            "Kubernetes authentication, which the webhook records on each pod"
        )


def _node_sorting(fields: Fields) -> NodeSorting:
    sorting = NodeSorting(fields.get("type", _policy, ""))
    place = fields.place.at("resourceweights")
    weights: dict[str, float] = {}
    for written, node in fields.map("resourceweights").items():
        try:
            name, text = resource_name(written), as_text(node).strip()
            if not _WEIGHT.fullmatch(text):
                raise InvalidInput(f"{written}: {quoted(text)} is not a number of zero or more")
            if weights.setdefault(name, float(text)) != float(text):
                raise InvalidInput(f"{name} is both {weights[name]} and {text}")
            note_spelling(written, name, place)
        except InvalidInput as error:
            place.error(str(error))
    # Weights alone set a policy too, and its type is YuniKorn's default.
    return NodeSorting(sorting.policy or "fair", weights) if weights else sorting


def _policy(node: Node) -> Any:
    text = as_text(node).strip()
    return text and values.choice(_POLICIES, text)
