"""One request and its whole reply, on aiohttp's connection pool, writer and parser.

A `ClientSession` would add redirects, cookies, tracing and a second task to each. For a Binding
that costs more than deciding where the pod goes.
"""

import asyncio
from collections.abc import Callable
from functools import cache

import aiohttp
from aiohttp.connector import Connection
from aiohttp.http import HttpProcessingError, StreamWriter
from yarl import URL

from core.kube.calls import CONNECT_SECONDS, Request
from core.kube.credentials import Credentials
from core.kube.errors import Unreachable
from core.kube.wire.replies import api_error

_KEEP_ALIVE_SECONDS = 75  # The API server closes an idle connection after 90.


def new_pool() -> aiohttp.TCPConnector:
    return aiohttp.TCPConnector(limit=0, keepalive_timeout=_KEEP_ALIVE_SECONDS)


@cache
def timeouts(deadline_seconds: float) -> aiohttp.ClientTimeout:
    return aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS, sock_read=deadline_seconds)


class Exchanges:
    def __init__(self, credentials: Credentials, may_write: Callable[[], bool]) -> None:
        self.pool = new_pool()
        self._credentials = credentials
        self._may_write = may_write
        self._loop = asyncio.get_running_loop()
        self._prepare()

    async def send(self, request: Request) -> bytes:
        """The body of a successful reply. Raises `KubeError`, or aiohttp's or the OS's errors."""
        if self._login is not self._credentials.headers:
            self._prepare()
        route = self._route
        try:
            connection = await self.pool.connect(route, [], timeouts(request.deadline_seconds))
        except TimeoutError as error:
            raise aiohttp.ConnectionTimeoutError from error
        # Asked as late as it can be, since connecting can take seconds.
        if request.method != "GET" and not self._may_write():
            connection.release()
            raise Unreachable("the Lease was not renewed in time", sent=False)
        try:
            status, retry_after, body = await self._exchange(connection, route, request)
        except BaseException:
            connection.close()
            raise
        connection.release()
        if status >= 300:
            raise api_error(status, body, retry_after)
        return body

    def _prepare(self) -> None:
        """What all requests have in common, until the credentials change."""
        credentials = self._credentials
        self._login, url = credentials.headers, URL(credentials.server, encoded=True)
        self._route = aiohttp.ClientRequest(
            "GET",
            url,
            headers=self._login,
            ssl=credentials.ssl_context,
            server_hostname=credentials.server_name,
            proxy=URL(credentials.proxy) if credentials.proxy else None,
            loop=self._loop,
        )
        # A proxy that does not tunnel is told the whole address.
        is_relayed = credentials.proxy and url.scheme == "http"
        self._root = (credentials.server if is_relayed else url.raw_path).rstrip("/")

    async def _exchange(
        self, connection: Connection, route: aiohttp.ClientRequest, request: Request
    ) -> tuple[int, str, bytes]:
        protocol, body, headers = connection.protocol, request.body or b"", route.headers.copy()
        assert protocol is not None
        headers.update(request.headers)
        headers["Content-Length"] = str(len(body))
        protocol.set_response_params(read_until_eof=True, read_timeout=request.deadline_seconds)
        writer = StreamWriter(protocol, self._loop)
        await writer.write_headers(f"{request.method} {self._root}{request.path} HTTP/1.1", headers)
        await writer.write(body, drain=False)
        writer.set_eof()
        protocol.start_timeout()
        try:
            while True:
                message, payload = await protocol.read()
                if message.code >= 200:
                    break
        except HttpProcessingError as error:
            raise aiohttp.ClientError(error.message) from error
        return message.code, message.headers.get("Retry-After", ""), await payload.read()
