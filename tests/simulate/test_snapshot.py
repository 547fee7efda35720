"""The snapshot file, and kubectl's output in its place."""

import json

import msgspec
import pytest
import yaml

from core.cli.files import text_of
from core.engine.engine import WATCHED
from core.model import keys
from core.model.dialects import POD_GROUPS
from core.model.errors import InvalidInput
from core.model.volcano import SucceededPod
from core.simulate.limit_ranges import LimitRange
from core.simulate.manifests import KINDS, kind_named
from core.simulate.snapshot import Snapshot, as_document, read_snapshot
from tests.builders import container, namespace, node, pod, settings
from tests.gangs.groups import group_member, pod_group
from tests.gangs.jobs import gang_member, group
from tests.queues.trees import configure
from tests.simulate.asking import snapshot_of

SECRET = "hunter2"


def reloaded(snapshot):
    return read_snapshot(json.dumps(as_document(snapshot)), "corral")


def test_it_keeps_the_settings_and_nothing_that_could_be_a_secret(world):
    notes = {"kubectl.kubernetes.io/last-applied-configuration": SECRET, "a.io/token": SECRET}
    main = container(command=[SECRET], args=[SECRET], env=[{"name": "A", "value": SECRET}])
    fields = {"containers": [main], "imagePullSecrets": [{"name": SECRET}]}
    fields["volumes"] = [{"name": "v", "secret": {"secretName": SECRET}}]
    status = {"conditions": [{"type": "Ready", "message": SECRET}], "message": SECRET}
    leaky = pod("p", annotations=notes, status=status, **fields)
    daemons = {"kind": "DaemonSet", "metadata": {"name": "d", "annotations": notes}}
    world.add(namespace("default", annotations=notes), leaky, node("n"))
    world.add(daemons | {"spec": {"template": leaky}}, settings({"password": SECRET}))
    world.add(gang_member("g", "a", [group("a", 1, annotations=notes)]))
    world.add(pod("bad", annotations={keys.TASK_GROUPS: f'[{{"annotations": "{SECRET}'}))
    configure(world, "name: default, resources: {max: {vcore: 7}}")
    world.settle()
    assert SECRET not in json.dumps(as_document(snapshot_of(world)))
    engine = reloaded(snapshot_of(world)).engine()
    assert engine.queues().children[0].terms.quota.max == {"cpu": 7000}
    assert "is invalid" in engine.explain(world.uid("bad")).message


def test_the_last_good_settings_are_kept_behind_a_bad_file(world):
    configure(world, "name: good")
    world.settle()
    world.add(settings({"queues.yaml": "["}))
    engine = reloaded(snapshot_of(world)).engine()
    assert [each.path for each in engine.queues().children] == ["root.good"]


def test_every_watched_kind_is_saved_and_known_by_its_name():
    json = {"metadata": {"name": "a", "namespace": "b", "uid": "c"}}
    objects = [msgspec.convert(json, kind) for kind in (LimitRange, *WATCHED, *POD_GROUPS)]
    assert reloaded(Snapshot(0, objects)).objects == objects
    assert len(KINDS) == len(objects) + 1
    assert all(kind_named(kind.API_VERSION, kind.__name__) is kind for kind in WATCHED[:6])


def test_a_volcano_group_s_successes_are_read_from_kubectl_and_saved_apart_from_pods():
    def ended(phase):
        return group_member(f"x-{phase.lower()}", status={"phase": phase})

    stranger = pod("stranger", status={"phase": "Succeeded"})
    items = [pod_group("x", 2), ended("Succeeded"), ended("Failed"), stranger]
    snapshot = read_snapshot(json.dumps({"kind": "List", "items": items}), "corral")
    for each in (snapshot, reloaded(snapshot)):
        names = [it.metadata.name for it in each.objects if isinstance(it, SucceededPod)]
        assert (names, len(each.objects)) == (["x-succeeded"], 6)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("dump", [json.dumps, yaml.safe_dump])
def test_kubectls_output_is_read_however_it_was_saved(dump, encoding):
    running = pod("p", cpu=1, nodeName="n", priority=3, meta={"creationTimestamp": None})
    items = [node("n", unschedulable=True), running, {"apiVersion": "v1", "kind": "Secret"}]
    text = dump({"apiVersion": "v1", "kind": "List", "items": items}).replace("\n", "\r\n")
    snapshot = read_snapshot(text_of(text.encode(encoding)), "corral")
    (report,) = snapshot.engine().nodes()
    assert (report.health, report.allocated["cpu"]) == ("cordoned", 1000)
    assert "no settings" in snapshot.warnings[0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no nodes or pods"),
        ("NAME READY\np 1/1", "expected Kubernetes objects"),
        ('{"kind": "List", "items": [3]}', "expected Kubernetes objects"),
        ('{"kind": "List", "items": [', "line 2: not valid YAML"),
        ('{"kind": "CorralSnapshot", "format": 2}', "its format is 2, and this Corral reads 1"),
        ("kind: Pod\nmetadata: {name: p}\nspec: {priority: high}", "Pod 'p'.*spec.priority"),
        ('{"kind": "CorralSnapshot", "format": 1, "taken": "0001-01-01T00:00:00"}', "year 1"),
        ("[" * 10**5, "nest"),
    ],
    ids=range(8),
)
def test_a_bad_file_is_refused_with_its_cause(text, cause):
    with pytest.raises(InvalidInput, match=cause):
        read_snapshot(text, "corral")
