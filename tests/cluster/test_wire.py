"""What Corral reads from protobuf, against the JSON that the same API server gives."""

import msgspec
import pytest

from core.kube.blocking import BlockingClient
from core.kube.credentials import Credentials
from core.kube.errors import ApiError
from core.kube.watch import Watch
from core.kube.wire.as_protobuf import MAGIC
from core.kube.wire.numbers import NUMBERS
from core.model.nodes import Node
from core.model.pods import Pod
from core.model.volcano import SucceededPod
from core.sandbox.waiting import wait_for
from tests.cluster.versions import needs_device_claims
from tests.kube.full_objects import NEWER_FIELDS, POD_STATUS, full_node, full_pods


def fields_in(value):
    """Each struct and field that holds something other than its default."""
    if isinstance(value, tuple | list):
        return {each for item in value for each in fields_in(item)}
    if not isinstance(value, msgspec.Struct):
        return set()
    blank, found = type(value)(), set()
    for name in value.__struct_fields__:
        if (inner := getattr(value, name)) != getattr(blank, name):
            found |= {(type(value), name), *fields_in(inner)}
    return found


def listed(client, watch):
    assert client.send(watch.request(0)).startswith(MAGIC)
    changes = []
    client.sync(watch, changes.append)
    return [change.object for change in changes]


@needs_device_claims
def test_every_field_of_pods_and_nodes_reads_the_same_as_in_json(cluster, namespace):
    api, space = cluster.api, namespace(enabled=False)
    cluster.kubelets.stop()
    api.create(full_node())
    for made in full_pods(api, space):
        api.create(made)
    api.patch("Pod", "bound", {"status": POD_STATUS}, space, "status")
    api.patch("Pod", "waiting", {"status": {"nominatedNodeName": "full"}}, space, "status")
    api.delete("Pod", "bound", space, grace=3600)
    client, seen = BlockingClient(Credentials(cluster.kubeconfig)), []

    def agree(kind, space=""):
        seen.append(listed(client, Watch(kind, namespace=space)))
        return seen[-1] == msgspec.convert(
            api.request("GET", kind.path(space))["items"], list[kind]
        )

    # Controllers may write between the two readings.
    wait_for(lambda: agree(Node) and agree(Pod, space), "both spellings to agree")
    wait_for(lambda: agree(SucceededPod, space), "the metadata alone to agree")
    every = {(kind, name) for kind in NUMBERS for name in kind.__struct_fields__}
    assert {f"{kind.__name__}.{name}" for kind, name in every - fields_in(seen)} <= NEWER_FIELDS


def test_a_refusal_in_protobuf_keeps_its_message(cluster):
    watch = Watch(Pod, field_selector="spec.nonsense=1")
    with pytest.raises(ApiError, match=r"400: field label not supported: spec\.nonsense$"):
        BlockingClient(Credentials(cluster.kubeconfig)).sync(watch, print)
