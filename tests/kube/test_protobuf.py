"""Framing and faults. `tests/cluster/test_wire.py` checks each field on a real API server."""

from itertools import chain
from random import Random

import pytest

from core.kube.errors import ApiError, KubeError, Unreachable
from core.kube.watch import Watch
from core.kube.wire.replies import PROTOBUF
from core.model.events import Deleted
from core.model.pods import Pod


def varint(number):
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + varint(number // 128)


def message(*fields):
    """Of pairs of a number and either an integer or bytes."""
    return b"".join(
        varint(number * 8) + varint(value)
        if isinstance(value, int)
        else varint(number * 8 + 2) + varint(len(value)) + value
        for number, value in fields
    )


def enveloped(raw):
    return b"k8s\0" + message((2, raw))


def pod(name, *meta):
    container = message((1, b"main"), (3, b"--shard=" + name))
    own = (1, name), (3, b"team"), (5, name), (6, b"11")
    label = 11, message((1, b"job"), (2, b"a"))
    return message((1, message(*own, label, *meta)), (2, message((2, container), (10, name))))


def event(kind, raw):
    body = message((1, kind), (2, message((1, enveloped(raw)))))
    return len(body).to_bytes(4) + body


def watching(*pods):
    watch = Watch(Pod)
    watch.request(0)
    watch.answered(PROTOBUF)
    page = message((1, message((2, b"10"))), *((2, each) for each in pods))
    listed = [*watch.feed(enveloped(page)), *watch.ended(0)]
    watch.request(0)
    watch.answered(f"{PROTOBUF};stream=watch")
    return watch, [change.object for change in listed]


def test_siblings_share_their_parts_and_keep_what_is_their_own():
    _, (a, b) = watching(pod(b"a"), pod(b"b"))
    assert (a.metadata.key, a.spec.node_name, b.metadata.uid) == ("team/a", "a", "b")
    assert a.metadata.labels is b.metadata.labels
    assert a.spec.containers is b.spec.containers


@pytest.mark.parametrize("size", [1, 3, 7, 1000])
def test_events_may_be_cut_anywhere(size):
    watch, _ = watching()
    stream = event(b"ADDED", pod(b"a")) + event(b"DELETED", pod(b"a"))
    stream += event(b"BOOKMARK", message((1, message((6, b"77")))))
    chunks = (stream[start : start + size] for start in range(0, len(stream), size))
    added, deleted = (change for chunk in chunks for change in watch.feed(chunk))
    assert deleted == Deleted(added.object)
    assert "resourceVersion=77" in watch.request(0).path


def test_an_error_event_follows_what_came_before_it():
    watch, _ = watching()
    expired = event(b"ERROR", message((3, b"too old"), (6, 410)))
    changes = watch.feed(event(b"ADDED", pod(b"a")) + expired)
    assert next(changes).object.metadata.name == "a"
    with pytest.raises(ApiError, match="410: too old"):
        next(changes)


def test_what_only_protobuf_can_hold_is_read():
    not_text, far_off = message((1, b"note"), (2, b"a\xffb")), message((1, 2**62))
    _, (found,) = watching(pod(b"a", (12, not_text), (9, far_off)))
    assert found.metadata.annotations == {"note": "a\ufffdb"}
    assert found.metadata.deletion_timestamp.year == 9999


def test_what_is_not_protobuf_is_an_error_and_a_fresh_list():
    watch, _ = watching()
    with pytest.raises(Unreachable, match="not a Kubernetes API server's"):
        list(watch.feed(b"\0\0\0\3abc"))
    assert "watch=" not in watch.request(0).path


def test_a_list_that_is_cut_short_anywhere_deletes_nothing():
    page = message((1, message((2, b"12"))), (2, pod(b"a")))
    whole = b"k8s\0" + message((1, message((1, b"v1"), (2, b"PodList"))), (2, page))
    for length in range(len(whole)):
        watch, _ = watching(pod(b"a"))
        watch.failed(ApiError(410, "too old"), 0)
        watch.request(0)
        with pytest.raises(Unreachable):
            next(chain(watch.feed(whole[:length]), watch.ended(0)))


def test_damaged_events_raise_nothing_but_our_own_error():
    dice, refused = Random(1), 0
    for _ in range(2000):
        damaged = bytearray(event(b"ADDED", pod(b"a")))
        damaged[dice.randrange(len(damaged))] = dice.randrange(256)
        try:
            list(watching()[0].feed(bytes(damaged)))
        except KubeError:
            refused += 1
    assert refused
