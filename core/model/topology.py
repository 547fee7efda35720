"""How close a gang's members want to be: in one domain of a node label, such as a rack."""

from collections.abc import Hashable, Mapping
from typing import NamedTuple

from core.model import keys
from core.model.annotations import word_in
from core.model.errors import InvalidInput
from core.model.labels import check_label_key

FOR_THE_GANG = (keys.TOPOLOGY_REQUIRED, keys.TOPOLOGY_PREFERRED)
FOR_A_POD_SET = (keys.KUEUE_REQUIRED, keys.KUEUE_PREFERRED)


class Topology(NamedTuple):
    """Node labels, of which one may be empty."""

    required: str
    preferred: str

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(filter(None, self))


class PodSet(NamedTuple):
    """The members that share a domain: a whole gang, or one of Kueue's pod sets in it."""

    gang: Hashable
    name: str
    topology: Topology


def topology_in(annotations: Mapping[str, str], names: tuple[str, str]) -> Topology | None:
    if names[0] not in annotations and names[1] not in annotations:
        return None
    topology = Topology(*(word_in(annotations, name) for name in names))
    return topology if any(topology) else None


def check_topology(annotations: Mapping[str, str]) -> None:
    for name in (*FOR_THE_GANG, *FOR_A_POD_SET):
        if name in annotations and (label := word_in(annotations, name)):
            try:
                check_label_key(label)
            except InvalidInput as error:
                raise InvalidInput(f"{name} must name one node label: {error}") from None
