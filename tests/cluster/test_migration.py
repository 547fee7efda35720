"""The migration guide's own commands, on a cluster that holds what YuniKorn leaves."""

import json
import re
from pathlib import Path

import pytest

from core.model import keys
from core.sandbox.errors import SandboxError
from core.sandbox.sandbox import Sandbox
from core.sandbox.shipped import manifests_dir
from core.sandbox.waiting import wait_for
from tests import builders
from tests.cluster import yunikorn
from tests.cluster.releases import route_webhook_to_this_machine
from tests.cluster.surfaces import corral, shell, wait_until_bound, wait_until_it_says

GUIDE = manifests_dir().parent / "docs/migration.md"
TEAM = "my-team"
QUEUES = """
partitions:
  - name: default
    placementrules: [{name: provided}]
    queues:
      - name: root
        submitacl: '*'
        queues:
          - {name: etl, resources: {max: {vcore: 2}}}
          - {name: spark}
"""


def test_the_guide_has_no_shell_block_that_is_not_followed():
    headings = re.findall(r"^## (.*)|^```sh$", GUIDE.read_text(), re.MULTILINE)
    assert headings.count("") == Path(__file__).read_text().count("  follow" + "(box, ")


def follow(box, heading, block=0):
    """Runs one shell block of that section of the guide."""
    section = GUIDE.read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    script = re.findall(r"```sh\n(.*?)```", section, re.DOTALL)[block]
    shell(box, script, REGISTRY="team")


def spark_pod(application, name, group, **fields):
    annotations = yunikorn.member_of(group, driver=1, executor=2)
    return yunikorn.pod(
        name, application, "root.spark", annotations=annotations, namespace=TEAM, cpu=1, **fields
    )


def etl_pod(name, **fields):
    return yunikorn.pod(name, name, "root.etl", namespace=TEAM, **fields)


def run_yunikorn(box):
    for name in ("yunikorn", TEAM):
        box.add_namespace(builders.namespace(name))
    box.add_node(builders.node("system", taints=[builders.taint("system")]))
    box.add_node(builders.node("a", cpu=8))
    for name in ("yunikorn-scheduler", "yunikorn-admission-controller"):
        box.api.create(yunikorn.deployment(name, "system"))
    for kind in yunikorn.HOOKS:
        box.api.create(yunikorn.hook_configuration(kind))
    files = {
        "yunikorn-defaults": {"log.level": "INFO"},
        "yunikorn-configs": {"queues.yaml": QUEUES},
    }
    for name, data in files.items():
        box.api.create(builders.settings(data) | {"metadata": builders.metadata(name, "yunikorn")})

    box.api.create(etl_pod("running", cpu=2, nodeName="a"))
    box.api.create(etl_pod("waiting", cpu=1))
    started = box.api.create(spark_pod("started", "started-driver", "driver", nodeName="a"))
    reserving = box.api.create(spark_pod("reserving", "reserving-driver", "driver"))
    for originator, group, serial, node in (
        (started, "executor", 1, "a"),
        (started, "executor", 2, "a"),
        (reserving, "driver", 1, "a"),
        (reserving, "executor", 1, "a"),
    ):
        box.api.create(yunikorn.placeholder(originator, group, serial, node))


def placed(box):
    """The node of each of the team's pods that is not on its way out."""
    return {
        pod["metadata"]["name"]: pod["spec"].get("nodeName")
        for pod in box.api.list("Pod", TEAM)
        if "deletionTimestamp" not in pod["metadata"]
    }


def test_the_guide_swaps_yunikorn_for_corral_and_back_without_touching_a_pod():
    with Sandbox() as box:
        (box.dir / "manifests").symlink_to(manifests_dir())
        box.start_kubelets()
        run_yunikorn(box)
        follow(box, "Prepare", 0)
        follow(box, "Prepare", 1)
        wait_for(lambda: len(box.api.list("Pod", "yunikorn")) == 2, "YuniKorn's pods")
        before = corral(box, "doctor", "--assume-managed", TEAM)
        assert before.returncode == 1
        assert "YuniKorn's scheduler pod yunikorn/yunikorn-scheduler-" in before.stdout
        # It is too soon to advise stopping YuniKorn, or mending what is not there.
        [error] = [line for line in before.stdout.splitlines() if line.startswith("error")]
        assert error.endswith("Corral is not installed")

        follow(box, "Swap", 0)
        with pytest.raises(SandboxError, match="exited with status 1"):
            box.start_scheduler()
        refusal = box.processes[-1].log.read_text().splitlines()[-1]
        for kind, name in yunikorn.HOOKS.items():
            assert f"kubectl delete {kind.lower()}s {name}" in refusal
        follow(box, "Swap", 1)
        wait_for(lambda: not box.api.list("Pod", "yunikorn"), "YuniKorn to stop")
        route_webhook_to_this_machine(box, keys.SYSTEM_NAMESPACE)
        box.start_webhook()
        box.start_scheduler()

        # The copied quota holds, and the pod that YuniKorn bound counts against it.
        wait_until_it_says(box, "waiting", TEAM, "QuotaExceeded")
        wait_until_bound(box, "reserving-driver", TEAM)
        # The node is full, so an executor can run only in a placeholder's room.
        executor = spark_pod("started", "started-executor", "executor")
        executor["spec"]["schedulerName"] = "default-scheduler"
        assert box.api.create(executor)["spec"]["schedulerName"] == "yunikorn"
        wait_until_bound(box, "started-executor", TEAM)
        pods = placed(box)
        [spare] = [name for name in pods if name.startswith("tg-started-executor-0000")]
        adopted, made = sorted(name for name in pods if name.startswith("tg-reserving-executor-"))
        assert adopted == "tg-reserving-executor-0000000001"
        real = ("running", "started-driver", "started-executor", "reserving-driver")
        assert pods == {"waiting": None} | dict.fromkeys((*real, spare, adopted, made), "a")
        queues = json.loads(corral(box, "queues", "-o", "json").stdout)["children"]
        used = {queue["queuename"]: queue["allocatedResource"]["vcore"] for queue in queues}
        assert used == {"root.etl": 2000, "root.spark": 6000}
        # The chart's own pods got past its quota and priority class.
        wait_for(lambda: len(box.api.list("Pod", keys.SYSTEM_NAMESPACE)) == 4, "Corral's pods")

        box.scheduler.stop()
        follow(box, "Roll back")
        assert placed(box) == pods
        assert {pod["spec"]["schedulerName"] for pod in box.api.list("Pod", TEAM)} == {"yunikorn"}
        assert box.api.list("MutatingWebhookConfiguration") == []
        assert box.api.get("ConfigMap", "yunikorn-configs", "yunikorn")["data"]
        assert "refused " not in box.kubelets.log.read_text()
