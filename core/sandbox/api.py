"""A small API client on plain dicts, for setting a sandbox up and looking into it."""

import builtins
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import msgspec
import urllib3

from core.sandbox.errors import SandboxError

Json = dict[str, Any]

_DISCOVERY = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
_TIMEOUT_SECONDS = 90
_KEPT_CONNECTIONS = 128


class RequestFailed(SandboxError):
    """The API server refused a request or, with status 0, gave no answer."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"{message} (HTTP {status})" if status else message)
        self.status = status
        self.message = message


class Api:
    """Kinds are spelled as in a manifest: `Pod`, `Job`. Threads may share one client."""

    def __init__(
        self, url: str, ca: Path, token: str, user: str = "", groups: Sequence[str] = ()
    ) -> None:
        self._url = url
        self._pool = urllib3.PoolManager(
            ca_certs=str(ca), maxsize=_KEPT_CONNECTIONS, retries=False, timeout=_TIMEOUT_SECONDS
        )
        self._headers = urllib3.HTTPHeaderDict({"Authorization": f"Bearer {token}"})
        if user:
            self._headers["Impersonate-User"] = user
        for group in groups:
            self._headers.add("Impersonate-Group", group)
        self._kinds: dict[str, tuple[str, Json]] = {}

    def create(self, obj: Json, dry_run: bool = False) -> Json:
        namespace = obj["metadata"].get("namespace", "default")
        path = self.path(obj["kind"], namespace=namespace, api_version=obj["apiVersion"])
        return self.request("POST", f"{path}?dryRun=All" if dry_run else path, obj)

    def get(self, kind: str, name: str, namespace: str = "") -> Json:
        return self.request("GET", self.path(kind, name, namespace))

    def list(self, kind: str, namespace: str = "", **query: object) -> builtins.list[Json]:
        """The items. `query` is as the API spells it, such as `labelSelector="app=a"`."""
        path = f"{self.path(kind, namespace=namespace)}?{urlencode(query)}"
        items: builtins.list[Json] = self.request("GET", path)["items"]
        return items

    def patch(
        self,
        kind: str,
        name: str,
        patch: Json | builtins.list[Json],
        namespace: str = "",
        subresource: str = "",
    ) -> Json:
        path = self.path(kind, name, namespace)
        return self.request("PATCH", f"{path}/{subresource}" if subresource else path, patch)

    def delete(self, kind: str, name: str, namespace: str = "", grace: int | None = None) -> Json:
        """Delete an object and what it owns or, with an empty name, the whole collection."""
        options = {"gracePeriodSeconds": grace, "propagationPolicy": "Background"}
        return self.request("DELETE", self.path(kind, name, namespace), options)

    def request(self, method: str, path: str, body: object = None) -> Json:
        """For PATCH, a dict is a merge patch and a list is a JSON patch."""
        media = "json"
        if method == "PATCH":
            media = "merge-patch+json" if isinstance(body, dict) else "json-patch+json"
        data = None if body is None else msgspec.json.encode(body)
        answer = self._send(method, path, data, {"Content-Type": f"application/{media}"})
        return msgspec.json.decode(answer, type=Json)

    def is_ready(self) -> bool:
        try:
            self._send("GET", "/readyz", None, {})
        except RequestFailed:
            return False
        return True

    def path(self, kind: str, name: str = "", namespace: str = "", api_version: str = "") -> str:
        """Where the API serves an object or a collection."""
        key = f"{api_version}/{kind}"
        if key not in self._kinds:
            self._kinds = self._discover()
        if key not in self._kinds:
            raise RequestFailed(404, f"the API server does not serve the kind {key.lstrip('/')}")
        root, resource = self._kinds[key]
        if namespace and resource["scope"] == "Namespaced":
            root += f"/namespaces/{quote(namespace, safe='')}"
        return f"{root}/{resource['resource']}" + (f"/{quote(name, safe='')}" if name else "")

    def close(self) -> None:
        self._pool.clear()

    def _discover(self) -> dict[str, tuple[str, Json]]:
        """Each kind, under `apiVersion/Kind` and, for its preferred version, under `/Kind`."""
        kinds: dict[str, tuple[str, Json]] = {}
        for root in ("/api", "/apis"):
            answer = msgspec.json.decode(self._send("GET", root, None, {"Accept": _DISCOVERY}))
            for group in answer["items"]:
                for version in group["versions"]:
                    name = f"{group['metadata'].get('name', '')}/{version['version']}".lstrip("/")
                    for resource in version.get("resources", ()):
                        kind = resource["responseKind"]["kind"]
                        for key in (f"{name}/{kind}", f"/{kind}"):
                            kinds.setdefault(key, (f"{root}/{name}", resource))
        return kinds

    def _send(self, method: str, path: str, body: bytes | None, headers: dict[str, str]) -> bytes:
        try:
            answer = self._pool.request(
                method, self._url + path, body=body, headers=self._headers | headers
            )
        except urllib3.exceptions.HTTPError as error:
            raise RequestFailed(0, f"no answer from {self._url}: {error}") from error
        if answer.status < 300:
            return answer.data
        if answer.headers.get("Content-Type") == "application/json":
            raise RequestFailed(answer.status, answer.json().get("message", ""))
        raise RequestFailed(answer.status, answer.data.decode(errors="replace"))
