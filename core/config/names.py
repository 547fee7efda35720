"""What a queue, a user and a group may be called."""

import re

from core.model.errors import InvalidInput, quoted

# Levels in a queue's path, the root included.
MAX_DEPTH = 32

_QUEUE = re.compile(r"[A-Za-z0-9_:#/@-]{1,64}")
_NAMES = {
    "users": re.compile(r"[A-Za-z_][A-Za-z0-9:#/_.@-]*\$?"),
    "groups": re.compile(r"[A-Za-z_][A-Za-z0-9:_.-]*"),
}


def is_queue_name(name: str) -> bool:
    """For one level of a path."""
    return _QUEUE.fullmatch(name) is not None


def queue_name(text: str) -> str:
    if not is_queue_name(text):
        raise InvalidInput(
            f"{quoted(text)} is not a queue name; use 1 to 64 letters, digits or _ : # / @ -"
        )
    return text.lower()


def is_name_among(kind: str, name: str) -> bool:
    """`kind` is `users` or `groups`."""
    return _NAMES[kind].fullmatch(name) is not None


def not_a_name(kind: str, name: str) -> str:
    return f"{quoted(name)} is not a valid {kind.removesuffix('s')} name"
