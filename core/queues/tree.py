"""The queues. A queue outlives its place in the file for as long as it holds applications."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

from core.config.namespaces import namespace_terms
from core.config.partition import ROOT, QueueConfig, Terms
from core.model.errors import InvalidInput
from core.model.objects import Meta
from core.queues.accounts import Account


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
        self.is_dropped = False
        # For a dynamic leaf, the namespace whose annotations it follows.
        self.namespace: Meta | None = None

    @property
    def is_draining(self) -> bool:
        return any(queue.is_dropped for queue in self.lineage)

    def set_terms(self, terms: Terms) -> None:
        self.terms = terms
        self.account.set_quota(terms.quota)


class QueueTree:
    def __init__(self) -> None:
        self.root = Queue(ROOT, None, QueueConfig(is_parent=True))
        self._by_path = {ROOT: self.root}

    def __iter__(self) -> Iterator[Queue]:
        """Each parent comes ahead of its children."""
        return iter(list(self._by_path.values()))

    def get(self, path: str) -> Queue | None:
        return self._by_path.get(path)

    def nearest(self, path: str) -> Queue:
        """The queue at a path under the root, or else its closest ancestor."""
        while path not in self._by_path:
            path = path.rpartition(".")[0]
        return self._by_path[path]

    def configure(self, configs: Mapping[str, QueueConfig]) -> None:
        for path, config in configs.items():
            queue = self.get(path) or self._add(path, config)
            queue.config, queue.is_dynamic, queue.is_dropped = config, False, False
            queue.set_terms(config.terms)
        for queue in self:
            if queue.is_dynamic:
                self._inherit(queue)
            elif queue.path not in configs:
                queue.is_dropped = True
        for queue in reversed(list(self)):
            self.prune(queue)

    def grow(self, path: str, *, is_parent: bool = False) -> Queue:
        """The queue at a path, made as a dynamic one, with its ancestors, if it is missing."""
        if (queue := self.get(path)) is None:
            self.grow(path.rpartition(".")[0], is_parent=True)
            queue = self._add(path, QueueConfig(is_parent=is_parent))
            queue.is_dynamic = True
            self._inherit(queue)
        return queue

    def follow(self, queue: Queue, namespace: Meta) -> bool:
        """Take a dynamic leaf's terms from a namespace. Says whether they changed."""
        before, queue.namespace = queue.terms, namespace
        self._inherit(queue)
        return queue.terms != before

    def prune(self, queue: Queue) -> None:
        """Remove a queue, and then its ancestors, while neither the file nor work needs them."""
        for each in queue.lineage:
            if each.applications or each.children or not (each.is_dynamic or each.is_dropped):
                return
            if each.parent and self._by_path.pop(each.path, None):
                del each.parent.children[each.path]

    def _add(self, path: str, config: QueueConfig) -> Queue:
        parent = self._by_path[path.rpartition(".")[0]]
        queue = self._by_path[path] = parent.children[path] = Queue(path, parent, config)
        return queue

    def _inherit(self, queue: Queue) -> None:
        assert queue.parent
        template = queue.parent.config.template
        queue.config = QueueConfig(queue.config.is_parent, template=template)
        if queue.config.is_parent:
            return
        # A broken annotation admits no new work. What already runs keeps the terms that it had.
        with suppress(InvalidInput):
            queue.set_terms(namespace_terms(queue.namespace or Meta(), template))
