"""The page's files, and the two questions that it asks besides REST."""

from importlib.resources import files

from aiohttp import web
from aiohttp.typedefs import Handler

from core.model.errors import quoted
from core.server.dashboard.explanation import explanation
from core.server.dashboard.overview import overview
from core.server.views.spelling import Json
from core.server.web.desk import Desk

_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}


def routes(desk: Desk) -> list[web.RouteDef]:
    static = files(__package__) / "static"
    served = {f"/dashboard/{each.name}": each for each in static.iterdir()}
    served["/"] = served.pop("/dashboard/index.html")
    return [
        *(web.get(path, _file(each.name, each.read_bytes())) for path, each in served.items()),
        web.get("/dashboard/overview", desk.worked_route(overview), allow_head=False),
        web.get("/dashboard/why/{uid}", desk.json_route(_why), allow_head=False),
    ]


def _file(name: str, content: bytes) -> Handler:
    content_type = _TYPES[name.rpartition(".")[2]]

    async def serve(_: web.Request) -> web.Response:
        return web.Response(body=content, content_type=content_type, charset="utf-8")

    return serve


def _why(desk: Desk, request: web.Request) -> Json:
    view, scheduler, uid = desk.view(), desk.scheduler, request.match_info["uid"]
    if (pod := view.pods.get(uid)) and pod.application:
        return explanation(pod, scheduler.engine if scheduler.is_leader else None)
    raise web.HTTPNotFound(text=f"Corral schedules no pod with the UID {quoted(uid)}")
