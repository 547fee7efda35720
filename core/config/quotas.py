"""Maps of resources and counts of applications, as queue files and namespaces write them."""

import re
from collections.abc import Mapping
from functools import lru_cache

from core.config.documents import Node, as_text
from core.config.findings import Fields, Kind, Place
from core.config.partition import Caps
from core.model.errors import InvalidInput, quoted
from core.model.labels import check_label_key
from core.model.quantity import format_amount
from core.model.resources import amounts_of

MAX_RESOURCES = 100

_BUILT_IN = {"vcore": "cpu"} | {n: n for n in ("cpu", "memory", "pods", "ephemeral-storage")}
_SPACED = re.compile(r"(?<=[0-9]) +(?=[A-Za-z]+\Z)")
_AS_IN_YUNIKORN = re.compile(r"[0-9]+ *([kMGTPE]|[KMGTPE]i|(?P<milli>m))?")
_COUNT = re.compile(r"\+?(0|[1-9][0-9]{0,19})(\.0*)?")


def resources_at(fields: Fields, key: str) -> dict[str, int]:
    quantities = fields.node(key)
    return {} if quantities is None else read_resources(quantities, fields.place.at(key))


def read_resources(quantities: Node, place: Place) -> dict[str, int]:
    """Zeros are kept."""
    amounts: dict[str, int] = {}
    written_as = place.map(quantities)
    if len(written_as) > MAX_RESOURCES:
        place.error(f"{len(written_as)} resources are more than the limit of {MAX_RESOURCES}")
        return amounts
    for written, node in written_as.items():
        try:
            text = as_text(node).strip()
            name, amount, is_new = _resource(written, text)
        except InvalidInput as error:
            place.error(str(error))
            continue
        if amounts.setdefault(name, amount) != amount:
            place.error(f"{name} is both {shown(name, amounts)} and {quoted(text)}")
        note_spelling(written, name, place)
        if name == "memory" and 0 < amount < 2**20 and text.isdecimal():
            place.report(Kind.WARNING, f"memory {text} is in bytes; add a unit, as in {text}Mi")
        if is_new:
            meaning = format_amount(name, amount)
            place.report(Kind.DIFFERS, f"{written} {text} is {meaning}; YuniKorn refuses it")
    return amounts


@lru_cache(maxsize=1024)
def resource_name(written: str) -> str:
    check_label_key(written)
    return _BUILT_IN.get(written.lower(), written)


def note_spelling(written: str, name: str, place: Place) -> None:
    usual = "vcore" if name == "cpu" else name
    if written != usual:
        place.report(Kind.DIFFERS, f"{written} means {usual}; to YuniKorn no pod uses {written}")


def application_count(node: Node) -> int:
    # A leading zero is refused, since YAML readers disagree on whether it means octal.
    if (match := _COUNT.fullmatch(text := as_text(node).strip())) is None:
        raise InvalidInput(f"{quoted(text)} is not a whole number such as 0 or 25")
    return int(match[1])


def check_within(amounts: Mapping[str, int], caps: Caps, whose: str, place: Place) -> None:
    for name, amount in amounts.items():
        if amount > caps.get(name, amount):
            place.error(f"{name} {shown(name, amounts)} is more than {whose}, {shown(name, caps)}")


def tightest(outer: Caps, inner: Caps) -> Caps:
    return {**outer, **{name: min(cap, outer.get(name, cap)) for name, cap in inner.items()}}


def shown(name: str, amounts: Mapping[str, int]) -> str:
    return format_amount(name, amounts[name])


@lru_cache(maxsize=1024)
def _resource(written: str, text: str) -> tuple[str, int, bool]:
    """Its name, its amount, and whether only Corral reads that quantity."""
    name = resource_name(written)
    try:
        amount = amounts_of({name: _SPACED.sub("", text)})[name]
    except InvalidInput as error:
        raise InvalidInput(f"{written}{str(error).removeprefix(name)}") from None
    if amount >= 2**63:
        raise InvalidInput(f"{written}: the quantity {quoted(text)} is out of range")
    old = _AS_IN_YUNIKORN.fullmatch(text)
    return name, amount, old is None or (bool(old["milli"]) and name != "cpu")
