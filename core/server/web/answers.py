"""Sending an answer as it is worked out. Each item in it is true at the moment it is written."""

import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from types import GeneratorType

from aiohttp import web
from msgspec.json import encode

from core.server.web.pacing import PAUSE, Pacer

JSON = "application/json"
_SMALLEST_ZIPPED_BYTES = 1400
_GZIP_FRAMING = 31


class Streamed(dict[str, object]):
    """Marks a dict within a dict as one that may hold a generator."""


_LAZY = frozenset((GeneratorType, Streamed))


def as_json(value: object) -> Iterator[bytes]:
    """A generator stands for a list, and may yield `PAUSE` between its items.

    No list may hold a generator, at any depth.
    """
    if isinstance(value, GeneratorType):
        yield b"["
        comma = b""
        for item in value:
            if item is PAUSE:
                yield PAUSE
            else:
                yield comma
                yield from as_json(item)
                comma = b","
        yield b"]"
    elif isinstance(value, dict) and not _LAZY.isdisjoint(map(type, value.values())):
        lazy = {key: each for key, each in value.items() if type(each) in _LAZY}
        rest = {key: each for key, each in value.items() if key not in lazy}
        yield encode(rest)[:-1]
        for number, (key, each) in enumerate(lazy.items()):
            yield (b"," if rest or number else b"") + encode(key) + b":"
            yield from as_json(each)
        yield b"}"
    else:
        yield encode(value)


async def send(
    request: web.Request, pacer: Pacer, answer: Iterator[bytes], content_type: str = JSON
) -> web.StreamResponse:
    """Until its first 1400 bytes are out, an answer may still raise an HTTP error."""
    headers = {"Content-Type": content_type, "Vary": "Accept-Encoding"}
    start, is_whole = b"", False
    while not is_whole and len(start) < _SMALLEST_ZIPPED_BYTES:
        if is_gone(request):
            return web.Response(status=408)
        part, is_whole = await pacer.slice(answer)
        start += part
    if len(start) >= _SMALLEST_ZIPPED_BYTES and _takes_gzip(request):
        headers["Content-Encoding"] = "gzip"
        answer = _zipped(chain([start], answer))
        start, is_whole = await pacer.slice(answer)
    if is_whole:
        return web.Response(body=start, headers=headers)
    response = web.StreamResponse(headers=headers)
    with suppress(ConnectionError):
        await response.prepare(request)
        await response.write(start)
        while not is_whole and not is_gone(request):
            part, is_whole = await pacer.slice(answer)
            await response.write(part)
    return response


def is_gone(request: web.Request) -> bool:
    return request.transport is None or request.transport.is_closing()


def _takes_gzip(request: web.Request) -> bool:
    offers = request.headers.get("Accept-Encoding", "").lower().replace(" ", "").split(",")
    return any(
        name == "gzip" and weight.rstrip("0.") != "q="
        for name, _, weight in (offer.partition(";") for offer in offers)
    )


def _zipped(answer: Iterator[bytes]) -> Iterator[bytes]:
    zipper = zlib.compressobj(zlib.Z_BEST_SPEED, wbits=_GZIP_FRAMING)
    yield from map(zipper.compress, answer)
    yield zipper.flush()
