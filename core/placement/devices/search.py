"""Devices for several requests on one node.

The search branches on each request's options and on the values of matched attributes. Which request
gets which device is then a bipartite matching, so devices that are alike cause no backtracking.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from core.model.devices import MOST_DEVICES, Attribute
from core.model.errors import InvalidInput
from core.placement.devices.inventory import Criteria
from core.placement.devices.sites import Offer

# The search recurses once for each.
_MOST_REQUESTS = 128

# A `matchAttribute` constraint: its claim, its place there, and the attribute.
Tie = tuple[int, int, str]


@dataclass(frozen=True, slots=True, eq=False)
class Option:
    """One way to meet a request."""

    # The claim's place among those of the ask.
    claim: int
    name: str
    class_name: str
    criteria: Criteria
    # Zero stands for `All`.
    count: int
    is_admin: bool
    ties: tuple[Tie, ...]

    @property
    def most(self) -> int:
        return min(self.count or MOST_DEVICES, MOST_DEVICES)

    def seat(self, offer: Offer) -> Hashable:
        """What no two requests may share. Admin access competes only within its claim."""
        return (self.claim, offer) if self.is_admin else offer


class Choice(NamedTuple):
    option: Option
    offers: list[Offer]


@dataclass(slots=True)
class Effort:
    steps: int
    # Of the work around the search, in the units of `vetting`.
    other_cost: int = 0

    def spend(self) -> None:
        self.steps -= 1
        if self.steps < 0:
            raise InvalidInput("its requests can be combined in too many ways to try")


_Values = dict[Tie, Attribute | None]
# Each option chosen, with its count and its candidates.
_Chosen = dict[Option, tuple[int, list[Offer]]]


def search(
    requests: Sequence[Sequence[Option]], usable: Callable[[Option], list[Offer]], effort: Effort
) -> list[Choice] | None:
    """The first options that can all be met. For `All`, `usable` gives all or nothing."""
    if len(requests) > _MOST_REQUESTS:
        raise InvalidInput(f"its claims have more than {_MOST_REQUESTS} requests")

    def extend(
        chosen: _Chosen, values: _Values, seats: dict[Hashable, Option]
    ) -> list[Choice] | None:
        if len(chosen) == len(requests):
            return [
                Choice(option, [each for each in offers if seats.get(option.seat(each)) is option])
                for option, (_, offers) in chosen.items()
            ]
        for option in requests[len(chosen)]:
            effort.spend()
            offers = usable(option)
            count = option.count or len(offers)
            others = sum(n for other, (n, _) in chosen.items() if other.claim == option.claim)
            if not 0 < count <= min(len(offers), MOST_DEVICES - others):
                continue
            for agreed, group in _groups(option, offers, values):
                if len(group) >= count:
                    more, moved = chosen | {option: (count, group)}, seats.copy()
                    is_met = all(_seat(option, more, moved, set(), effort) for _ in range(count))
                    if is_met and (found := extend(more, agreed, moved)) is not None:
                        return found
        return None

    return extend({}, {}, {})


def _groups(
    option: Option, offers: list[Offer], values: _Values
) -> Iterable[tuple[_Values, list[Offer]]]:
    """The devices that agree with each other and with the values so far, fewest first."""
    if not option.ties:
        return ((values, offers),)
    groups: dict[tuple[Attribute | None, ...], list[Offer]] = {}
    for offer in offers:
        groups.setdefault(tuple(offer.attribute(tie[2]) for tie in option.ties), []).append(offer)
    return (
        (values | dict(zip(option.ties, own, strict=True)), group)
        for own, group in sorted(groups.items(), key=lambda item: len(item[1]))
        if all(v and values.get(tie, v) == v for tie, v in zip(option.ties, own, strict=True))
    )


def _seat(
    option: Option,
    chosen: _Chosen,
    seats: dict[Hashable, Option],
    seen: set[Option],
    effort: Effort,
) -> bool:
    """Give the option one more device, if need be one whose holder can move to another."""
    effort.spend()
    seen.add(option)
    wanted = list(map(option.seat, chosen[option][1]))
    seat = next((each for each in wanted if each not in seats), None)
    if seat is None:
        held = (each for each in wanted if seats[each] not in seen)
        seat = next(
            (each for each in held if _seat(seats[each], chosen, seats, seen, effort)), None
        )
    if seat is not None:
        seats[seat] = option
    return seat is not None
