"""The HTTP side: probes, metrics, REST and the dashboard."""

from aiohttp import web
from aiohttp.typedefs import Handler
from msgspec.json import encode
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from core.kube.replies import Send
from core.server.dashboard import routes as dashboard
from core.server.metrics.page import scrape
from core.server.rest import routes as rest
from core.server.scheduler import Scheduler
from core.server.web.access import guard
from core.server.web.answers import JSON, send
from core.server.web.desk import Desk
from core.server.web.pacing import Pacer

_HEADERS = {
    "Cache-Control": "no-cache",
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
# Enough that a scrape every 15 s of a large cluster never waits.
_SCRAPES_SAVE_SECONDS = 15


def application(scheduler: Scheduler, listen_host: str, ask_kubernetes: Send) -> web.Application:
    desk = Desk(scheduler)
    routes = _Routes(desk)
    app = web.Application(middlewares=[_json_errors, guard(listen_host, ask_kubernetes)])
    app.on_response_prepare.append(routes.add_headers)
    app.router.add_get("/healthz", routes.healthz)
    app.router.add_get("/readyz", routes.readyz)
    app.router.add_get("/metrics", routes.metrics, allow_head=False)
    app.router.add_get("/ws/v1/metrics", routes.metrics, allow_head=False)
    app.add_routes([*rest.routes(desk), *dashboard.routes(desk)])
    return app


@web.middleware
async def _json_errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except web.HTTPError as error:
        body = {"status_code": error.status, "message": error.text, "description": error.text}
        headers = error.headers.copy()
        headers["Content-Type"] = JSON
        return web.Response(status=error.status, body=encode(body), headers=headers)


class _Routes:
    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self._scheduler = desk.scheduler
        self._scrapes = Pacer(desk.is_busy, _SCRAPES_SAVE_SECONDS)

    async def add_headers(self, _: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(_HEADERS)
        response.headers["Corral-Role"] = "leader" if self._scheduler.is_leader else "standby"

    async def healthz(self, _: web.Request) -> web.Response:
        """It is served by the loop that schedules, so a stuck loop gives no answer."""
        if self._scheduler.is_stuck:
            return web.Response(status=503, text="a call about the Lease is stuck\n")
        return web.Response(text="ok\n")

    async def readyz(self, _: web.Request) -> web.Response:
        if self._scheduler.is_current:
            return web.Response(text="ok\n")
        behind = self._desk.kinds_behind
        cause = f"not up to date with {', '.join(behind)}" if behind else "stopping"
        return web.Response(status=503, text=f"{cause}\n")

    async def metrics(self, request: web.Request) -> web.StreamResponse:
        return await send(request, self._scrapes, scrape(self._desk), CONTENT_TYPE_PLAIN_0_0_4)
