"""The journal's events, in batches or as a stream."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress

from aiohttp import web
from msgspec.json import encode

from core.server.journal.events import Event
from core.server.rest.asking import number_of
from core.server.views.spelling import Json, filled, resources
from core.server.web.answers import JSON, is_gone
from core.server.web.desk import Desk

LARGEST_BATCH = 10_000
MOST_STREAMS = 15
_STREAMED_AT_ONCE = 1000
_LOOK_SECONDS = 0.25


def batch(desk: Desk, request: web.Request) -> Json:
    events = desk.journal.events
    if not (count := min(number_of(request, "count", LARGEST_BATCH), LARGEST_BATCH)):
        raise web.HTTPBadRequest(text="count must be at least 1")
    found = events.read(number_of(request, "start", events.lowest_id), count)
    return {
        "InstanceUUID": events.instance,
        "LowestID": events.lowest_id,
        "HighestID": max(events.next_id - 1, 0),
        "EventRecords": (_record(each) for each in found),
    }


class Streams:
    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self._open = 0

    async def serve(self, request: web.Request) -> web.StreamResponse:
        self._desk.view()
        events = self._desk.journal.events
        first_id = max(events.next_id - number_of(request, "count", 0), events.lowest_id)
        if self._open >= MOST_STREAMS:
            raise web.HTTPServiceUnavailable(text=f"{MOST_STREAMS} streams are open, the limit")
        response = web.StreamResponse(headers={"Content-Type": JSON})
        self._open += 1
        try:
            with suppress(ConnectionError):
                await response.prepare(request)
                await response.write(encode({"InstanceUUID": events.instance}) + b"\n")
                await self._follow(request, response, first_id)
        finally:
            self._open -= 1
        return response

    async def _follow(self, request: web.Request, to: web.StreamResponse, next_id: int) -> None:
        """It ends rather than skip an event, if the client falls behind those that are kept."""
        events = self._desk.journal.events
        while not is_gone(request) and events is self._desk.journal.events:
            if next_id < events.lowest_id:
                return
            found = events.read(next_id, _STREAMED_AT_ONCE)
            next_id += len(found)
            lines, is_whole = _lines(found), not found
            while not is_whole:
                part, is_whole = await self._desk.pacer.slice(lines)
                await to.write(part)
            if len(found) < _STREAMED_AT_ONCE:
                await asyncio.sleep(_LOOK_SECONDS)


def _lines(events: list[Event]) -> Iterator[bytes]:
    return (encode(_record(event)) + b"\n" for event in events)


def _record(event: Event) -> Json:
    nanoseconds, subject, name, change, detail, reference, amounts, message = event
    values = {name: {"value": n} for name, n in resources(amounts or {}).items()}
    return filled(
        type=subject,
        objectID=name,
        referenceID=reference,
        message=message,
        timestampNano=nanoseconds,
        eventChangeType=change,
        eventChangeDetail=detail,
        resource=values and {"resources": values},
    )
