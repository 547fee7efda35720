"""Which spelling to ask for, and reading a reply in the one that it came in."""

import msgspec

from core.kube.calls import JSON
from core.kube.errors import ApiError
from core.kube.wire.answers import Reader
from core.kube.wire.as_json import JsonReader
from core.kube.wire.as_protobuf import MAGIC, ProtobufReader, status_in
from core.kube.wire.numbers import NUMBERS
from core.model.objects import ApiObject

PROTOBUF = "application/vnd.kubernetes.protobuf"

_MAX_RETRY_AFTER_SECONDS = 60


class _Status(msgspec.Struct):
    message: str


def accepted_for(kind: type[ApiObject]) -> str:
    return f"{PROTOBUF}, {JSON}" if kind in NUMBERS else JSON


def reader_for(kind: type[ApiObject], content_type: str) -> Reader:
    is_protobuf = content_type.startswith(PROTOBUF) and kind in NUMBERS
    return ProtobufReader(kind) if is_protobuf else JsonReader(kind)


def api_error(status: int, body: bytes, retry_after: str = "") -> ApiError:
    try:
        is_protobuf = body.startswith(MAGIC)
        said = (
            status_in(body)[1] if is_protobuf else msgspec.json.decode(body, type=_Status).message
        )
    except ValueError:  # Priority and Fairness, like a load balancer, answers in plain text.
        said = body.decode(errors="replace")
    seconds = float(retry_after) if retry_after.isdecimal() else 0
    return ApiError(status, said, min(seconds, _MAX_RETRY_AFTER_SECONDS))
