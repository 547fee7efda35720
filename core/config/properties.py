"""A queue's `properties`, and which of them its configured children inherit."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from core.config import values
from core.config.documents import as_text
from core.config.findings import Fields, Kind
from core.config.partition import Properties
from core.model.errors import InvalidInput, quoted

MAX_PROPERTIES = 100

_DEFAULTS = Properties()
_WITHOUT_EFFECT = ("application.unschedasks.backoff", "application.unschedasks.backoff.delay")


def _offset(text: str) -> int:
    if not re.fullmatch(r"[+-]?[0-9]{1,10}", text) or not -(2**31) <= int(text) < 2**31:
        raise InvalidInput(f"{quoted(text)} is not a whole number that fits in 32 bits")
    return int(text)


def _delay_or_off(text: str) -> float:
    return 0 if re.fullmatch(r"0+[smh]?", text) else values.duration_seconds(text)


def _choice(**meanings: object) -> Callable[[str], object]:
    return partial(values.choice, meanings)


# Property: (field of Properties, parser)
PROPERTIES: dict[str, tuple[str, Callable[[str], Any]]] = {
    "application.sort.policy": (
        "sort_policy",
        _choice(fifo="fifo", fair="fair", stateaware="fifo"),
    ),
    "application.sort.priority": ("sorts_by_priority", _choice(enabled=True, disabled=False)),
    "priority.policy": ("is_priority_fence", _choice(default=False, fence=True)),
    "priority.offset": ("priority_offset", _offset),
    "preemption.policy": (
        "preemption_policy",
        _choice(default="default", fence="fence", disabled="disabled"),
    ),
    "preemption.delay": ("preemption_delay_seconds", values.duration_seconds),
    "quota.preemption.delay": ("quota_preemption_delay_seconds", _delay_or_off),
}


def read_properties(owner: Fields, inherited: Properties = _DEFAULTS) -> Properties:
    written = owner.map("properties")
    if not written:
        return inherited
    place = owner.place.at("properties")
    texts, changes = dict(inherited.text), {}
    for key, node in written.items():
        try:
            text = texts[key] = as_text(node).strip()
            if key.lower() in PROPERTIES:
                field, parse = PROPERTIES[key.lower()]
                changes[field] = parse(text) if text else getattr(_DEFAULTS, field)
                if key not in PROPERTIES:
                    place.report(Kind.DIFFERS, f"{key} is honoured; YuniKorn ignores it")
                elif field == "sort_policy" and text.lower() == "fair" != text:
                    place.report(Kind.DIFFERS, f"{key} {text} is fair; to YuniKorn it is fifo")
            elif key in _WITHOUT_EFFECT:
                place.report(Kind.NO_EFFECT, f"{key}: a pod that does not fit holds up no other")
            else:
                place.report(Kind.WARNING, f"{quoted(key)} is not a property that Corral knows")
        except InvalidInput as error:
            place.error(f"{key if key.lower() in PROPERTIES else quoted(key)}: {error}")
    if len(texts) > MAX_PROPERTIES:
        place.error(f"there are more than the limit of {MAX_PROPERTIES}, inherited ones included")
        return inherited
    return replace(inherited, text=texts, **changes)


def handed_down(properties: Properties) -> Properties:
    """Fences and offsets belong to the queue that sets them."""
    is_disabled = properties.preemption_policy == "disabled"
    own = ("priority.policy", "priority.offset", *(() if is_disabled else ("preemption.policy",)))
    return replace(
        properties,
        is_priority_fence=False,
        priority_offset=0,
        preemption_policy="disabled" if is_disabled else "default",
        text={key: text for key, text in properties.text.items() if key.lower() not in own},
    )
