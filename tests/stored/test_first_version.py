"""What the first version stored must still open. Never write these samples again.

Both come from one sandbox, so the Secret's key guards nothing. The snapshot holds `corral-state`
and annotated pods: three gangs that run, two that wait, and a pod that waits for a volume.
"""

import json
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from unittest.mock import patch

import msgspec
import pytest

from core.config.keeper import Keeper
from core.engine.gangs.record import recorded_deadline, recorded_start
from core.engine.volumes.record import VolumeRecord
from core.model import keys
from core.model.actions import Bind, Create, Delete, Store
from core.model.objects import ConfigMap
from core.model.pods import Pod
from core.simulate.snapshot import as_document, read_snapshot
from core.simulate.stand_in import StandIn
from tests.builders import pod, queue_file
from tests.world import decode
from webhook import secret

SAMPLES = Path(__file__).with_name("0.1.0")
TAKEN = datetime(2027, 1, 2, 8, 34, 2, 599736, UTC)


@pytest.fixture
def snapshot():
    return read_snapshot((SAMPLES / "snapshot.json").read_text(), keys.SYSTEM_NAMESPACE)


def pods_of(cluster):
    return {each.pod.metadata.name: each for each in cluster.engine.inquiry().pods.values()}


def test_the_snapshot_opens_whole(snapshot):
    # Where redaction left none, the field is not written again.
    sample = (SAMPLES / "snapshot.json").read_text().replace(',"annotations":{}', "")
    assert json.loads(msgspec.json.encode(as_document(snapshot))) == json.loads(sample)


def test_the_state_alone_gives_the_settings_and_is_not_written_again(snapshot):
    stored = {each.metadata.name: each for each in snapshot.objects if isinstance(each, ConfigMap)}
    whole, alone = Keeper(), Keeper()
    assert not any(isinstance(each, Store) for each in whole.update(stored.values()))
    alone.update([stored[keys.STATE_CONFIGMAP]])
    assert alone.queue_file == stored["corral-config"].data["queues.yaml"]
    assert alone.settings.scheduler_names == ("corral", "yunikorn", "batch")
    assert (alone.settings.volume_bind_seconds, alone.settings.volume_bind_attempts) == (3600, 5)


def test_running_pods_keep_their_queue_whatever_the_rules_now_say(snapshot):
    rules = "placementrules: [{name: fixed, value: other}]"
    queues = "[{name: root, submitacl: '*', queues: [name: ml, name: data, name: other]}]"
    objects = [each for each in snapshot.objects if not isinstance(each, ConfigMap)]
    objects.append(
        decode(queue_file(f"partitions: [{{name: default, {rules}, queues: {queues}}}]"))
    )
    pods = pods_of(StandIn(replace(snapshot, objects=objects)))
    found = [(pods[name].application, pods[name].queue) for name in ("train-0", "spark-driver")]
    assert found == [("train", "root.ml"), ("spark", "root.data")]
    assert pods["late-0"].queue == "root.other"


def test_gangs_carry_on_and_no_clock_is_reset(snapshot):
    cluster, orders = StandIn(snapshot), []
    pods = pods_of(cluster)
    start = recorded_start(pods["spark-driver"].pod.metadata)
    assert (start.deadline, start.has_placeholders) == (1798879736.002465, True)
    assert start.last == {"driver": (1798878833, "spark-driver")}
    assert recorded_deadline(pods["big-0"]) == 1798879736.311611
    assert VolumeRecord.read(pods["vol"].pod).deadline == 1798882436.374

    cluster.onlooker = orders.append
    cluster.delete(pods["vol"].pod)
    cluster.run(600)
    assert [each for each in orders if isinstance(each, Bind | Create | Delete)] == []
    cluster.run(300)
    assert not any(name.startswith("data/tg-spark") for name in cluster.all(Pod))
    assert cluster.engine.audit() == []


def test_volume_attempts_are_remembered():
    notes = {"corral/volume-attempts": "2", "corral/volume-nodes": "a,ip-10-0-0-1.internal"}
    record = VolumeRecord.read(decode(pod("p", annotations=notes)))
    assert (record.timeouts, record.nodes) == (2, ("a", "ip-10-0-0-1.internal"))


def test_the_secret_is_still_served():
    stored, store = json.loads((SAMPLES / "secret.json").read_text()), secret.Store("corral")
    with patch.object(secret, "datetime", **{"now.return_value": TAKEN}):
        certificates = store.usable(stored)
    assert store.name == stored["metadata"]["name"]
    assert certificates.expires.date().isoformat() == "2028-01-02"
