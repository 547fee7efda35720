"""Our pods that are in no queue, kept so that a change looks only at those it could let in."""

from collections.abc import Callable, Hashable
from typing import NamedTuple

from core.model.multimap import Multimap
from core.model.reasons import Refusal
from core.model.tracked import TrackedPod
from core.model.users import User

# A namespace and an application id.
Name = tuple[str, str]


class Plea(NamedTuple):
    """What pods of one namespace asked, and the answer. With none, the namespace is unseen."""

    user: User
    requested: str
    refusal: Refusal | None
    # The PodGroup that asks on their behalf.
    group: Hashable = None


class Outsiders:
    def __init__(self) -> None:
        self._filed: dict[TrackedPod, tuple[Name, Plea]] = {}
        self._by_name: Multimap[Name, TrackedPod] = Multimap()
        self._by_namespace: dict[str, Multimap[Plea, TrackedPod]] = {}
        self._doubted_namespaces: dict[str, None] = {}
        self._invited: dict[Name, None] = {}

    @property
    def is_stale(self) -> bool:
        return bool(self._doubted_namespaces or self._invited)

    def add(self, pod: TrackedPod, name: Name, plea: Plea) -> None:
        self._filed[pod] = name, plea
        self._by_name.add(name, pod)
        self._by_namespace.setdefault(name[0], Multimap()).add(plea, pod)

    def discard(self, pod: TrackedPod) -> None:
        if pod in self._filed:
            name, plea = self._filed.pop(pod)
            self._by_name.remove(name, pod)
            self._by_namespace[name[0]].remove(plea, pod)
            if not self._by_namespace[name[0]]:
                del self._by_namespace[name[0]]

    def doubt(self, namespace: str) -> None:
        if namespace in self._by_namespace:
            self._doubted_namespaces[namespace] = None

    def doubt_all(self) -> None:
        self._doubted_namespaces |= dict.fromkeys(self._by_namespace)

    def invite(self, name: Name) -> None:
        """An application of that name has a queue now."""
        if name in self._by_name:
            self._invited[name] = None

    def reconsider(self, place: Callable[[TrackedPod], object]) -> list[TrackedPod]:
        """The pods that would now get another answer."""
        found = {pod: None for name in self._invited for pod in self._by_name.get(name, ())}
        for namespace in self._doubted_namespaces:
            for plea, pods in self._by_namespace.get(namespace, Multimap()).items():
                if place(next(iter(pods))) != plea.refusal:
                    found |= pods
        self._invited.clear()
        self._doubted_namespaces.clear()
        return list(found)
