"""Pods and nodes in protobuf without an API server. Only the fields that Corral reads are there."""

from datetime import datetime

from core.kube.wire.numbers import NUMBERS, QUANTITIES
from tests.kube.test_protobuf import message


def spelled(value):
    """A struct of the model as a message."""
    fields = []
    for name in value.__struct_fields__:
        if found := getattr(value, name):
            number = NUMBERS[type(value)][name]
            for each in _values(name, found):
                is_inline = isinstance(number, tuple)
                fields.append(
                    (number[0], message((number[1], each))) if is_inline else (number, each)
                )
    return message(*fields)


def _values(name, found):
    match found:
        case str():
            yield found.encode()
        case int():
            yield found
        case datetime():
            yield message((1, int(found.timestamp())))
        case tuple():
            for each in found:
                yield from _values(name, each)
        case dict():
            for key, text in found.items():
                value = message((1, text.encode())) if name in QUANTITIES else text.encode()
                yield message((1, key.encode()), (2, value))
        case _:
            yield spelled(found)
