"""`placementrules`, checked against the tree that they lead into."""

import re
from collections.abc import Mapping
from typing import Any

from core.config import values
from core.config.documents import Node, as_flag, as_text
from core.config.findings import Fields, Kind, Place
from core.config.names import MAX_DEPTH, is_name_among, not_a_name, queue_name
from core.config.partition import ROOT, Names, QueueConfig, Rule, RuleFilter
from core.config.patterns import compiled
from core.model.errors import InvalidInput, quoted

MAX_RULES = 1000

_KEYS = ("name", "value", "create", "parent", "filter")
_NAMES: dict[str, Any] = {name: name for name in ("provided", "user", "fixed", "tag")}
_DENIES = {"allow": False, "deny": True}
_TAGS = ("namespace", "namespace.parentqueue")
_PATTERN_SIGN = re.compile(r"[\^$*+?()\[{}|]")


def read_rules(partition: Fields, queues: Mapping[str, QueueConfig]) -> tuple[Rule, ...]:
    entries = partition.items("placementrules")
    if len(entries) > MAX_RULES:
        partition.place.error(f"{len(entries)} rules are more than the limit of {MAX_RULES}")
    rules = []
    for number, entry in enumerate(entries[:MAX_RULES], 1):
        place = partition.place.at(f"placement rule {number}")
        try:
            rules.append(rule := _rule(entry, place, 1))
            _check_target(rule, queues)
        except InvalidInput as error:
            place.error(str(error))
    return tuple(rules) or (Rule("provided"),)


def _rule(node: Node, place: Place, depth: int) -> Rule:
    if depth >= MAX_DEPTH:
        raise InvalidInput(f"its parents lead past the limit of {MAX_DEPTH} levels")
    fields = Fields(node, _KEYS, place)
    name = values.choice(_NAMES, fields.get("name", as_text, "").strip())
    value = fields.get("value", as_text, "").strip().lower()
    parent = None
    if fields.node("parent") is not None:
        parent = _rule(fields.node("parent"), place.at("parent"), depth + 1)
    if name in ("fixed", "tag") and not value:
        raise InvalidInput(f"the rule {name} needs a value")
    if name == "tag" and value not in _TAGS:
        place.report(Kind.WARNING, f"{quoted(value)} never matches; use {' or '.join(_TAGS)}")
    if name == "fixed":
        _check_fixed(value, parent, place)
    return Rule(name, value, fields.get("create", as_flag, False), parent, _filter(fields))


def _check_fixed(value: str, parent: Rule | None, place: Place) -> None:
    levels = [queue_name(level) for level in value.split(".", MAX_DEPTH - 1)]
    if levels[0] == ROOT and parent:
        raise InvalidInput(f"{quoted(value)} is a full path, so the rule can have no parent")
    if levels[0] != ROOT and value.startswith(ROOT):
        place.report(Kind.DIFFERS, f"{quoted(value)} is relative; to YuniKorn it is a full path")


def _filter(rule: Fields) -> RuleFilter:
    fields = rule.within("filter", ("type", "users", "groups"))
    written = fields.get("type", as_text, "").strip() or "allow"
    denies = fields.get("type", lambda _: values.choice(_DENIES, written), False)
    if denies and written != "deny":
        fields.place.report(Kind.DIFFERS, f"type {written} denies; in YuniKorn it allows")
    return RuleFilter(denies, _names(fields, "users"), _names(fields, "groups"))


def _names(fields: Fields, kind: str) -> Names | None:
    entries, place = fields.texts(kind), fields.place.at(kind)
    if len(entries) == 1 and _PATTERN_SIGN.search(entries[0]):
        place.read(entries[0], lambda node: compiled(as_text(node)), None)
        return Names(pattern=entries[0])
    valid = frozenset(name for name in entries if is_name_among(kind, name))
    for name in entries:
        if name not in valid and len(entries) == 1:
            place.error(f"{not_a_name(kind, name)}, nor a regular expression")
        elif name not in valid:
            place.report(Kind.WARNING, f"{not_a_name(kind, name)}, and matches no one")
    return Names(valid) if entries else None


def _fixed_start(rule: Rule | None) -> tuple[str, bool]:
    """The path that the chain's leading `fixed` rules spell, and whether that is all of it."""
    if rule is None:
        return ROOT, True
    path, is_whole = _fixed_start(rule.parent)
    if rule.name != "fixed" or not is_whole:
        return path, False
    return rule.value if rule.value.partition(".")[0] == ROOT else f"{path}.{rule.value}", True


def _check_target(rule: Rule, queues: Mapping[str, QueueConfig]) -> None:
    path, is_whole = _fixed_start(rule)
    nearest = path
    while nearest not in queues:
        nearest = nearest.rpartition(".")[0]
    is_parent = queues[nearest].is_parent
    if nearest == path and is_parent and is_whole:
        raise InvalidInput(f"{path} is a parent queue, and pods run only in leaves")
    if not is_parent and (nearest != path or not is_whole):
        raise InvalidInput(f"{nearest} is a leaf, so no queue can be under it; set parent: true")
    if nearest != path and not rule.create:
        raise InvalidInput(f"the queue {quoted(path)} does not exist, and create is not true")
