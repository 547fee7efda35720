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
from core.placement.devices.selectors import Reads, seen_of

# A node's name, a selector, or `None` for every node.
Reach = str | NodeSelector | None

_KEPT_COLUMNS = 48
# In the units of `vetting`. A site itself takes as long as this many values.
_A_VALUE = 3
_VALUES_A_SITE = 16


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


class Looks:
    """Sites are told apart once for each attribute, so a new combination of those costs little."""

    def __init__(self) -> None:
        # By the spellings of one name; with none, by what is not an attribute; or by all there is.
        self._columns: dict[Reads, _Column] = {}
        # On all that it was asked so far.
        self.spent = 0

    def of(self, sites: list[Site], reads: Reads) -> list[Hashable]:
        """Equal for the sites that look alike to one who reads only so much."""
        spellings: dict[str, list[str]] = {}
        for name in reads or ():
            spellings.setdefault(name.rpartition("/")[2], []).append(name)
        keys: list[Reads] = [None] if reads is None else [*map(tuple, spellings.values())]
        return list(zip(*[self._column(sites, key) for key in ((), *keys)], strict=True))

    def forget(self, site: Site) -> None:
        """Its devices have changed."""
        for column in self._columns.values():
            column.pop(site, None)

    def _column(self, sites: list[Site], key: Reads) -> list[Look]:
        if (column := self._columns.pop(key, None)) is None:
            column = _Column(key)
            if len(self._columns) >= _KEPT_COLUMNS:
                del self._columns[next(iter(self._columns))]
        self._columns[key] = column
        before, looks = column.values_read, list(map(column.__getitem__, sites))
        self.spent += (column.values_read - before + len(sites)) * _A_VALUE
        return looks


class _Column(dict[Site, Look]):
    def __init__(self, names: Reads) -> None:
        self._names = names
        self._known: WeakValueDictionary[Hashable, Look] = WeakValueDictionary()
        self.values_read = 0

    def __missing__(self, site: Site) -> Look:
        seen: list[Hashable]
        if self._names is None:
            seen = [each for offer in site.offers for each in (*seen_of(None, "", offer.device), 0)]
            self.values_read += len(seen)
        elif self._names:
            maps = [
                m for each in site.offers for m in (each.device.attributes, each.device.capacity)
            ]
            seen = [values.get(name) for name in self._names for values in maps]
        else:
            seen = [v for each in site.offers for v in (each.id[0], each.taints, each.flaw)]
            seen.append(None in site.pools.values())
        self.values_read += len(seen) + _VALUES_A_SITE
        if (look := self._known.get(key := tuple(seen))) is None:
            look = self._known[key] = Look()
        self[site] = look
        return look
