"""The queues. A queue outlives its place in the file for as long as it holds applications."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

from core.config.namespaces import namespace_terms
from core.config.partition import ROOT, QueueConfig, Terms
from core.model.errors import InvalidInput
from core.model.multimap import Multimap
from core.model.objects import Meta
from core.queues.accounts import Account

# For pods that already run, but that no rule would admit. It has no quota.
RECOVERY = f"{ROOT}.@recovery@"


class Queue:
    def __init__(self, path: str, parent: "Queue | None", config: QueueConfig) -> None:
        self.path = path
        self.parent = parent
        # From here up to the root.
        self.lineage: tuple[Queue, ...] = (self, *parent.lineage) if parent else (self,)
        self.children: dict[str, Queue] = {}
        self.config = config
        self.terms = config.terms
        self.account = Account(f"Queue {path}", config.terms.quota)
        self.pending: dict[str, int] = {}
        self.applications = 0  # In this queue and all below it.
        self.is_dynamic = False
        # A dynamic one is dropped if it is there only for running pods, and no rule made it.
        self.is_dropped = False
        # For a dynamic leaf, the namespace whose annotations it follows.
        self.namespace: Meta | None = None

    @property
    def is_draining(self) -> bool:
        return any(queue.is_dropped for queue in self.lineage)


class QueueTree:
    def __init__(self) -> None:
        self.root = Queue(ROOT, None, QueueConfig(is_parent=True))
        self._by_path = {ROOT: self.root}
        self._followers: Multimap[str, Queue] = Multimap()
        # The queues whose terms have changed, with the old ones. Whoever acts on that empties it.
        self.revised: dict[Queue, Terms] = {}

    def __iter__(self) -> Iterator[Queue]:
        """Each parent comes ahead of its children."""
        return iter(list(self._by_path.values()))

    def get(self, path: str) -> Queue | None:
        return self._by_path.get(path)

    def nearest(self, path: str) -> Queue:
        """The queue that rules see at a path under the root, or else its closest ancestor."""
        while (queue := self.get(path)) is None or (queue.is_dynamic and queue.is_dropped):
            path = path.rpartition(".")[0]
        return queue

    def configure(self, configs: Mapping[str, QueueConfig]) -> None:
        for path, config in configs.items():
            queue = self.get(path) or self._add(path, config)
            queue.config, queue.is_dynamic, queue.is_dropped = config, False, False
            self._unfollow(queue)
            self._set_terms(queue, config.terms)
        for queue in self:
            if queue.is_dynamic:
                self._inherit(queue)
            elif queue.path not in configs:
                queue.is_dropped = True
        for queue in reversed(list(self)):
            self.prune(queue)

    def grow(self, path: str, *, is_dropped: bool = False, is_parent: bool = False) -> Queue:
        """The queue at a path, made as a dynamic one, with its ancestors, if it is missing."""
        if (queue := self.get(path)) is None:
            self.grow(path.rpartition(".")[0], is_dropped=is_dropped, is_parent=True)
            queue = self._add(path, QueueConfig(is_parent=is_parent))
            queue.is_dynamic, queue.is_dropped = True, is_dropped
            self._inherit(queue)
            self.revised.pop(queue, None)
        elif not is_dropped:
            for each in queue.lineage:
                each.is_dropped &= not each.is_dynamic
        return queue

    def follow(self, queue: Queue, namespace: Meta) -> None:
        """Take a dynamic leaf's terms from a namespace."""
        self._unfollow(queue)
        queue.namespace = namespace
        self._followers.add(namespace.name, queue)
        self._inherit(queue)
        if not queue.applications:
            self.revised.pop(queue, None)

    def namespace_changed(self, namespace: Meta) -> None:
        for queue in self._followers.at(namespace.name):
            self.follow(queue, namespace)

    def prune(self, queue: Queue) -> None:
        """Remove a queue, and then its ancestors, while neither the file nor work needs them."""
        for each in queue.lineage:
            if each.applications or each.children or not (each.is_dynamic or each.is_dropped):
                return
            if each.parent and self._by_path.pop(each.path, None):
                del each.parent.children[each.path]
                self._unfollow(each)

    def _add(self, path: str, config: QueueConfig) -> Queue:
        parent = self._by_path[path.rpartition(".")[0]]
        queue = self._by_path[path] = parent.children[path] = Queue(path, parent, config)
        return queue

    def _inherit(self, queue: Queue) -> None:
        assert queue.parent
        template = queue.parent.config.template
        queue.config = QueueConfig(queue.config.is_parent, template=template)
        if queue.config.is_parent or queue.path == RECOVERY:
            return
        # A broken annotation admits no new work. What already runs keeps the terms that it had.
        with suppress(InvalidInput):
            self._set_terms(queue, namespace_terms(queue.namespace or Meta(), template))

    def _set_terms(self, queue: Queue, terms: Terms) -> None:
        if terms != queue.terms:
            self.revised.setdefault(queue, queue.terms)
            queue.terms = terms
            queue.account.set_quota(terms.quota)

    def _unfollow(self, queue: Queue) -> None:
        if queue.namespace:
            self._followers.remove(queue.namespace.name, queue)
            queue.namespace = None
