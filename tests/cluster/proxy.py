"""A loopback proxy in front of an API server, which breaks what a test tells it to.

A fault is a coroutine function of `(request, forward)`. It may call `forward()` to let the
request through, and what it returns or raises is what the client gets.
"""

import asyncio
import re
import ssl
import threading
import time
from contextlib import suppress
from dataclasses import dataclass

import aiohttp
from aiohttp import web
from yarl import URL

BINDING = "POST .*/binding"
POD_WATCH = r"GET /api/v1/pods\?watch=true"
# Not the look for YuniKorn at start, which goes by label.
POD_LIST = r"GET /api/v1/pods\?(?!.*labelSelector)limit="
FOR_EVER = float("inf")


@dataclass
class Call:
    line: str
    authorization: str
    body: bytes
    at: float
    status: int | None = None  # The API server's, if it was asked.


@dataclass
class Rule:
    pattern: str
    fault: object
    times: float

    def lift(self):
        self.times = 0


class FaultProxy:
    def __init__(self, upstream, ca):
        self.calls = []
        self.watch_bytes_a_second = None
        self._upstream = upstream
        self._tls = ssl.create_default_context(cafile=ca)
        self._rules = []
        self._open = {}
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self):
        self._thread.start()
        self._run(self._start())
        return self

    def __exit__(self, *_):
        self._run(self._stop())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def on(self, pattern, fault, times=1):
        """`pattern` is matched against the start of a line such as `GET /api/v1/pods?limit=1`."""
        self._rules.append(rule := Rule(pattern, fault, times))
        return rule

    def seen(self, pattern):
        return [call for call in self.calls if re.match(pattern, call.line)]

    def cut(self, pattern):
        """Break the open connections that carry such a request."""
        self._run(self._cut(pattern))

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(30)

    async def _start(self):
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=self._tls, limit=0), timeout=aiohttp.ClientTimeout()
        )
        server = web.Server(self._handle, access_log=None, handler_cancellation=True)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def _stop(self):
        await self._cut("")
        await self._runner.cleanup()
        await self._session.close()

    async def _cut(self, pattern):
        for request, line in list(self._open.values()):
            if re.match(pattern, line):
                _hang_up(request)

    async def _handle(self, request):
        line = f"{request.method} {request.raw_path}"
        authorization = request.headers.get("Authorization", "")
        call = Call(line, authorization, await request.read(), time.monotonic())
        self.calls.append(call)
        self._open[id(call)] = request, line
        try:
            for rule in self._rules:
                if rule.times and re.match(rule.pattern, line):
                    rule.times -= 1
                    return await rule.fault(request, lambda: self._forward(request, call))
            return await self._forward(request, call)
        finally:
            del self._open[id(call)]

    async def _forward(self, request, call):
        url = URL(self._upstream + request.raw_path, encoded=True)
        headers = {name: value for name, value in request.headers.items() if name != "Host"}
        async with self._session.request(
            request.method, url, data=call.body or None, headers=headers
        ) as reply:
            call.status = reply.status
            kept = {n: v for n, v in reply.headers.items() if n in ("Content-Type", "Retry-After")}
            if "watch" not in request.query:
                return web.Response(status=reply.status, headers=kept, body=await reply.read())
            stream = web.StreamResponse(status=reply.status, headers=kept)
            with suppress(ConnectionError, aiohttp.ClientError):
                await stream.prepare(request)
                async for chunk in reply.content.iter_any():
                    await self._write(stream, chunk)
            return stream

    async def _write(self, stream, chunk):
        while chunk and (rate := self.watch_bytes_a_second):
            piece, chunk = chunk[: rate // 10], chunk[rate // 10 :]
            await stream.write(piece)
            await asyncio.sleep(len(piece) / rate)
        if chunk:
            await stream.write(chunk)


def _hang_up(request):
    if request.transport:
        request.transport.abort()
    return web.Response()


def _status(code, message):
    return {"apiVersion": "v1", "kind": "Status", "code": code, "message": message}


def answer(status, message="refused by the test", retry_after=None):
    """The API server never hears of the request."""

    async def fault(request, forward):
        headers = {"Retry-After": str(retry_after)} if retry_after else {}
        return web.json_response(_status(status, message), status=status, headers=headers)

    return fault


async def error_event_410(request, forward):
    response = web.json_response({"type": "ERROR", "object": _status(410, "too old")})
    response.text += "\n"
    return response


async def open_and_say_nothing(request, forward):
    await web.StreamResponse().prepare(request)
    await asyncio.Event().wait()


async def replay_nothing(request, forward):
    """As an API server whose cache lags answers a watch."""
    await (stream := web.StreamResponse()).prepare(request)
    await asyncio.sleep(int(request.query["timeoutSeconds"]))
    return stream


async def lose_request(request, forward):
    return _hang_up(request)


async def lose_reply(request, forward):
    await forward()
    return _hang_up(request)


class Hold:
    """Keeps requests waiting until `release`, then lets them through or applies another fault."""

    def __init__(self):
        self._released = threading.Event()
        self._then = None

    def release(self, then=None):
        self._then = then
        self._released.set()

    async def __call__(self, request, forward):
        while not self._released.is_set():  # noqa: ASYNC110 (it is set from another thread)
            await asyncio.sleep(0.01)
        return await (self._then(request, forward) if self._then else forward())
