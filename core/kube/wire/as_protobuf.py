"""Lists, watches and Bindings in protobuf, which costs the API server less than JSON does.

It also encodes each change once for all the watches in one format, and every other component of a
cluster watches in this one.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from google.protobuf.message import DecodeError

from core.kube.errors import ApiError
from core.kube.wire.answers import Page
from core.kube.wire.messages import entry_of, message_class, schema_of, text
from core.model.objects import ApiObject, Meta

MAGIC = b"k8s\0"
_LENGTH_BYTES = 4

_Type = message_class("Type", {"api_version": (1, bytes), "kind": (2, bytes)})
_Envelope = message_class("Envelope", {"type": (1, _Type), "raw": (2, bytes)})
_PageMeta = message_class("PageMeta", {"version": (2, bytes), "next": (3, bytes)})
_Page = message_class("Page", {"metadata": (1, _PageMeta), "items": (2, [bytes])})
_Extension = message_class("Extension", {"raw": (1, bytes)})
_Event = message_class("Event", {"type": (1, bytes), "object": (2, _Extension)})
_Status = message_class("Status", {"message": (3, bytes), "code": (6, int)})
_Target = message_class("Target", {"name": (3, bytes)})
_Binding = message_class("Binding", {"meta": (1, schema_of(Meta).message), "to": (2, _Target)})
_BINDING = _Type(api_version=b"v1", kind=b"Binding")


class ProtobufReader:
    def __init__(self, kind: type[ApiObject]) -> None:
        self._schema = schema_of(kind)

    def page(self, body: bytearray) -> Page:
        page = _parsed(_Page, _opened(body))
        # Every field is optional, so an answer that is cut short could pass for an empty cluster.
        if not page.metadata.version:
            raise ValueError("its list has no resourceVersion")
        items = map(self._object, page.items)
        return Page(text(page.metadata.version), text(page.metadata.next), items)

    def events(self, buffer: bytearray, fresh: int) -> Iterator[tuple[str, ApiObject]]:
        while (end := _LENGTH_BYTES + int.from_bytes(buffer[:_LENGTH_BYTES])) <= len(buffer):
            event = _parsed(_Event, buffer[_LENGTH_BYTES:end])
            del buffer[:end]
            if (kind := text(event.type)) == "ERROR":
                raise ApiError(*status_in(event.object.raw))
            yield kind, self._object(_opened(event.object.raw))

    def _object(self, raw: bytes) -> ApiObject:
        message = _parsed(self._schema.message, raw)
        message.DiscardUnknownFields()
        try:
            found: ApiObject = self._schema.value(message)
        except DecodeError as error:
            raise ValueError(error) from error
        return found


def binding_of(pod: Meta, node: str, annotations: Mapping[str, str]) -> bytes:
    binding = _Binding()
    meta, binding.to.name = binding.meta, node.encode()
    meta.name, meta.uid = pod.name.encode(), pod.uid.encode()
    meta.annotations.extend(map(entry_of, annotations.items()))
    body: bytes = _Envelope(type=_BINDING, raw=binding.SerializeToString()).SerializeToString()
    return MAGIC + body


def status_in(body: bytes) -> tuple[int, str]:
    """The code and the message of a Status."""
    status = _parsed(_Status, _opened(body))
    return status.code, text(status.message)


def _opened(body: bytes | bytearray) -> bytes:
    if not body.startswith(MAGIC):
        raise ValueError("it is not protobuf")
    raw: bytes = _parsed(_Envelope, memoryview(body)[len(MAGIC) :]).raw
    return raw


def _parsed(kind: Any, raw: bytes | bytearray | memoryview) -> Any:
    try:
        return kind.FromString(raw)
    except DecodeError as error:
        raise ValueError(error) from error
