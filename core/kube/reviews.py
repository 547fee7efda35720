"""Asking the API server whose a token is, and what its owner may do."""

from typing import Any

import msgspec

from core.kube.calls import Request
from core.kube.replies import Send, expect
from core.model.objects import Value

_DEADLINE_SECONDS = 10


class Caller(Value, frozen=True):
    username: str = ""
    uid: str = ""
    groups: tuple[str, ...] = ()
    extra: dict[str, tuple[str, ...]] = {}


class _Status(Value, frozen=True):
    authenticated: bool = False
    user: Caller = Caller()
    allowed: bool = False


class _Review(Value, frozen=True):
    status: _Status = _Status()


async def owner_of(send: Send, token: str) -> Caller | None:
    status = await _review(send, "authentication.k8s.io/v1", "TokenReview", {"token": token})
    return status.user if status.authenticated else None


async def may_get(send: Send, caller: Caller, path: str) -> bool:
    return await may(send, caller, nonResourceAttributes={"verb": "get", "path": path})


async def may(send: Send, caller: Caller, **attributes: dict[str, str]) -> bool:
    who = {"user": caller.username, "uid": caller.uid, "groups": caller.groups}
    spec = who | {"extra": caller.extra, **attributes}
    return (await _review(send, "authorization.k8s.io/v1", "SubjectAccessReview", spec)).allowed


async def _review(send: Send, api_version: str, kind: str, spec: dict[str, Any]) -> _Status:
    """Raises `KubeError` if there is no verdict."""
    body = msgspec.json.encode({"apiVersion": api_version, "kind": kind, "spec": spec})
    path = f"/apis/{api_version}/{kind.lower()}s"
    return expect(await send(Request("POST", path, _DEADLINE_SECONDS, body)), _Review).status
