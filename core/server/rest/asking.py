"""Reading what a request names."""

from aiohttp import web

from core.config.names import queue_name
from core.engine.questions.view import View
from core.model.errors import InvalidInput, quoted
from core.queues.tree import Queue
from core.server.views.spelling import PARTITION
from core.server.web.desk import Desk

_MOST_DIGITS = 20


def view_of(desk: Desk, request: web.Request) -> View:
    if (name := request.match_info.get("partition", PARTITION)).lower() != PARTITION:
        raise web.HTTPNotFound(text=f"there is no partition {quoted(name)}, only {PARTITION}")
    return desk.view()


def queue_of(view: View, request: web.Request) -> Queue:
    written = request.match_info["queue"]
    if queue := view.ledger.tree.get(written.lower()):
        return queue
    try:
        for level in written.split("."):
            queue_name(level)
    except InvalidInput as error:
        raise web.HTTPBadRequest(text=str(error)) from error
    raise web.HTTPNotFound(text=f"there is no queue {quoted(written)}")


def number_of(request: web.Request, name: str, default: int) -> int:
    if not (text := request.query.get(name)):
        return default
    if not (text.isascii() and text.isdecimal() and len(text) <= _MOST_DIGITS):
        raise web.HTTPBadRequest(text=f"{name}: {quoted(text)} is not a whole number")
    return int(text)
