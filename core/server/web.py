"""The HTTP side: probes, metrics and REST, and who may ask for which."""

import asyncio
import re
from contextlib import suppress
from ipaddress import ip_address

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware
from msgspec.json import encode
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from core.engine.reports import NodeReport
from core.model.errors import quoted
from core.server import metrics, nodes
from core.server.scheduler import Scheduler

_OPEN_PATHS = ("/healthz", "/readyz", "/metrics")
_HOST = re.compile(r"(?:\[(?P<bracketed>[^]]+)\]|(?P<plain>[^:]+))(?::[0-9]+)?")
_HEADERS = {"Content-Type": "application/json", "X-Content-Type-Options": "nosniff"}
_NODES_PER_SLICE = 25


def application(scheduler: Scheduler, listen_host: str) -> web.Application:
    routes = _Routes(scheduler)
    app = web.Application(middlewares=[_json_errors, guard(listen_host)])
    app.router.add_get("/healthz", routes.healthz)
    app.router.add_get("/readyz", routes.readyz)
    app.router.add_get("/metrics", routes.metrics)
    app.router.add_get("/ws/v1/partition/{partition}/nodes", routes.nodes, allow_head=False)
    app.router.add_get("/ws/v1/partition/{partition}/node/{node}", routes.node)
    return app


def guard(listen_host: str) -> Middleware:
    """Probes and metrics are open wherever we listen. The rest answers on loopback only."""
    is_private = _is_loopback(listen_host)

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        if is_private or request.path not in _OPEN_PATHS:
            # Both ends count: a mesh's sidecar relays outsiders from loopback to the pod's address.
            ends = (request.get_extra_info(end) or ("",) for end in ("peername", "sockname"))
            if not all(_is_loopback(end[0]) for end in ends):
                raise web.HTTPForbidden(text="this answers on loopback only; use port-forward")
            # A web page can point its own name at 127.0.0.1, but cannot forge this header.
            host = _HOST.fullmatch(request.headers.get("Host", ""))
            if not host or not _is_loopback(host["bracketed"] or host["plain"]):
                raise web.HTTPForbidden(text="the Host header must be localhost or 127.0.0.1")
        return await handler(request)

    return check


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


@web.middleware
async def _json_errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except web.HTTPError as error:
        body = {"status_code": error.status, "message": error.text, "description": error.text}
        headers = error.headers.copy()
        headers.update(_HEADERS)
        return web.Response(status=error.status, body=encode(body), headers=headers)


class _Routes:
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._registry = metrics.registry_for(scheduler)

    async def healthz(self, _: web.Request) -> web.Response:
        """It is served by the loop that schedules, so a stuck loop gives no answer."""
        if self._scheduler.is_stuck:
            return web.Response(status=503, text="a call about the Lease is stuck\n")
        return web.Response(text="ok\n")

    async def readyz(self, _: web.Request) -> web.Response:
        if self._scheduler.is_current:
            return web.Response(text="ok\n")
        behind = sorted({each.kind.PLURAL for each in self._scheduler.watches if not each.current})
        cause = f"not up to date with {', '.join(behind)}" if behind else "stopping"
        return web.Response(status=503, text=f"{cause}\n")

    async def metrics(self, _: web.Request) -> web.Response:
        body = generate_latest(self._registry)
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})

    async def nodes(self, request: web.Request) -> web.StreamResponse:
        """A large cluster's answer takes seconds, so it is streamed and scheduling carries on."""
        reports = self._reports(request)
        response = web.StreamResponse(headers=_HEADERS)
        with suppress(ConnectionError):
            await response.prepare(request)
            await response.write(b"[")
            for start in range(0, len(reports), _NODES_PER_SLICE):
                some = reports[start : start + _NODES_PER_SLICE]
                items = b",".join(map(self._encoded, some))
                await response.write(b"," + items if start else items)
                await asyncio.sleep(0)
            await response.write_eof(b"]")
        return response

    async def node(self, request: web.Request) -> web.Response:
        name = request.match_info["node"]
        for report in self._reports(request):
            if report.node.metadata.name == name:
                return web.Response(body=self._encoded(report), headers=_HEADERS)
        raise web.HTTPNotFound(text=f"there is no node {quoted(name)}")

    def _reports(self, request: web.Request) -> list[NodeReport]:
        if (partition := request.match_info["partition"]).lower() != "default":
            raise web.HTTPNotFound(text=f"there is no partition {quoted(partition)}, only default")
        if not self._scheduler.synced:
            raise web.HTTPServiceUnavailable(text="the scheduler is still listing the cluster")
        return self._scheduler.engine.nodes()

    def _encoded(self, report: NodeReport) -> bytes:
        return encode(nodes.in_full(report, self._scheduler.engine))
