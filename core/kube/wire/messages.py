"""Protobuf messages turned into the model's values, with a schema made from the model itself.

Like JSON decoding, it reads only the fields that the model names. Once the others are dropped, most
parts of a pod are byte for byte those of its siblings. So each is converted once and then shared,
which is what makes this quick, and a large cluster small in memory.
"""

from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta
from functools import cache, lru_cache
from types import UnionType
from typing import Any, get_args, get_origin

import msgspec
from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message_factory import GetMessageClass
from msgspec.structs import replace

from core.kube.wire.numbers import NUMBERS, QUANTITIES
from core.model.objects import Meta
from core.model.pods import PodSpec, Volume

Convert = Callable[[Any], Any]
# A field's number, and its type: `bytes`, `int`, `bool` or a message class, in a list if repeated.
Layout = Mapping[str, tuple[int, Any]]

# What differs between siblings, and so is taken out before a part is looked up.
_OWN = {
    Meta: ("name", "uid", "resource_version"),
    PodSpec: ("node_name", "volumes"),
    Volume: ("name",),
}
_MEMO_BYTES = 2**20
_ENTRY_BYTES = 200
_SCALARS = {bytes: Field.TYPE_BYTES, int: Field.TYPE_INT64, bool: Field.TYPE_BOOL}
_EPOCH = datetime.fromtimestamp(0, UTC)
# A pod's grace period has no limit, so it can be due for deletion after the year 9999.
_LATEST_SECONDS = 253_402_300_799

_pool = DescriptorPool()


def message_class(name: str, layout: Layout) -> Any:
    file = FileDescriptorProto(name=name)
    message = file.message_type.add(name=name)
    for field_name, (number, spelled) in layout.items():
        field = message.field.add(name=field_name, number=number, label=Field.LABEL_OPTIONAL)
        kind = spelled
        if isinstance(spelled, list):
            field.label, kind = Field.LABEL_REPEATED, spelled[0]
        if kind in _SCALARS:
            field.type = _SCALARS[kind]
        else:
            field.type, field.type_name = Field.TYPE_MESSAGE, f".{kind.DESCRIPTOR.name}"
            if kind.DESCRIPTOR.name not in file.dependency:
                file.dependency.append(kind.DESCRIPTOR.name)
    _pool.Add(file)
    return GetMessageClass(_pool.FindMessageTypeByName(name))


def text(raw: bytes) -> str:
    """The API server stores any bytes, and in JSON it too replaces those that are not UTF-8."""
    return raw.decode("utf-8", "replace")


class _Memo(dict[bytes, Any]):
    """What was made of some bytes lately."""

    def __init__(self, make: Callable[[bytes], Any]) -> None:
        self._make = make
        self._size = 0

    def __missing__(self, key: bytes) -> Any:
        if self._size > _MEMO_BYTES:
            self.clear()
            self._size = 0
        self._size += len(key) + _ENTRY_BYTES
        made = self[key] = self._make(key)
        return made


class Schema:
    """One struct of the model as a message. Get it from `schema_of`."""

    def __init__(self, kind: type[msgspec.Struct]) -> None:
        self._kind = kind
        self._converters: dict[str, Convert] = {}
        outer: dict[str, tuple[int, Any]] = {}
        inline: dict[str, tuple[int, Any]] = {}
        for field in msgspec.structs.fields(kind):
            spelled, self._converters[field.name] = _spelling(field.name, field.type)
            if isinstance(number := NUMBERS[kind][field.name], int):
                outer[field.name] = number, spelled
            else:
                place, inline[field.name] = number[0], (number[1], spelled)
        if inline:
            outer["inline"] = place, message_class(f"{kind.__name__}Inline", inline)
        self.message = message_class(kind.__name__, outer)
        self._own = [(name, self._converters[name]) for name in _OWN.get(kind, ())]
        self._memo = _Memo(lambda raw: self.value(self.message.FromString(raw)))

    def value(self, message: Any) -> Any:
        return self._kind(**self._fields(message))

    def shared(self, message: Any) -> Any:
        """The same, but it spoils the message, which must have no unknown fields."""
        if not self._own:
            return self._memo[message.SerializeToString()]
        own = {}
        for name, convert in self._own:
            own[name] = convert(getattr(message, name))
            message.ClearField(name)
        return replace(self._memo[message.SerializeToString()], **own)

    def _fields(self, message: Any) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        for field, found in message.ListFields():
            if (name := field.name) == "inline":
                fields |= self._fields(found)
            # JSON leaves an empty string out.
            elif (value := self._converters[name](found)) != "":
                fields[name] = value
        return fields


schema_of = cache(Schema)

_Time = message_class("Time", {"seconds": (1, int)})
_Quantity = message_class("Quantity", {"text": (1, bytes)})
_TextEntry = message_class("TextEntry", {"key": (1, bytes), "value": (2, bytes)})
_QuantityEntry = message_class("QuantityEntry", {"key": (1, bytes), "value": (2, _Quantity)})


def _spelling(name: str, kind: Any) -> tuple[Any, Convert]:
    """A field's type in a `Layout`, and what makes the model's value of it."""
    origin = get_origin(kind)
    if origin is UnionType:
        return _spelling(name, get_args(kind)[0])
    if origin is tuple:
        spelled, convert = _spelling(name, get_args(kind)[0])
        return [spelled], lambda items: tuple(map(convert, items[:]))
    if origin is dict:
        entry = (_QUANTITY_ENTRIES if name in QUANTITIES else _TEXT_ENTRIES).__getitem__
        return [bytes], lambda entries: dict(map(entry, entries[:]))
    if kind in _PLAIN:
        return _PLAIN[kind]
    schema = schema_of(kind)
    return schema.message, schema.shared


def _time(message: Any) -> datetime | None:
    if not message.HasField("seconds"):
        return None
    return _EPOCH + timedelta(seconds=max(0, min(message.seconds, _LATEST_SECONDS)))


@lru_cache(64)
def entry_of(pair: tuple[str, str]) -> bytes:
    """One entry of a map of texts, such as annotations."""
    raw: bytes = _TextEntry(key=pair[0].encode(), value=pair[1].encode()).SerializeToString()
    return raw


def _text_entry(raw: bytes) -> tuple[str, str]:
    entry = _TextEntry.FromString(raw)
    return text(entry.key), text(entry.value)


def _quantity_entry(raw: bytes) -> tuple[str, str]:
    entry = _QuantityEntry.FromString(raw)
    return text(entry.key), text(entry.value.text)


_TEXT_ENTRIES = _Memo(_text_entry)
_QUANTITY_ENTRIES = _Memo(_quantity_entry)
_PLAIN: dict[type, tuple[Any, Convert]] = {
    str: (bytes, text),
    int: (int, int),
    bool: (bool, bool),
    datetime: (_Time, _time),
}
