"""Who may ask: anyone on loopback, and elsewhere whoever Kubernetes authorises."""

import asyncio
import logging
import re
import time
from enum import Enum, auto
from hashlib import sha256
from ipaddress import ip_address

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from core.kube.errors import KubeError
from core.kube.replies import Send
from core.kube.reviews import may_get, owner_of

log = logging.getLogger(__name__)

# One permission covers every route. Their own paths would not do: the API server has `/debug` too.
PERMISSION = "/corral"
REMEMBERED_SECONDS = 30

_OPEN_PATHS = ("/healthz", "/readyz", "/metrics", "/ws/v1/metrics")
_HOST = re.compile(r"(?:\[(?P<bracketed>[^]]+)\]|(?P<plain>[^:]+))(?::[0-9]+)?")
_BEARER = re.compile(r"bearer +([!-~]+)", re.IGNORECASE | re.ASCII)
_CHALLENGE = {"WWW-Authenticate": 'Bearer realm="corral"'}
_REMEMBERED_TOKENS = 1000
# Anyone can send tokens, and their reviews must not crowd out binds.
_REVIEWS_A_SECOND = 20


class _Verdict(Enum):
    ALLOWED = auto()
    FORBIDDEN = auto()
    UNKNOWN_TOKEN = auto()
    NOT_REVIEWED = auto()


def guard(listen_host: str, send: Send) -> Middleware:
    is_private, tokens = _is_loopback(listen_host), _Tokens(send)

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        if is_private or request.path not in _OPEN_PATHS:
            await admit(request)
        return await handler(request)

    async def admit(request: web.Request) -> None:
        host, origin = request.headers.get("Host", ""), request.headers.get("Origin")
        if origin is not None and origin.partition("://")[2].lower() != host.lower():
            raise web.HTTPForbidden(text="pages from another origin may not ask")
        is_local = _came_by_loopback(request)
        # A web page can point its own name at 127.0.0.1, but cannot forge this header.
        named = _HOST.fullmatch(host)
        if is_local and named and _is_loopback(named["bracketed"] or named["plain"]):
            return
        if bearer := _BEARER.fullmatch(request.headers.get("Authorization", "")):
            await tokens.check(bearer[1])
        elif is_local:
            raise web.HTTPForbidden(text="the Host header must be localhost or 127.0.0.1")
        else:
            text = "send a Kubernetes bearer token, or use kubectl port-forward"
            raise web.HTTPUnauthorized(text=text, headers=_CHALLENGE)

    return check


def _came_by_loopback(request: web.Request) -> bool:
    # Both ends count: a mesh's sidecar relays outsiders from loopback to the pod's address.
    ends = [(request.get_extra_info(end) or ("",))[0] for end in ("peername", "sockname")]
    # So do those that a proxy beside us speaks for, as YuniKorn's web server does.
    for line in request.headers.getall("X-Forwarded-For", ()):
        ends += line.replace(" ", "").split(",")
    return all(map(_is_loopback, ends))


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class _Tokens:
    def __init__(self, send: Send) -> None:
        self._send = send
        # By digest, oldest first, each with the time at which its review began.
        self._reviews: dict[bytes, tuple[float, asyncio.Task[_Verdict]]] = {}
        self._second, self._begun = 0, 0

    async def check(self, token: str) -> None:
        digest, now = sha256(token.encode()).digest(), time.monotonic()
        known = self._reviews.get(digest)
        if known is None or now - known[0] >= REMEMBERED_SECONDS:
            # Whoever uses up the reviews must not lock out those who were let in before.
            if not (known and known[1].done() and known[1].result() is _Verdict.ALLOWED):
                self._count_review(now)
            self._reviews.pop(digest, None)
            if len(self._reviews) >= _REMEMBERED_TOKENS:
                del self._reviews[next(iter(self._reviews))]
            known = self._reviews[digest] = now, asyncio.create_task(self._review(token))
        match await asyncio.shield(known[1]):
            case _Verdict.ALLOWED:
                return
            case _Verdict.UNKNOWN_TOKEN:
                text = "Kubernetes does not know this token"
                raise web.HTTPUnauthorized(text=text, headers=_CHALLENGE)
            case _Verdict.FORBIDDEN:
                raise web.HTTPForbidden(
                    text=f"this needs permission to get the non-resource URL {PERMISSION}, "
                    "which the ClusterRole corral-viewer gives"
                )
        self._reviews.pop(digest, None)
        raise web.HTTPServiceUnavailable(text="the API server did not review the token")

    def _count_review(self, now: float) -> None:
        if int(now) != self._second:
            self._second, self._begun = int(now), 0
        if self._begun >= _REVIEWS_A_SECOND:
            text = "too many new tokens at once"
            raise web.HTTPTooManyRequests(text=text, headers={"Retry-After": "1"})
        self._begun += 1

    async def _review(self, token: str) -> _Verdict:
        try:
            if (caller := await owner_of(self._send, token)) is None:
                return _Verdict.UNKNOWN_TOKEN
            is_allowed = await may_get(self._send, caller, PERMISSION)
        except KubeError as error:
            log.warning("cannot review a token: %s", error)
            return _Verdict.NOT_REVIEWED
        return _Verdict.ALLOWED if is_allowed else _Verdict.FORBIDDEN
