"""Putting each of our pods in an application and a queue, or keeping it outside with a reason.

A pod that names an application joins it, and so inherits its queue and user. Under a generated id
every pod is placed and checked alone. A bound pod goes where its Binding's annotations say.
"""

from functools import lru_cache, partial

from core.config.settings import Settings
from core.engine.books import Books
from core.engine.gangs.declared import absence, find, queue_wanted
from core.engine.outsiders import Outsiders, Plea
from core.engine.timers import Timers
from core.model import keys
from core.model.annotations import format_time, parse_time
from core.model.applications import (
    application_of,
    generated_application,
    is_generated,
    requested_queue,
)
from core.model.dialects import Reference, reference_in
from core.model.objects import Meta, Namespace
from core.model.placeholders import is_placeholder
from core.model.pods import Pod
from core.model.reasons import Reason, Refusal
from core.model.tracked import TrackedPod
from core.model.users import User, format_user, user_of
from core.queues.applications import Application, Key
from core.queues.rules import Applicant, is_path, place
from core.queues.tree import RECOVERY

# How long an application without pods waits for more, keeping its queue, user and age.
COMPLETING_SECONDS = 30
# Siblings are filed and bound one after another, so a few answers about their records are kept.
_RECENT = 64
_is_path = lru_cache(_RECENT)(is_path)
_parse_time = lru_cache(_RECENT)(parse_time)


class Membership:
    def __init__(self, books: Books, timers: Timers) -> None:
        self.settings = Settings()
        # Whether some queue's terms have changed since the engine last looked.
        self.has_new_terms = False
        self._ledger = books.ledger
        self._cluster = books.cluster
        self._witness = books.witness
        self._timers = timers
        self._outside = Outsiders()

    @property
    def is_stale(self) -> bool:
        return self._outside.is_stale or self.has_new_terms

    def is_ours(self, pod: TrackedPod) -> bool:
        return pod.pod.spec.scheduler_name in self.settings.scheduler_names

    def configure(self, settings: Settings) -> None:
        if settings.gangs_disabled != self.settings.gangs_disabled:
            self._outside.doubt_all()
        self.settings = settings
        if settings.partition != self._ledger.partition:
            self._ledger.configure(settings.partition)
            if self._cluster.sorting != settings.partition.node_sorting:
                self._cluster.sorting = settings.partition.node_sorting
            self._ledger.revise()
            self.has_new_terms = True
            self._outside.doubt_all()

    def namespace_changed(self, namespace: Meta) -> None:
        self._ledger.tree.namespace_changed(namespace)
        self.has_new_terms |= self._ledger.revise()
        self._outside.doubt(namespace.name)

    def group_changed(self, group: Meta) -> None:
        self._outside.doubt(group.namespace)

    def reconsider(self) -> list[TrackedPod]:
        """The pods outside that would now get another answer."""
        return self._outside.reconsider(self._place)

    def file(self, pod: TrackedPod, *, has_node: bool) -> Refusal | None:
        """File a pod that is neither charged nor waiting. One with a node is never refused."""
        recorded = _recorded_queue(pod.pod)
        if has_node and pod.queue and recorded in ("", pod.queue) and self.is_ours(pod):
            self._ledger.application_of[pod].has_run |= bool(recorded)
            return None
        self.leave(pod)
        if not self.is_ours(pod):
            return None
        meta = pod.pod.metadata
        pod.application = (recorded and meta.annotations.get(keys.BOUND_APPLICATION)) or (
            application_of(meta, unique=self.settings.unique_application_ids)
        )
        name = (meta.namespace, pod.application)
        application = self._ledger.applications.get(name)
        if application is None:
            path = recorded or self._place(pod)
            if not isinstance(path, str) and not has_node:
                wish = requested_queue(meta)
                self._outside.add(pod, name, Plea(_user(pod), wish, path, _queue_source(meta)))
                return path
            application = self._open(pod, path if isinstance(path, str) else RECOVERY)
        self._join(pod, application)
        return None

    def misplaced(self, pod: Pod) -> Application | None:
        """Its application, if nothing of that runs and the pod records another queue or user."""
        notes, recorded = pod.metadata.annotations, _recorded_queue(pod)
        name = pod.metadata.namespace, notes.get(keys.BOUND_APPLICATION, "")
        if not recorded or (found := self._ledger.applications.get(name)) is None or found.used:
            return None
        user = user_of(pod.metadata, keys.BOUND_USER) if keys.BOUND_USER in notes else found.user
        return None if (found.queue.path, found.user) == (recorded, user) else found

    def close(self, application: Application) -> None:
        self._timers.cancel(application)
        self._finish(application)

    def leave(self, pod: TrackedPod) -> None:
        pod.queue = pod.application = ""
        if application := self._ledger.application_of.pop(pod, None):
            application.pods -= 1
            if not application.pods:
                finish = partial(self._finish, application)
                self._timers.after(COMPLETING_SECONDS, application, finish)
        else:
            self._outside.discard(pod)

    def record(self, pod: TrackedPod) -> dict[str, str]:
        """The annotations for its Binding, which `file` reads back after a restart."""
        application = self._ledger.application_of.get(pod)
        if application is None:
            return {}
        application.has_run = True
        return _record(pod.queue, pod.application, application.user, application.submitted)

    def next_queue(self, pod: TrackedPod, requested: str | None = None) -> str | Refusal:
        """Where the rules would put a new application like its own, or one asking for another."""
        meta = pod.pod.metadata
        wish = queue_wanted(self._cluster, meta) if requested is None else requested
        applicant = Applicant(_user(pod), self._namespace(meta), wish)
        return place(self._ledger.partition.rules, self._ledger.tree, applicant)

    def _place(self, pod: TrackedPod) -> str | Refusal | None:
        """Watches have no order, and a namespace may carry a quota, so its pods wait for it."""
        meta = pod.pod.metadata
        if meta.namespace not in self._cluster.objects(Namespace) and not pod.pod.spec.node_name:
            return None
        source = None if pod.node or pod.pod.spec.node_name else _queue_source(meta)
        if source and not self.settings.gangs_disabled and not find(self._cluster, source):
            return Refusal(Reason.WAITING_FOR_GANG, absence(source))
        return self.next_queue(pod)

    def _namespace(self, pod: Meta) -> Meta:
        namespace = self._cluster.objects(Namespace).get(pod.namespace)
        return namespace.metadata if namespace else Meta(name=pod.namespace)

    def _open(self, pod: TrackedPod, path: str) -> Application:
        meta, user, tree = pod.pod.metadata, _user(pod), self._ledger.tree
        name = (meta.namespace, pod.application)
        is_shared = pod.application == generated_application(meta.namespace, unique=False)
        key: Key = (*name, user, path) if is_shared else name
        if application := self._ledger.applications.get(key):
            return application
        if (queue := tree.get(path)) is None or (queue.is_dynamic and queue.is_dropped):
            # A running pod's queue that no rule would make again was dropped from the file.
            queue = tree.grow(path, is_dropped=self._place(pod) != path)
            self._outside.doubt_all()
        if queue.is_dynamic and queue.terms == queue.config.template:
            tree.follow(queue, self._namespace(meta))
            self.has_new_terms |= self._ledger.revise()
        if not is_shared:
            self._outside.invite(name)
        return self._ledger.open(key, user, queue, meta.created)

    def _join(self, pod: TrackedPod, application: Application) -> None:
        self._timers.cancel(application)
        self._ledger.application_of[pod] = application
        pod.queue = application.queue.path
        application.pods += 1
        meta = pod.pod.metadata
        if not application.originator and not is_generated(meta) and not is_placeholder(meta):
            application.originator = meta.uid
        pod.is_originator = application.originator == meta.uid
        application.has_run |= bool(pod.pod.spec.node_name)
        application.submitted = min(application.submitted, _submitted(pod))

    def _finish(self, application: Application) -> None:
        self._ledger.close(application)
        self._witness.application_finished(application)
        if self._ledger.tree.get(application.queue.path) is None:
            self._outside.doubt_all()


def arrival_order(pod: Pod) -> tuple[bool, float, str]:
    """An application's first pod fixes its queue and user, and a record beats a new placement."""
    meta = pod.metadata
    return not (pod.spec.node_name and keys.BOUND_QUEUE in meta.annotations), meta.created, meta.key


def _queue_source(pod: Meta) -> Reference | None:
    """The PodGroup that says which queue the pod asks for, if it does not say so itself."""
    if keys.VOLCANO_GROUP not in pod.annotations or requested_queue(pod):
        return None
    return reference_in(pod)


def _recorded_queue(pod: Pod) -> str:
    """The webhook lets only the scheduler write it."""
    path = pod.metadata.annotations.get(keys.BOUND_QUEUE, "")
    return path if pod.spec.node_name and _is_path(path) else ""


def _user(pod: TrackedPod) -> User:
    meta = pod.pod.metadata
    is_recorded = pod.pod.spec.node_name and keys.BOUND_USER in meta.annotations
    return user_of(meta, keys.BOUND_USER if is_recorded else keys.USER_INFO)


def _submitted(pod: TrackedPod) -> float:
    meta = pod.pod.metadata
    if pod.pod.spec.node_name and (time := _parse_time(meta.annotations.get(keys.BOUND_SUBMITTED))):
        return min(time, meta.created)
    return meta.created


@lru_cache(_RECENT)
def _record(queue: str, application: str, user: User, submitted: float) -> dict[str, str]:
    return {
        keys.BOUND_QUEUE: queue,
        keys.BOUND_APPLICATION: application,
        keys.BOUND_USER: format_user(user),
        keys.BOUND_SUBMITTED: format_time(submitted) or "",
    }
