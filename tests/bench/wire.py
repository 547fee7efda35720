"""The little that the observer and the ceiling read of the API server's protobuf."""

from core.kube.wire.messages import message_class

PROTOBUF = {"Accept": "application/vnd.kubernetes.protobuf"}
MAGIC_BYTES = LENGTH_BYTES = 4


def _message(title, **layout):
    return message_class(f"Bench{title}", layout)


_Meta = _message("Meta", name=(1, bytes), namespace=(3, bytes), uid=(5, bytes), version=(6, bytes))
# A pod's node, or a claim's volume.
_Spec = _message("Spec", volume_name=(3, bytes), node_name=(10, bytes))
_Object = _message("Object", metadata=(1, _Meta), spec=(2, _Spec))
_ListMeta = _message("ListMeta", version=(2, bytes))
_List = _message("List", metadata=(1, _ListMeta), items=(2, [_Object]))
_WrappedObject = _message("WrappedObject", inside=(2, _Object))
_WrappedList = _message("WrappedList", inside=(2, _List))
_Event = _message("Event", type=(1, bytes), object=(2, _message("Raw", raw=(1, bytes))))


def listing(body):
    return _WrappedList.FromString(memoryview(body)[MAGIC_BYTES:]).inside


def change(frame):
    """The type and the object of a watch event."""
    event = _Event.FromString(frame)
    return event.type, _WrappedObject.FromString(event.object.raw[MAGIC_BYTES:]).inside


async def frames(stream):
    """Each event of a watch, still encoded."""
    buffer = bytearray()
    async for chunk in stream.iter_any():
        buffer += chunk
        while (end := LENGTH_BYTES + int.from_bytes(buffer[:LENGTH_BYTES])) <= len(buffer):
            yield bytes(buffer[LENGTH_BYTES:end])
            del buffer[:end]
