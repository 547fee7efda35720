"""A new user's first day, through kubectl, Helm and the command line, on one cluster.

The swap from YuniKorn itself is in test_migration.py, and rotation under load in
test_certificates.py.
"""

import json

import yaml

from core.model import keys
from core.sandbox.autoscaler import network_daemonset
from core.sandbox.sandbox import Sandbox
from core.sandbox.shipped import manifests_dir
from core.sandbox.waiting import wait_for
from tests import builders
from tests.cluster import yunikorn
from tests.cluster.surfaces import shell, wait_until_it_says
from tests.simulate.asking import job

TEAMS = ("data", "ml", "research")
QUEUES = """
partitions:
  - name: default
    placementrules: [{name: tag, value: namespace}]
    queues:
      - name: root
        submitacl: '*'
        queues:
          - {name: data, resources: {max: {vcore: 8}}}
          - {name: ml, resources: {max: {vcore: 4}}}
          - {name: research, resources: {max: {vcore: 8}}}
"""


def apply_example(box, name, team):
    for each in yaml.safe_load_all((manifests_dir() / "examples" / name).read_text()):
        if each["kind"] == "Pod":
            box.api.create(each | {"metadata": each["metadata"] | {"namespace": team}})


def running(box, team):
    pods = box.api.list("Pod", team, fieldSelector="status.phase=Running")
    return {pod["metadata"]["name"]: pod["spec"]["nodeName"] for pod in pods}


def wait_until_running(box, **counts):
    wait_for(lambda: {team: len(running(box, team)) for team in counts} == counts, str(counts))


def move_over(box):
    """Three teams' settings and running pods, as YuniKorn left them."""
    box.add_node(builders.node("old", cpu=3))
    for team in TEAMS:
        box.add_namespace(builders.namespace(team, labels={keys.ENABLED: "true"}))
        box.api.create(yunikorn.pod("old", "old", "", namespace=team, cpu=1, nodeName="old"))
    box.install_chart("--set=schedulerNames={yunikorn,corral}")
    settings = builders.settings({"queues.yaml": QUEUES, "service.volumeBindAttempts": "5"})
    box.api.create(settings | {"metadata": builders.metadata("yunikorn-configs", "corral")})
    box.start_webhook(flags=["--overlap-seconds=3"])
    box.start_scheduler()
    queues = json.loads(shell(box, "corral queues -o json"))["children"]
    used = {queue["queuename"]: queue["allocatedResource"]["vcore"] for queue in queues}
    assert used == {f"root.{team}": 1000 for team in TEAMS}


def run_jobs(box):
    box.api.create(network_daemonset(scheduler_name="default-scheduler"))
    box.start_autoscaler(builders.node("auto", cpu="3250m"), 10)
    train = job("train", builders.pod("p", namespace="ml", cpu=3), 2, completions=2)
    train["metadata"]["annotations"] = {"corral/gang": "true"}
    box.api.create(train)
    apply_example(box, "ray.yaml", "research")
    apply_example(box, "spark.yaml", "data")
    wait_until_running(box, data=4, research=4)
    apply_example(box, "spark-executors.yaml", "data")
    wait_for(lambda: all(n.startswith(("spark", "old")) for n in running(box, "data")), "the swap")
    wait_until_running(box, data=4, research=4, ml=1)
    # No node was bought for the gang that is over its quota.
    assert len(box.api.list("Node")) == 3


def find_and_apply_a_fix(box):
    [name, _] = [pod["metadata"]["name"] for pod in box.api.list("Pod", "ml")][1:]
    wait_until_it_says(box, name, "ml", "QuotaExceeded")
    assert "root.ml from 4 to 7, and add 2 nodes like" in shell(box, "corral why job train -n ml")
    (box.dir / "new queues.yaml").write_text(QUEUES.replace("vcore: 4", "vcore: 7"))
    planned = shell(box, "corral plan -f 'new queues.yaml' --add-nodes 2 --like auto-1")
    table, command = planned.split("apply it with:")
    assert table.splitlines()[1].split()[:2] == ["job/train", "start"]
    shell(box, command)
    wait_until_running(box, ml=3)
    kept = box.api.get("ConfigMap", "yunikorn-configs", "corral")["data"]
    assert kept["service.volumeBindAttempts"] == "5"


def lose_a_node(box):
    name, node = max(running(box, "ml").items())
    box.api.delete("Node", node)
    # The pod garbage collector would, a minute later.
    box.api.delete("Pod", name, "ml", grace=0)
    return name


def test_three_teams_move_over_run_jobs_fix_a_wait_upgrade_and_uninstall():
    with Sandbox() as box:
        box.start_kube_scheduler()
        box.start_kubelets()
        move_over(box)
        run_jobs(box)
        find_and_apply_a_fix(box)

        # The Job backs off before it replaces the lost pod, so the chores go on meanwhile.
        lost = lose_a_node(box)
        assert "Withdrew the old CA" in shell(box, "corral-webhook certs rotate")
        chart, names = manifests_dir() / "helm", "--set=schedulerNames={corral,yunikorn}"
        box.helm("upgrade", "corral", chart, "--reset-then-reuse-values", names)
        probe = builders.pod("p", namespace="ml", schedulerName="default-scheduler")
        wait_for(
            lambda: box.api.create(probe, dry_run=True)["spec"]["schedulerName"] == "corral",
            "the new first name",
        )
        wait_until_running(box, ml=3)
        assert lost not in running(box, "ml")
        assert "none is rejected" in shell(box, "corral doctor")

        before = {team: running(box, team) for team in TEAMS}
        assert not box.stop_corral_if_uninstalled()
        box.helm("uninstall", "corral")
        assert box.stop_corral_if_uninstalled()
        assert {team: running(box, team) for team in TEAMS} == before
        box.api.create(probe)
        wait_until_running(box, ml=4)
        box.check()
        assert "refused " not in box.kubelets.log.read_text()
