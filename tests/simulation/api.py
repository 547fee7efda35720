"""The model API server's requests: the paths, bodies, preconditions and statuses of the real one.

Like the real one it checks nothing about room when it binds. A request that it does not know is a
failure of the run, so that the model cannot fall behind the scheduler unnoticed.
"""

import re
from bisect import bisect_right
from functools import lru_cache
from operator import itemgetter
from typing import NamedTuple
from urllib.parse import parse_qsl

from msgspec.json import encode

from core.kube.errors import ApiError
from tests.kube.bodies import said_in
from tests.simulation.store import has_ended, is_terminating, key_of, name_of, node_of

_PATH = re.compile(
    r"/(?:api/v1|apis/[^/]+/[^/]+)(?:/namespaces/([^/]+))?/(\w+)(?:/([^/]+))?(?:/(\w+))?"
)
_NOT_ENDED = "status.phase!=Succeeded,status.phase!=Failed"
_EXPIRED = "too old resource version"


class Address(NamedTuple):
    namespace: str
    plural: str
    name: str
    subresource: str
    query: dict

    def selects(self, json):
        if json is None or self.namespace not in ("", json["metadata"].get("namespace")):
            return False
        selector = self.query.get("fieldSelector")
        if selector == _NOT_ENDED:
            return not has_ended(json)
        return selector in (None, f"metadata.name={name_of(json)}")


@lru_cache(4096)
def address_of(path):
    path, _, query = path.partition("?")
    return Address(*_PATH.fullmatch(path).groups(""), dict(parse_qsl(query)))


def watch_line(address, version, old, new):
    """An object that leaves a selector is shown as deleted, in its last version that matched."""
    was, is_now = address.selects(old), address.selects(new)
    if is_now:
        return _line("MODIFIED" if was else "ADDED", new)
    if was:
        meta = old["metadata"] | {"resourceVersion": str(version)}
        return _line("DELETED", old | {"metadata": meta})
    return b""


def bookmark(version):
    return _line("BOOKMARK", {"metadata": {"resourceVersion": str(version)}})


def _line(kind, json):
    return encode({"type": kind, "object": json}) + b"\n"


EXPIRED_LINE = _line("ERROR", {"kind": "Status", "code": 410, "message": _EXPIRED})


class Api:
    def __init__(self, store):
        self.store = store
        # A server may give fewer objects than were asked for.
        self.page_size = 500
        # Before a write is applied, each gets (sender, method, address, stored object, body).
        self.auditors = []
        self._rests = []

    def answer(self, request, sender):
        """The body of the reply, or an `ApiError`."""
        address, method = address_of(request.path), request.method
        if address.plural == "events":
            return b"{}"
        stored = self.store.get(address.plural, address.name, address.namespace)
        try:
            if method == "GET":
                return encode(_found(stored) if address.name else self._page(address))
            body = said_in(request.body)
            for auditor in self.auditors:
                auditor(sender, method, address, stored, body)
            return encode(self._write(request, address, stored, body))
        except ApiError as error:
            return error.with_traceback(None)

    def replay(self, address):
        """What a new watch has missed, or None if that is forgotten."""
        since, log = int(address.query["resourceVersion"]), self.store.log[address.plural]
        if since < self.store.compacted:
            return None
        missed = log[bisect_right(log, since, key=itemgetter(0)) :]
        return b"".join(watch_line(address, *change) for change in missed)

    def _page(self, address):
        if token := address.query.get("continue"):
            version, items = self._rests[int(token)]
            if version < self.store.compacted:
                raise ApiError(410, _EXPIRED)
        else:
            version = self.store.version
            items = sorted(filter(address.selects, self.store.all(address.plural)), key=key_of)
        size = min(int(address.query["limit"]), self.page_size)
        meta = {"resourceVersion": str(version)}
        if len(items) > size:
            meta["continue"] = str(len(self._rests))
            self._rests.append((version, items[size:]))
        return {"metadata": meta, "items": items[:size]}

    def _write(self, request, address, stored, body):
        match request.method, address.subresource:
            case "POST", "binding":
                if stored is None:
                    self.store.gone_before_binding.add(name_of(body))
                return self._bind(_found(stored), body)
            case "POST", "":
                return self._create(address, body)
            case "PUT", "":
                return self._update(stored, body)
            case "PATCH", "" if "apply-patch" in request.content_type:
                return self._apply(address, stored, body)
            case "PATCH", "" | "status":
                return self._patch(_found(stored), body, address.subresource)
            case "DELETE", "":
                _require_uid(_found(stored), body["preconditions"], 409)
                self.store.delete(stored)
                return stored
        raise AssertionError(f"the scheduler makes no such request: {request}")

    def _bind(self, pod, binding):
        _require_uid(pod, binding["metadata"], 409)
        if is_terminating(pod):
            raise ApiError(409, f"pod {name_of(pod)} is being deleted, cannot be assigned")
        if node_of(pod):
            raise ApiError(409, f"pod {name_of(pod)} is already assigned to node {node_of(pod)}")
        scheduled = {"type": "PodScheduled", "status": "True", "reason": "", "message": ""}
        changes = {
            "metadata": {"annotations": binding["metadata"]["annotations"]},
            "spec": {"nodeName": binding["target"]["name"]},
            "status": {"conditions": [scheduled]},
        }
        self.store.patch(pod, changes)
        return {"kind": "Status", "status": "Success"}

    def _create(self, address, body):
        if self.store.get(address.plural, name_of(body), address.namespace):
            raise ApiError(409, f'{address.plural} "{name_of(body)}" already exists')
        if name := body.get("spec", {}).get("priorityClassName"):
            body["spec"]["priority"] = self.store.get("priorityclasses", name)["value"]
        return self.store.create(body)

    def _update(self, stored, body):
        if stored is None:
            return self.store.create(body)
        if "resourceVersion" not in body["metadata"]:
            raise ApiError(422, "metadata.resourceVersion must be specified for an update")
        return self._patch(stored, body, "")

    def _apply(self, address, stored, body):
        if stored is None:
            body["metadata"]["namespace"] = address.namespace
            return self.store.create(body)
        for field in ("data", "binaryData"):
            body[field] = dict.fromkeys(stored.get(field, ())) | body[field]
        return self.store.patch(stored, body)

    def _patch(self, stored, body, subresource):
        version = stored["metadata"]["resourceVersion"]
        if body.get("metadata", {}).get("resourceVersion", version) != version:
            raise ApiError(409, "the object has been modified")
        _require_uid(stored, body.get("metadata", {}), 422)
        body.pop("spec" if subresource else "status", None)
        return self.store.patch(stored, body)


def _found(stored):
    if stored is None:
        raise ApiError(404, "not found")
    return stored


def _require_uid(stored, wanted, status):
    uid = stored["metadata"]["uid"]
    if wanted.get("uid", uid) != uid:
        raise ApiError(status, "the UID in the precondition does not match")
