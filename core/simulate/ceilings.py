"""Raising a quota the way an operator would: in the queue file, or on a namespace."""

import json
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from core.config.documents import load_documents
from core.config.namespaces import namespace_terms
from core.config.partition import EVERYONE, ROOT, Terms
from core.config.quotas import resource_name
from core.model import keys
from core.model.objects import Namespace
from core.model.quantity import format_amount
from core.queues.accounts import APPLICATIONS, Account
from core.queues.applications import Application
from core.queues.limits import holders
from core.queues.tree import Queue
from core.simulate.changes import put_queue_file
from core.simulate.manifests import Json
from core.simulate.stand_in import StandIn


class Ceiling(NamedTuple):
    """Where one cap is written."""

    place: str  # `queue`, `childtemplate`, `namespace`, `users` or `groups`.
    owner: str  # The queue's path, or the namespace's name.
    name: str  # Of the user or group.
    resource: str

    def __str__(self) -> str:
        what = "applications" if self.resource == APPLICATIONS else self.resource
        return {
            "queue": f"the max {what} of queue {self.owner}",
            "childtemplate": f"the max {what} in the childtemplate of queue {self.owner}",
            "namespace": f"the {what} quota in the annotations of namespace {self.owner}",
        }.get(self.place) or (
            f"the {what} limit of {self.place[:-1]} {self.name!r} in queue {self.owner}"
        )


def ceilings_of(application: Application) -> Iterator[tuple[Ceiling, Account]]:
    for queue in application.queue.lineage:
        for resource in queue.account.caps:
            yield _of_queue(queue, resource), queue.account
    limits = zip(holders(application.queue, application.user), application.limits, strict=True)
    for (queue, kind, name), account in limits:
        written = queue.config.user_limits if kind == "User" else queue.config.group_limits
        for resource in account.caps:
            entry = name if name in written else EVERYONE
            yield Ceiling(f"{kind.lower()}s", queue.path, entry, resource), account


def _of_queue(queue: Queue, resource: str) -> Ceiling:
    if not queue.is_dynamic:
        return Ceiling("queue", queue.path, "", resource)
    if queue.namespace:
        quota = namespace_terms(queue.namespace, Terms()).quota
        if quota.max_applications if resource == APPLICATIONS else quota.max:
            return Ceiling("namespace", queue.namespace.name, "", resource)
    # A template is handed down as the same object, so its author is the highest that has it.
    authors = [each for each in queue.lineage if each.config.template is queue.config.template]
    return Ceiling("childtemplate", authors[-1].path, "", resource)


def raise_ceilings(cluster: StandIn, amounts: Mapping[Ceiling, int], queue_file: str) -> None:
    """Raises `InvalidInput` if that would not be valid, or `LookupError` if not in the file."""
    in_file = {ceiling: n for ceiling, n in amounts.items() if ceiling.place != "namespace"}
    if in_file:
        # The round trip gives each alias a value of its own.
        document = json.loads(json.dumps(load_documents(queue_file)))[0]
        for ceiling, amount in in_file.items():
            _raise_in_file(document, ceiling, amount)
        put_queue_file(cluster, json.dumps(document, ensure_ascii=False))
    for ceiling, amount in amounts.items():
        if ceiling not in in_file:
            _raise_on_namespace(cluster, ceiling, amount)


def _raise_on_namespace(cluster: StandIn, ceiling: Ceiling, amount: int) -> None:
    namespace = cluster.all(Namespace)[ceiling.owner]
    if ceiling.resource == APPLICATIONS:
        annotation = {keys.NAMESPACE_MAX_APPS: str(amount)}
    else:
        caps = {**namespace_terms(namespace.metadata, Terms()).quota.max, ceiling.resource: amount}
        written = {name: format_amount(name, cap) for name, cap in caps.items()}
        annotation = {keys.NAMESPACE_QUOTA: json.dumps(written)}
    cluster.patch(namespace, {"metadata": {"annotations": annotation}})


def _raise_in_file(document: Json, ceiling: Ceiling, amount: int) -> None:
    partition = _named(_field(document, "partitions"), "default", unnamed="default")
    top = _field(partition, "queues")
    has_root = len(top) == 1 and _name(top[0]) == ROOT
    queue = top[0] if has_root else {"queues": top}
    for level in ceiling.owner.split(".")[1:]:
        queue = _named(_field(queue, "queues"), level)
    if ceiling.place in ("users", "groups"):
        entries = _field(queue, "limits") or []
        entries = (
            [*entries, *(_field(partition, "limits") or [])] if ceiling.owner == ROOT else entries
        )
        for entry in entries:
            if ceiling.name in map(str.strip, _field(entry, ceiling.place) or ()):
                _set(entry, _field(entry, "maxresources"), ceiling.resource, amount)
        return
    terms = _field(queue, "childtemplate") if ceiling.place == "childtemplate" else queue
    _set(terms, _field(_field(terms, "resources"), "max"), ceiling.resource, amount)


def _set(owner: Json, caps: Json | None, resource: str, amount: int) -> None:
    if resource == APPLICATIONS:
        owner |= {key: str(amount) for key in owner if key.lower() == "maxapplications"}
    elif caps:
        caps |= {k: format_amount(resource, amount) for k in caps if resource_name(k) == resource}


def _field(node: Json | None, key: str) -> Any:
    return next((value for name, value in (node or {}).items() if name.lower() == key), None)


def _name(node: Json) -> str:
    return str(_field(node, "name") or "").strip().lower()


def _named(nodes: list[Json] | None, name: str, unnamed: str = "") -> Json:
    return {_name(node) or unnamed: node for node in nodes or ()}[name]
