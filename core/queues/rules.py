"""Placement rules: which queue a new application goes to, or why none will have it."""

from dataclasses import dataclass

from core.config.names import MAX_DEPTH, is_queue_name
from core.config.namespaces import namespace_terms
from core.config.partition import ROOT, Rule, Terms
from core.model import keys
from core.model.errors import InvalidInput, quoted
from core.model.objects import Meta
from core.model.reasons import Reason, Refusal
from core.model.users import User
from core.queues.tree import RECOVERY, QueueTree

FALLBACK = f"{ROOT}.default"

_RULES_NAMED = 8


@dataclass(frozen=True, slots=True)
class Applicant:
    user: User
    namespace: Meta
    requested: str


class _NoMatchError(Exception):
    """This rule passes; the next may match. `InvalidInput` rejects at once instead."""


def place(rules: tuple[Rule, ...], tree: QueueTree, applicant: Applicant) -> str | Refusal:
    """The path of a leaf, which may have yet to be made."""
    misses = []
    try:
        for rule in rules:
            try:
                return _admitted(_path(rule, tree, applicant), tree, applicant)
            except _NoMatchError as miss:
                misses.append(f"rule {rule.name}: {miss}")
        if tree.nearest(FALLBACK).path == FALLBACK:
            try:
                return _admitted(FALLBACK, tree, applicant)
            except _NoMatchError as miss:
                misses.append(str(miss))
    except InvalidInput as error:
        misses = [str(error)]
    why = "; ".join(misses[:_RULES_NAMED]) or "no valid queue file is in force"
    message = f"No queue admits user {quoted(applicant.user.name)} ({why})."
    return Refusal(Reason.QUEUE_REJECTED, message)


def is_path(path: str) -> bool:
    root, *levels = path.split(".", MAX_DEPTH)
    return root == ROOT and bool(levels) and all(map(is_queue_name, levels))


def _path(rule: Rule, tree: QueueTree, applicant: Applicant) -> str:
    if not rule.filter.passes(applicant.user):
        raise _NoMatchError("its filter leaves this user out")
    path = _value(rule, applicant).lower()
    is_full = path.startswith(f"{ROOT}.") or (rule.name == "fixed" and path == ROOT)
    if rule.name == "user" or not is_full:
        name = path if rule.name == "fixed" else path.replace(".", "_dot_")
        path = f"{_parent(rule.parent, tree, applicant) if rule.parent else ROOT}.{name}"
    if path != ROOT and not is_path(path):
        raise InvalidInput(f"{quoted(path)} is not a valid queue name")
    if f"{path}.".startswith(f"{RECOVERY}."):
        raise _NoMatchError(f"{RECOVERY} takes no submissions")
    nearest = tree.nearest(path)
    if nearest.path != path:
        if not rule.create:
            raise _NoMatchError(f"queue {path} does not exist")
        if not nearest.config.is_parent:
            raise InvalidInput(f"{path} cannot be made, since {nearest.path} is a leaf")
    return path


def _parent(rule: Rule, tree: QueueTree, applicant: Applicant) -> str:
    path = _path(rule, tree, applicant)
    if (nearest := tree.nearest(path)).path == path and not nearest.config.is_parent:
        raise InvalidInput(f"the parent rule yields {path}, which is a leaf")
    return path


def _value(rule: Rule, applicant: Applicant) -> str:
    match rule.name, rule.value:
        case "provided", _:
            value, missing = applicant.requested, "the pod names no queue"
        case "user", _:
            return applicant.user.name
        case "fixed", _:
            return rule.value
        case "tag", "namespace":
            return applicant.namespace.name
        case "tag", "namespace.parentqueue":
            value = applicant.namespace.annotations.get(keys.PARENT_QUEUE, "")
            missing = "the namespace names no parent queue"
        case _:
            value, missing = "", f"there is no tag {quoted(rule.value)}"
    if not value.strip():
        raise _NoMatchError(missing)
    return value.strip()


def _admitted(path: str, tree: QueueTree, applicant: Applicant) -> str:
    nearest = tree.nearest(path)
    if (queue := tree.get(path)) and queue.config.is_parent:
        raise _NoMatchError(f"{path} is a parent queue")
    if nearest.is_draining:
        raise _NoMatchError(f"queue {path} is draining")
    if not any(queue.config.acl.admits(applicant.user) for queue in nearest.lineage):
        raise _NoMatchError(f"no ACL lets this user submit to {path}")
    if nearest.is_dynamic or nearest.path != path:
        # A quota that cannot be read must not come to mean no quota.
        namespace_terms(applicant.namespace, Terms())
    return path
