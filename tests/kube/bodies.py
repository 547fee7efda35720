"""What a request says, whether it is spelled in JSON or is a Binding in protobuf."""

import json

from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet


def said_in(body):
    if not body.startswith(b"k8s\0"):
        return json.loads(body)
    binding = dict(_fields(dict(_fields(body[4:]))[2]))
    meta = _fields(binding[1])
    notes = [dict(_fields(entry)) for number, entry in meta if number == 12]
    named = {"name": dict(meta)[1].decode(), "uid": dict(meta)[5].decode()}
    return {
        "metadata": named | {"annotations": {each[1].decode(): each[2].decode() for each in notes}},
        "target": {"name": dict(_fields(binding[2]))[3].decode()},
    }


def _fields(raw):
    return [(each.field_number, each.data) for each in UnknownFieldSet(Empty.FromString(raw))]
