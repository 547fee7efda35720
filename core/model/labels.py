"""What the API server accepts as a label, a resource name or a DNS name."""

import re

from core.model.errors import InvalidInput, quoted

DNS_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_SUBDOMAIN = re.compile(rf"{DNS_LABEL}(\.{DNS_LABEL})*")
_SUBDOMAIN_LENGTH = 253
_LABEL_NAME = re.compile(r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?")
_LABEL_RULE = "up to 63 letters, digits, '-', '_' or '.', with a letter or digit at each end"


def check_label_key(key: str) -> None:
    prefix, slash, name = key.rpartition("/")
    if (slash and not is_subdomain(prefix)) or not is_label_name(name):
        raise InvalidInput(
            f"{quoted(key)} is not a valid key; after an optional 'dns.prefix/', use {_LABEL_RULE}"
        )


def check_label_value(value: str) -> None:
    if value and not is_label_name(value):
        raise InvalidInput(f"{quoted(value)} is not a valid value; use {_LABEL_RULE}")


def is_label_name(text: str) -> bool:
    """Whether it can be a value, or the part of a key after its prefix."""
    return _LABEL_NAME.fullmatch(text) is not None


def is_subdomain(text: str) -> bool:
    return len(text) <= _SUBDOMAIN_LENGTH and _SUBDOMAIN.fullmatch(text) is not None
