"""The aiohttp transport. Watches and writes have separate pools, so neither waits for the other."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import NoReturn, Self, TypeVar

import aiohttp
from yarl import URL

from core.kube.calls import Request
from core.kube.credentials import Credentials
from core.kube.errors import ApiError, KubeError, Unreachable, cause_of
from core.kube.exchanges import Exchanges, new_pool, timeouts
from core.kube.watch import Change, Watch
from core.kube.wire.replies import api_error

T = TypeVar("T")
Deliver = Callable[[Change], object]

_READ_BUFFER_BYTES = 2**18
_OBJECTS_A_TURN = 100
_NOT_CONNECTED = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError)
_NETWORK_ERRORS = (aiohttp.ClientError, OSError)


class Transport:
    def __init__(self, credentials: Credentials) -> None:
        self.may_write: Callable[[], bool] = lambda: True
        self._credentials = credentials
        self._watches = aiohttp.ClientSession(
            connector=new_pool(),
            cookie_jar=aiohttp.DummyCookieJar(),
            read_bufsize=_READ_BUFFER_BYTES,
        )
        self._writes = Exchanges(credentials, lambda: self.may_write())  # noqa: PLW0108 (set later)
        self._refreshing: asyncio.Task[None] | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._watches.close()
        await self._writes.pool.close()

    async def send(self, request: Request) -> bytes | KubeError:
        """The body of a successful reply, or what went wrong."""
        try:
            return await self._logged_in(self._writes.send, request)
        except _NETWORK_ERRORS as error:
            return self._unreachable(error)
        except KubeError as error:
            return error

    async def sync(self, watch: Watch, deliver: Deliver) -> None:
        """Deliver the first list, or raise `KubeError`. Only a busy server gets more tries."""
        while not watch.synced:
            try:
                await self._advance(watch, deliver)
            except ApiError as error:
                await asyncio.sleep(watch.first_list_failed(error, time.monotonic()))

    async def follow(self, watch: Watch, deliver: Deliver, heard: Callable[[], None]) -> NoReturn:
        """Deliver every change for ever. `heard` follows each batch or fault."""
        while True:
            try:
                await self._advance(watch, deliver, heard)
            except KubeError as error:
                pause = watch.failed(error, time.monotonic())
                heard()
                await asyncio.sleep(pause)

    async def _advance(
        self, watch: Watch, deliver: Deliver, heard: Callable[[], None] = lambda: None
    ) -> None:
        try:
            async with await self._ask(watch, deliver) as reply:
                watch.answered(reply.content_type)
                chunk = b""
                while True:
                    for change in watch.feed(chunk):
                        deliver(change)
                    heard()
                    if not (chunk := await reply.content.readany()):
                        break
        except _NETWORK_ERRORS as error:
            raise self._unreachable(error) from error
        for change in watch.ended(time.monotonic()):
            deliver(change)
        heard()

    async def _ask(self, watch: Watch, deliver: Deliver) -> aiohttp.ClientResponse:
        request = watch.request(time.monotonic())
        opening = asyncio.create_task(self._logged_in(self._open, request))
        try:
            while list(map(deliver, watch.unread(_OBJECTS_A_TURN))):  # noqa: ASYNC110 (no wait)
                await asyncio.sleep(0)
            async with asyncio.timeout(request.open_seconds):
                return await opening
        except BaseException:
            opening.cancel()
            opening.add_done_callback(_hang_up)
            raise

    async def _logged_in(self, call: Callable[[Request], Awaitable[T]], request: Request) -> T:
        credentials = self._credentials
        if credentials.is_stale:
            self._refresh()  # Tokens rotate well before they expire, so nothing waits for this.
        headers = credentials.headers
        try:
            return await call(request)
        except ApiError as error:
            if error.status != 401:
                raise
        if headers is credentials.headers:
            await asyncio.shield(self._refresh(was_rejected=True))
        return await call(request)

    async def _open(self, request: Request) -> aiohttp.ClientResponse:
        credentials = self._credentials
        reply = await self._watches.get(
            URL(credentials.server + request.path, encoded=True),
            headers=[*credentials.headers, *request.headers.items()],
            ssl=credentials.ssl_context,
            server_hostname=credentials.server_name,
            proxy=credentials.proxy,
            timeout=timeouts(request.deadline_seconds),
            allow_redirects=False,
        )
        if reply.status >= 300:
            raise api_error(reply.status, await reply.read(), reply.headers.get("Retry-After", ""))
        return reply

    def _refresh(self, *, was_rejected: bool = False) -> asyncio.Task[None]:
        if self._refreshing is None or self._refreshing.done():
            refresh = asyncio.to_thread(self._credentials.refresh, was_rejected=was_rejected)
            self._refreshing = asyncio.create_task(refresh)
        return self._refreshing

    def _unreachable(self, error: Exception) -> Unreachable:
        return Unreachable(
            f"cannot reach the API server at {self._credentials.server}: {_cause(error)}",
            sent=not isinstance(error, _NOT_CONNECTED),
        )


def _hang_up(opening: asyncio.Task[aiohttp.ClientResponse]) -> None:
    if not opening.cancelled() and not opening.exception():
        opening.result().close()


def _cause(error: Exception) -> str:
    if isinstance(error, TimeoutError):
        return "it did not answer in time"
    if isinstance(error, aiohttp.ClientPayloadError | aiohttp.ServerDisconnectedError):
        return "the connection was cut"
    return cause_of(error)
