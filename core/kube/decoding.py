"""Decoding what the API server sends, however deeply it is nested.

The API server stores 10,000 levels, and anyone who can create a pod can write them into its
`managedFields`. The decoder recurses even through the fields that it skips, and stops far sooner.
"""

import re
from typing import TypeVar

import msgspec

T = TypeVar("T")
Text = bytes | bytearray | msgspec.Raw

_KEPT_LEVELS = 100  # Far more than any field that Corral reads.
_STRING_OR_BRACKET = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|(?P<open>[{\[])|(?P<close>[}\]])')


def decode(decoder: msgspec.json.Decoder[T], text: Text) -> T:
    """Raises `ValueError` if the text is not JSON of the decoder's type."""
    try:
        return decoder.decode(text)
    except RecursionError:
        return decoder.decode(_shallow(bytes(text)))


def _shallow(text: bytes) -> bytes:
    """The same JSON, with the objects and lists of the last level kept left empty."""
    kept, start, depth = [], 0, 0
    for token in _STRING_OR_BRACKET.finditer(text):
        if token.lastgroup == "open":
            depth += 1
            if depth == _KEPT_LEVELS:
                kept.append(text[start : token.end()])
                start = len(text)
        elif token.lastgroup == "close":
            if depth == _KEPT_LEVELS:
                start = token.start()
            depth -= 1
    return b"".join((*kept, text[start:]))
