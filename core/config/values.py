"""Parsers for the plain values that settings are made of. Each raises `InvalidInput`."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TypeVar

from core.model.errors import InvalidInput, quoted
from core.model.labels import DNS_LABEL, is_subdomain
from core.model.objects import Meta

T = TypeVar("T")

_BOOLEANS = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}
_UNIT_SECONDS = {"ns": 1e-9, "us": 1e-6, "\u00b5s": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_DURATION_PART = rf"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)({'|'.join(_UNIT_SECONDS)})"
_DURATION_LENGTH = 64
_LONGEST_HOURS = 2_562_047  # As in Go.
_LABEL_LENGTH = 63
_ADDRESS = re.compile(
    r"((?P<host>[-.A-Za-z0-9]+)|\[(?P<ipv6>[0-9A-Fa-f:.]+)\]):(?P<port>[0-9]{1,5})"
)


@contextmanager
def blaming_annotation(key: str, namespace: Meta) -> Iterator[None]:
    try:
        yield
    except InvalidInput as error:
        raise InvalidInput(f"annotation {key} of namespace {namespace.name}: {error}") from None


def items(text: str) -> list[str]:
    """The entries of a list that is separated by commas or line breaks."""
    return [item for part in re.split(r"[,\n]", text) if (item := part.strip())]


def boolean(text: str) -> bool:
    try:
        return _BOOLEANS[text.lower()]
    except KeyError:
        raise InvalidInput(f"{quoted(text)} is not true or false") from None


def choice(meanings: Mapping[str, T], text: str) -> T:
    if text.lower() not in meanings:
        raise InvalidInput(f"{quoted(text)} is not one of {', '.join(meanings)}")
    return meanings[text.lower()]


def numeric_id(text: str) -> int:
    """Of a Unix user or group."""
    if not re.fullmatch(r"[0-9]{1,10}", text or "0") or int(text or "0") >= 2**31:
        raise InvalidInput(f"{quoted(text)} is not a whole number from 0 to {2**31 - 1}")
    return int(text or "0")


def image(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9\[][-A-Za-z0-9_.:/@+\[\]]{0,511}", text):
        raise InvalidInput(f"{quoted(text)} is not the name of a container image")
    return text


def policy_group(text: str) -> str:
    if not re.fullmatch(r"[-A-Za-z0-9_.]{1,245}", text):
        raise InvalidInput(f"{quoted(text)} cannot be part of a ConfigMap key")
    return text


def count(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", text):
        raise InvalidInput(f"{quoted(text)} is not a whole number from 0 to 999999999")
    return int(text)


def duration_seconds(text: str) -> float:
    """A Go duration above zero."""
    spelled = text.lower().removeprefix("+")
    if len(spelled) > _DURATION_LENGTH or not re.fullmatch(f"(?:{_DURATION_PART})+", spelled):
        raise InvalidInput(f"{quoted(text)} is not a duration such as 90s, 10m or 1h30m")
    parts = re.findall(_DURATION_PART, spelled)
    seconds = sum(float(number) * _UNIT_SECONDS[unit] for number, unit in parts)
    if not 0 < seconds <= _LONGEST_HOURS * 3600:
        raise InvalidInput(f"{quoted(text)} must be above zero and at most {_LONGEST_HOURS}h")
    return seconds


def scheduler_names(text: str) -> tuple[str, ...]:
    names = tuple(dict.fromkeys(items(text)))
    if not names:
        raise InvalidInput("name at least one scheduler")
    for name in names:
        if not is_subdomain(name):
            raise InvalidInput(
                f"{quoted(name)} is not a scheduler name; use lower-case letters, digits, - and ."
            )
    return names


def namespace_name(text: str) -> str:
    if len(text) > _LABEL_LENGTH or not re.fullmatch(DNS_LABEL, text):
        raise InvalidInput(
            f"{quoted(text)} is not a namespace name; use lower-case letters, digits and -"
        )
    return text


def listen_address(text: str) -> tuple[str, int]:
    match = _ADDRESS.fullmatch(text.strip())
    if match is None or not 0 < int(match["port"]) < 2**16:
        raise InvalidInput(f"{quoted(text)} is not an address such as 127.0.0.1:9000 or [::]:9000")
    return match["host"] or match["ipv6"], int(match["port"])
