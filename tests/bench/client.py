"""A lean asynchronous API client for a sandbox's kubeconfig, sharing no code with Corral's."""

import asyncio
import ssl
from contextlib import asynccontextmanager

import aiohttp
import msgspec

REQUEST_TIMEOUT = aiohttp.ClientTimeout(total=120)
MERGE_PATCH = {"Content-Type": "application/merge-patch+json"}


class BenchError(Exception):
    """A run that gave no usable figure. The message says why."""


class Client:
    def __init__(self, kubeconfig, accept="application/json"):
        config = msgspec.json.decode(kubeconfig.read_bytes())
        cluster, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
        trust = ssl.create_default_context(cafile=cluster["certificate-authority"])
        self._session = aiohttp.ClientSession(
            cluster["server"],
            connector=aiohttp.TCPConnector(ssl=trust, limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=REQUEST_TIMEOUT,
            headers={
                "Authorization": f"Bearer {user['token']}",
                "Content-Type": "application/json",
                "Accept": accept,
                "Accept-Encoding": "identity",
            },
        )

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        await self._session.close()

    async def send(self, method, path, body=None, query=None, headers=None):
        data = body if body is None or isinstance(body, bytes) else msgspec.json.encode(body)
        headers = MERGE_PATCH if method == "PATCH" else headers
        while True:
            async with self._session.request(
                method, path, data=data, params=query, headers=headers
            ) as answer:
                if answer.status != 429:
                    await _check(answer)
                    return await answer.read()
            await asyncio.sleep(float(answer.headers.get("Retry-After", 1)))

    async def get(self, path, into=dict, **query):
        return msgspec.json.decode(await self.send("GET", path, query=query), type=into)

    async def list(self, resource, **query):
        return (await self.get(f"/api/v1/{resource}", **query))["items"]

    async def count(self, resource):
        page = await self.get(f"/api/v1/{resource}", limit=1)
        return len(page["items"]) + page["metadata"].get("remainingItemCount", 0)

    async def create(self, obj):
        """Any object whose plural is regular. Returns its path."""
        root = "apis" if "/" in obj["apiVersion"] else "api"
        plural = obj["kind"].lower() + ("es" if obj["kind"].endswith("s") else "s")
        namespace = obj["metadata"].get("namespace")
        scope = f"/namespaces/{namespace}" if namespace else ""
        path = f"/{root}/{obj['apiVersion']}{scope}/{plural}"
        await self.send("POST", path, obj)
        return f"{path}/{obj['metadata']['name']}"

    @asynccontextmanager
    async def watch(self, path, query, headers=None):
        query = {**query, "watch": "true"}
        endless = aiohttp.ClientTimeout()
        async with self._session.get(
            path, params=query, headers=headers, timeout=endless, read_bufsize=2**20
        ) as answer:
            await _check(answer)
            yield answer.content


async def concurrently(call, items, width):
    """Await `call` for every item, `width` at a time."""
    left = iter(items)

    async def work():
        for item in left:
            await call(item)

    await asyncio.gather(*(work() for _ in range(width)))


async def _check(answer):
    if not answer.ok:
        said = (await answer.read())[:300]
        raise BenchError(f"{answer.method} {answer.url.path} got HTTP {answer.status}: {said!r}")
