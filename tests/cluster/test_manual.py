"""The manual's manifests and commands, on the cluster that its own first examples make."""

from core.sandbox.nodes import simulated_node
from core.sandbox.waiting import wait_for
from tests import builders
from tests.cluster.settings import stored_settings
from tests.docs.examples import Rehearsal
from tests.docs.pages import Page, blocks
from tests.docs.parsers import Refused

TEAM = "my-team"
JOB = "apiVersion: batch/v1\nkind: Job\nmetadata: {name: a}\nspec: {parallel: 2}"
PLANTED = {
    f"yaml\n{JOB}": "unknown field",
    "yaml\npartitions: [{name: default, queues: [{name: root, quota: 1}]}]": "quota",
    "yaml\nwebhook: {replica: 3}": "replica",
    "sh\nkubectl label namespace no-such-team a=b": "not found",
    "sh\nhelm upgrade corral manifests/helm --set images=1": "images",
    "sh\ncorral validate gone.yaml": "gone.yaml",
    "sh\ncorral sandbox --nodes some": "some",
    "sh\nscripts/bench --laps 3": "--laps",
    "sh\nterraform apply": "no checker knows",
    "sh\ncurl localhost:9080/ws/v1/gone": "404",
    "console\n$ kubectl get nodes -o name\nnode/elsewhere": "does not print",
}


def faults_of(rehearsal, examples):
    for block in examples:
        try:
            rehearsal.check(block)
        except Refused as error:
            yield f"{block}: {error}"


def set_the_scene(cluster, folder):
    """What a reader has who starts `corral sandbox`, and follows the page on queues."""
    for number in (1, 2, 3):
        cluster.add_node(simulated_node(f"node-{number}", {"cpu": "8", "memory": "32Gi"}))
    cluster.add_namespace(builders.namespace(TEAM, labels={"corral/enabled": "true"}))
    cluster.kubectl("create", "rolebinding", "ml", "--clusterrole=edit", "--group=ml", "-n", TEAM)
    for name in ("ca.crt", "tls.crt", "tls.key"):
        (folder / name).write_text("the reader's own")
    cluster.kubectl("apply", "--filename", folder / "config.yaml")
    wait_for(lambda: stored_settings(cluster.api), "the queue file to be in force")
    cluster.kubectl("apply", "--filename", folder / "train.yaml")

    def states():
        return sorted(
            each.get("reason", "Bound")
            for pod in cluster.api.list("Pod", TEAM)
            for each in pod["status"].get("conditions", ())
            if each["type"] == "PodScheduled"
        )

    wait_for(lambda: states() == ["Bound", "Bound", "QuotaExceeded"], "two of three pods to run")


def test_every_example_works_and_a_planted_mistake_does_not(cluster, tmp_path):
    rehearsal = Rehearsal(cluster, tmp_path)
    try:
        set_the_scene(cluster, tmp_path)
        faults = list(faults_of(rehearsal, blocks(*Rehearsal.LANGUAGES)))
        assert not faults, "\n\n".join(faults)
        for text, fault in PLANTED.items():
            [found] = faults_of(rehearsal, Page("planted", f"```{text}\n```").blocks)
            assert fault in found
    finally:
        cluster.api.patch("Namespace", TEAM, {"metadata": {"labels": {"corral/enabled": None}}})
