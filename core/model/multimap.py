"""A dict of ordered sets that keeps no empty one."""

from collections.abc import Hashable
from typing import TypeVar

_Key = TypeVar("_Key", bound=Hashable)
_Item = TypeVar("_Item", bound=Hashable)


class Multimap(dict[_Key, dict[_Item, None]]):
    def add(self, key: _Key, item: _Item) -> None:
        self.setdefault(key, {})[item] = None

    def remove(self, key: _Key, item: _Item) -> None:
        del self[key][item]
        if not self[key]:
            del self[key]

    def at(self, key: _Key) -> list[_Item]:
        """A copy, so that a loop over it may add and remove."""
        return list(self.get(key, ()))
