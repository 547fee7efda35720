"""Reading the API server's reply to a single call."""

from collections.abc import Awaitable, Callable
from functools import cache
from typing import Any, TypeVar

import msgspec

from core.kube.calls import Request
from core.kube.decoding import decode
from core.kube.errors import KubeError, Unreachable

T = TypeVar("T")
# The body of a successful reply, or what went wrong.
Reply = bytes | KubeError
Send = Callable[[Request], Awaitable[Reply]]

_decoder: Callable[[type], msgspec.json.Decoder[Any]] = cache(msgspec.json.Decoder)


def read(reply: Reply, kind: type[T]) -> T | KubeError:
    if isinstance(reply, KubeError):
        return reply
    try:
        found: T = decode(_decoder(kind), reply)
    except ValueError as error:
        return Unreachable(f"the answer is not a Kubernetes API server's: {error}")
    return found


def expect(reply: Reply, kind: type[T]) -> T:
    """Like `read`, but it raises the error."""
    if isinstance(found := read(reply, kind), KubeError):
        raise found
    return found
