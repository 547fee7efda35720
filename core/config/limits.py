"""A queue's `limits` on users and groups, checked against its own caps and those above it."""

from collections import ChainMap, OrderedDict
from collections.abc import Mapping
from dataclasses import dataclass, field

from core.config.documents import as_text
from core.config.findings import Fields, Place
from core.config.names import is_name_among, not_a_name
from core.config.partition import EVERYONE, Quota
from core.config.quotas import application_count, check_within, resources_at, tightest
from core.model.errors import quoted

_KEYS = ("limit", "users", "groups", "maxresources", "maxapplications")


@dataclass(frozen=True, slots=True)
class Limits:
    users: Mapping[str, Quota] = field(default_factory=dict)
    groups: Mapping[str, Quota] = field(default_factory=dict)

    def under(self, above: "Limits", place: Place) -> "Limits":
        """Check these against the ancestors', and give what the children must stay within."""
        return Limits(
            _under(self.users, above.users, "user", place),
            _under(self.groups, above.groups, "group", place),
        )


NO_LIMITS = Limits()


def read_limits(owner: Fields, of_queue: Quota) -> Limits:
    entries = owner.items("limits")
    if not entries:
        return NO_LIMITS
    # The order of groups decides which is charged, so two files that differ in it are not equal.
    by_kind: dict[str, dict[str, Quota]] = {"users": {}, "groups": OrderedDict()}
    for number, entry in enumerate(entries, 1):
        limit = Fields(entry, _KEYS, owner.place.at(f"limit {number}"))
        quota = _quota(limit, of_queue)
        if not (limit.node("users") or limit.node("groups")):
            limit.place.error("name at least one of users and groups")
        for kind, quotas in by_kind.items():
            for name in limit.texts(kind):
                if problem := _problem(kind, name, quotas):
                    limit.place.at(kind).error(problem)
                quotas[name] = quota
    return Limits(**by_kind)


def _quota(limit: Fields, of_queue: Quota) -> Quota:
    limit.get("limit", as_text, "")
    caps = resources_at(limit, "maxresources")
    count = limit.get("maxapplications", application_count, 0)
    if not count and not any(caps.values()):
        limit.place.error("set maxapplications, or maxresources with some value above zero")
    check_within(caps, of_queue.max, "the queue's max", limit.place.at("maxresources"))
    if 0 < of_queue.max_applications < count:
        limit.place.error(
            f"maxapplications {count} is more than the queue's, {of_queue.max_applications}"
        )
    return Quota(caps, count)


def _problem(kind: str, name: str, earlier: Mapping[str, Quota]) -> str:
    if name != EVERYONE and not is_name_among(kind, name):
        return not_a_name(kind, name)
    if name in earlier:
        return f"{quoted(name)} has two limits in this queue"
    if EVERYONE in earlier:
        return f"{quoted(name)} comes after '*', which must be last"
    if kind == "groups" and name == EVERYONE and not earlier:
        return "'*' needs a limit for a named group before it"
    return ""


def _under(
    own: Mapping[str, Quota], above: Mapping[str, Quota], kind: str, place: Place
) -> Mapping[str, Quota]:
    if not own or not above:
        return own or above
    merged = dict(own)
    for name, quota in own.items():
        if (outer := above.get(name) or above.get(EVERYONE)) is None:
            continue
        here = place.at(f"limit for {kind} {quoted(name)}")
        check_within(quota.max, outer.max, "the limit in a queue above", here.at("maxresources"))
        if outer.max_applications and not 0 < quota.max_applications <= outer.max_applications:
            here.error(
                f"maxapplications {quota.max_applications} must be from 1 to the limit "
                f"in a queue above, {outer.max_applications}"
            )
        if name in above:
            merged[name] = Quota(tightest(outer.max, quota.max), quota.max_applications)
    # A copy for each queue would cost the product of the two counts.
    return ChainMap(merged, above)  # type: ignore[arg-type]
