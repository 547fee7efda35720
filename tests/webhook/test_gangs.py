"""What admission makes of the annotations of Job gangs, topology and PodGroups."""

import pytest

from core.model import keys
from tests.webhook.reviews import admit, answer, new_pod, refusal, template_of, workload

RACK = "example.com/rack"


def annotated(kind, annotations, **fields):
    made = workload(kind, **fields)
    made["metadata"]["annotations"] = annotations
    return made


def test_a_job_hands_its_gang_down_to_its_pods_unless_the_template_says_otherwise():
    said = {keys.GANG: "true", keys.TOPOLOGY_REQUIRED: RACK, keys.DISRUPTION: "all", "note": "x"}
    job = admit(annotated("Job", said))
    words = template_of(job)["metadata"]["annotations"]
    assert words.keys() - {keys.USER_INFO} == said.keys() - {"note"}
    assert admit(job) == job
    template_of(job)["metadata"]["annotations"] = {keys.GANG: "false"}
    assert template_of(admit(job))["metadata"]["annotations"][keys.GANG] == "false"


def test_a_stored_job_s_template_is_left_alone():
    old = admit(workload("Job"))
    new = old | {"metadata": old["metadata"] | {"annotations": {keys.GANG: "true"}}}
    assert admit(new, old=old) == new


@pytest.mark.parametrize(
    "said", [{keys.GANG: "yes"}, {keys.TOPOLOGY_PREFERRED: "a, b"}, {keys.DISRUPTION: "some"}]
)
def test_a_bad_word_on_a_job_or_its_template_is_refused(said):
    (name,) = said
    assert name in refusal(annotated("Job", said))
    assert name in refusal(workload("Job", annotations=said))


def test_a_bad_label_on_a_pod_is_refused():
    assert keys.KUEUE_REQUIRED in refusal(new_pod(annotations={keys.KUEUE_REQUIRED: "rack=1"}))


def test_only_a_job_can_be_a_gang_of_its_parallelism():
    assert "only on a Job" in refusal(workload("Deployment", annotations={keys.GANG: "true"}))
    assert answer(workload("CronJob", annotations={keys.GANG: "true"}))["allowed"]


def test_a_topology_without_a_gang_draws_a_warning():
    wish = {keys.TOPOLOGY_REQUIRED: RACK}
    assert "no effect" in answer(annotated("Job", wish))["warnings"][0]
    assert "warnings" not in answer(annotated("Job", wish | {keys.GANG: "true"}))


@pytest.mark.parametrize("name", ["volcano", "scheduler-plugins-scheduler"])
def test_pods_that_name_another_gang_scheduler_are_taken_over_only_by_opting_in(name):
    pod = new_pod(schedulerName=name)
    assert admit(pod)["spec"]["schedulerName"] == "corral"
    assert admit(pod, managed=False) == pod
