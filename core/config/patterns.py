"""Users' regular expressions, in YuniKorn's dialect. RE2 matches in linear time."""

from functools import lru_cache
from typing import Any

import re2

from core.config.values import items
from core.model.errors import InvalidInput, quoted

MAX_PATTERN_LENGTH = 4096
MAX_PATTERNS = 200

Patterns = tuple[str, ...]

_OPTIONS = re2.Options()
_OPTIONS.log_errors = False
_OPTIONS.max_mem = 2**20


@lru_cache(maxsize=1024)
def compiled(pattern: str) -> Any:
    if len(pattern) > MAX_PATTERN_LENGTH:
        raise InvalidInput(f"{quoted(pattern)} is longer than the limit of {MAX_PATTERN_LENGTH}")
    try:
        return re2.compile(pattern, _OPTIONS)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace").partition(":")[0]
        raise InvalidInput(f"{quoted(pattern)} is not a regular expression: {cause}") from None


def parse_patterns(text: str) -> Patterns:
    patterns = tuple(items(text))
    if len(patterns) > MAX_PATTERNS:
        raise InvalidInput(f"more than the limit of {MAX_PATTERNS} expressions; join some with |")
    for pattern in patterns:
        compiled(pattern)
    return patterns


# The same few names are asked about for every pod. The key is the text, so none is ever stale.
@lru_cache(maxsize=4096)
def any_found(patterns: Patterns, name: str) -> bool:
    return any(compiled(pattern).search(name) for pattern in patterns)
