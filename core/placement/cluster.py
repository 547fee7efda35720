"""Everything that filters and scores may read: nodes, the pods on them, and other objects."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from typing import Any, TypeVar

from core.config.partition import NodeSorting
from core.model.nodes import Node
from core.model.objects import ApiObject, Namespace
from core.model.tracked import TrackedPod
from core.placement.table import NodeTable, Row


class Index:
    """What a rule keeps up to date so as not to search. `Cluster.index` makes and feeds it."""

    def __init__(self, cluster: "Cluster") -> None:
        self.cluster = cluster

    def count(self, pod: TrackedPod, row: Row, sign: int) -> None:
        """A pod was charged to a row (+1) or released from it (-1)."""

    def changed(self, old: ApiObject | None, new: ApiObject | None) -> None:
        """An object other than a pod came, changed or went."""


_Index = TypeVar("_Index", bound=Index)
_Object = TypeVar("_Object", bound=ApiObject)


class Cluster:
    def __init__(self) -> None:
        self.table = NodeTable()
        self.sorting = NodeSorting()
        # What has happened that could help a refused pod: a `Row` that may take more, a kind of
        # object or a `(kind, key)` that changed, or a topic of some index's own.
        self.news: list[Hashable] = []
        self._objects: defaultdict[type[ApiObject], dict[str, Any]] = defaultdict(dict)
        self._indexes: dict[type[Index], Any] = {}
        self._counters: list[Index] = []

    def objects(self, kind: type[_Object]) -> Mapping[str, _Object]:
        """The stored objects of a kind, by `Meta.key`."""
        return self._objects[kind]

    def namespace_labels(self, name: str) -> Mapping[str, str]:
        namespace = self.objects(Namespace).get(name)
        return namespace.metadata.labels if namespace else {}

    def index(self, kind: type[_Index]) -> _Index:
        """The one index of that kind. On first use it is told of all that is already there."""
        index: _Index | None = self._indexes.get(kind)
        if index is None:
            index = self._indexes[kind] = kind(self)
            if kind.count is not Index.count:
                self._counters.append(index)
            for objects in list(self._objects.values()):
                for each in objects.values():
                    index.changed(None, each)
            for row in self.table.by_name.values():
                for pod in row.pods:
                    index.count(pod, row, +1)
        return index

    def charge(self, pod: TrackedPod, node: str) -> None:
        pod.node = node
        self._count(pod, self.table.row_for(node), +1)

    def release(self, pod: TrackedPod) -> None:
        row = self.table.by_name[pod.node]
        self._count(pod, row, -1)
        pod.node = ""
        self.news.append(row)
        self.table.drop_if_unused(row)

    def put(self, kind: type[ApiObject], key: str, new: ApiObject | None) -> None:
        """Store an object, or forget it given `None`."""
        objects = self._objects[kind]
        old = objects.pop(key, None)
        if new is not None:
            objects[key] = new
        if kind is Node:
            self._put_node(key, old, objects.get(key))
        else:
            self.news += (kind, (kind, key))
        for index in list(self._indexes.values()):
            index.changed(old, new)

    def _put_node(self, name: str, old: Node | None, new: Node | None) -> None:
        row = self.table.row_for(name)
        if old and new and new.places_like(old):
            row.node = new
            return
        self.table.set_node(row, new)
        self.table.drop_if_unused(row)
        self.news += (Node, row)

    def _count(self, pod: TrackedPod, row: Row, sign: int) -> None:
        self.table.count(pod, row, sign)
        for index in self._counters:
            index.count(pod, row, sign)
