"""Lists and watches in JSON. One object that does not decode never hides the others."""

from collections.abc import Iterator
from functools import cache
from typing import Any, Generic, TypeVar

import msgspec

from core.kube.decoding import decode
from core.kube.errors import ApiError
from core.kube.wire.answers import Page, Unreadable
from core.model.objects import ApiObject, Meta, Value

T = TypeVar("T")


class _Identity(Value, frozen=True):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""


class _Stub(Value, frozen=True):
    """The start of any object, or of a Status."""

    metadata: _Identity = _Identity()
    code: int = 0
    message: str = ""


class _PageMeta(Value, frozen=True):
    resource_version: str
    next: str = msgspec.field(default="", name="continue")


class _Page(msgspec.Struct, Generic[T]):
    metadata: _PageMeta
    items: list[T] | None


class _Line(msgspec.Struct, Generic[T], gc=False):
    type: str
    object: T


@cache
def _decoder(kind: type, envelope: Any = None) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(envelope[kind] if envelope else kind)


class JsonReader:
    def __init__(self, kind: type[ApiObject]) -> None:
        self._kind = kind

    def page(self, body: bytearray) -> Page:
        try:
            page = decode(_decoder(self._kind, _Page), body)
            items = page.items or ()
        except ValueError:
            page = decode(_decoder(msgspec.Raw, _Page), body)
            items = [self._object(raw) for raw in page.items or ()]
        return Page(page.metadata.resource_version, page.metadata.next, items)

    def events(self, buffer: bytearray, fresh: int) -> Iterator[tuple[str, ApiObject | Unreadable]]:
        whole = buffer.rfind(b"\n", len(buffer) - fresh) + 1
        lines = buffer[:whole].split(b"\n")
        del buffer[:whole]
        return (self._event(line) for line in lines if line and not line.isspace())

    def _event(self, line: bytearray) -> tuple[str, ApiObject | Unreadable]:
        try:
            event = decode(_decoder(self._kind, _Line), line)
            if event.type != "ERROR":
                return event.type, event.object
        except ValueError:
            pass  # A bookmark is a pod with `containers: null`, say, and carries only its version.
        event = decode(_decoder(msgspec.Raw, _Line), line)
        if event.type == "ERROR":
            status = decode(_decoder(_Stub), event.object)
            raise ApiError(status.code, status.message)
        return event.type, self._object(event.object)

    def _object(self, raw: msgspec.Raw) -> ApiObject | Unreadable:
        try:
            found: ApiObject = decode(_decoder(self._kind), raw)
        except ValueError as error:
            identity = decode(_decoder(_Stub), raw).metadata
            return Unreadable(Meta(**msgspec.structs.asdict(identity)), str(error))
        return found
