"""Kubernetes quantities, parsed exactly and printed for people."""

import re
from fractions import Fraction
from functools import lru_cache
from math import ceil

from core.model.errors import InvalidInput, quoted

_MAX_LENGTH = 64
_MAX_EXPONENT = 64
_QUANTITY = re.compile(
    r"([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))(?:[eE]([+-]?[0-9]+)|([KMGTPE]i|[numkMGTPE]|))"
)
_DECIMAL = {suffix: 1000**power for power, suffix in enumerate("kMGTPE", 1)}
_BINARY = {f"{suffix}i": 1024**power for power, suffix in enumerate("KMGTPE", 1)}
_SCALES: dict[str, int | Fraction] = {
    "n": Fraction(1, 10**9),
    "u": Fraction(1, 10**6),
    "m": Fraction(1, 10**3),
    "": 1,
    **_DECIMAL,
    **_BINARY,
}


@lru_cache(maxsize=4096)
def parse_millis(text: str) -> int:
    """A quantity in thousandths of its unit, rounded up as the API server does."""
    match = _QUANTITY.fullmatch(text) if len(text) <= _MAX_LENGTH else None
    if match is None:
        raise InvalidInput(f"{quoted(text)} is not a quantity, such as 500m, 2 or 1.5Gi")
    digits, exponent, suffix = match.groups()
    if exponent and abs(int(exponent)) > _MAX_EXPONENT:
        raise InvalidInput(f"the quantity {quoted(text)} is out of range")
    number = Fraction(digits) if "." in digits else int(digits)
    if number < 0:
        raise InvalidInput(f"the quantity {quoted(text)} is negative")
    return ceil(number * 1000 * (Fraction(10) ** int(exponent) if exponent else _SCALES[suffix]))


def format_amount(resource: str, amount: int) -> str:
    """An amount in Corral's units (millicores for CPU), as the shortest exact quantity."""
    if resource == "cpu":
        return f"{amount}m" if amount % 1000 else str(amount // 1000)
    spellings = [str(amount)]
    if resource.startswith(("memory", "ephemeral-storage", "hugepages-", "storage")):
        spellings += [
            f"{amount // scale}{suffix}"
            for suffix, scale in (_BINARY | _DECIMAL).items()
            if amount % scale == 0
        ]
    return min(spellings, key=len)
