"""Devices that the same nodes reach form a *site*: one node's own, or those of one node selector.

Most sites differ only in attributes that a selector does not read, such as a UUID. Those have one
`Look`, and what is found for one of them holds for all.
"""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

from core.model.devices import Attribute, Device, DeviceId
from core.model.selectors import NodeSelector
from core.model.taints import Taint
from core.placement.devices.selectors import LOOKUP, Reads, seen_of

# A node's name, a selector, or `None` for every node.
Reach = str | NodeSelector | None


@dataclass(slots=True, eq=False)
class Site:
    number: int
    reach: Reach
    # By driver and pool. A pool that is not all there is `None`.
    pools: dict[tuple[str, str], list["Offer"] | None] = field(default_factory=dict)
    stamp: int = 0
    # Those of all its pools, and `as_mask` of which are free. `Inventory.match` sets both.
    offers: list["Offer"] = field(default_factory=list)
    free: int = 0


@dataclass(slots=True, eq=False)
class Offer:
    id: DeviceId
    device: Device
    site: Site
    # Its own, and those of the rules that select it.
    taints: tuple[Taint, ...]
    # The field for which Corral cannot give it out.
    flaw: str

    def attribute(self, qualified: str) -> Attribute | None:
        domain, _, name = qualified.partition("/")
        known = self.device.attributes
        return known.get(qualified) or (known.get(name) if domain == self.id[0] else None)


def as_mask(flags: Iterable[bool] | bytes) -> int:
    return int.from_bytes(bytes(flags))


class Look:
    """Only its identity matters."""


class Looks(dict[Site, Look]):
    """Each site's look to one who reads only so much. A site that changes must be taken out."""

    def __init__(self, reads: Reads) -> None:
        self._reads = reads
        self._known: WeakValueDictionary[Hashable, Look] = WeakValueDictionary()
        # On all the sites so far.
        self.spent = 0

    def __missing__(self, site: Site) -> Look:
        seen = [seen_of(self._reads, each.id[0], each.device) for each in site.offers]
        self.spent += sum(map(len, seen)) * LOOKUP // 2 + len(seen) * LOOKUP * 2
        marks = [(each.taints, each.flaw) for each in site.offers]
        look = self[site] = self._known.setdefault(
            (None in site.pools.values(), *seen, *marks), Look()
        )
        return look
