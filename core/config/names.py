"""What a queue, a user and a group may be called."""

import re

_QUEUE = re.compile(r"[A-Za-z0-9_:#/@-]{1,64}")


def is_queue_name(name: str) -> bool:
    """For one level of a path."""
    return _QUEUE.fullmatch(name) is not None
