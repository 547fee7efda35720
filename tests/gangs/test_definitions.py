"""Reading task groups, and refusing bad ones at admission."""

import json

import pytest

from core.model import keys
from core.model.gangs import gang_spec
from core.model.objects import Meta
from tests.gangs.jobs import group
from tests.webhook.reviews import WORKLOADS, answer, new_pod, refusal, template_of, workload

GOOD = json.dumps([group("w", 2, nodeSelector={"Pool": "x"})], indent=1)
BAD = {keys.TASK_GROUPS: json.dumps([group("w", -1)])}


def read(text, options=""):
    return gang_spec(Meta(annotations={keys.TASK_GROUPS: text, keys.GANG_OPTIONS: options}))


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + GOOD,
        f"\r\n{GOOD}\r\n".replace("\n", "\r\n"),
        GOOD.replace("minMember", "MinMember").replace("minResource", "minresource"),
        GOOD.replace('"1"', "1"),
        GOOD.replace('"name"', '"affinity": null, "colour": "red", "NAME"'),
    ],
)
def test_other_spellings_mean_the_same(text):
    assert read(text) == read(GOOD)
    assert read(text).groups["w"].placement == {"nodeSelector": {"Pool": "x"}}


@pytest.mark.parametrize("text", ["", " ", "[]", "null"])
def test_no_groups_are_no_gang(text):
    assert read(text) is None


@pytest.mark.parametrize(
    ("options", "seconds", "is_hard"),
    [
        ("", 900, False),
        ("placeholderTimeoutInSeconds=30 gangSchedulingStyle=Hard", 30, True),
        ("gangschedulingstyle=hard\r\n", 900, True),
        ("placeholderTimeoutInSeconds=-1 gangSchedulingStyle=Firm", 900, False),
        ("placeholderTimeoutInSeconds=0", 900, False),
    ],
)
def test_options(options, seconds, is_hard):
    spec = read(GOOD, options)
    assert (spec.timeout_seconds, spec.is_hard) == (seconds, is_hard)


@pytest.mark.parametrize(
    ("groups", "named"),
    [
        ("[{", "not a JSON list"),
        ("[" * 100_000, "not a JSON list"),
        (group("w", 1), "not a JSON list"),
        ([{"minMember": 1, "minResource": {}}], "`name`"),
        ([{"name": "w", "minResource": {}}], "`minMember`"),
        ([{"name": "w", "minMember": 1}], "`minResource`"),
        ([group("a", 1), group("w", "2")], "group 2: Expected `int`, got `str` - at `minMember`"),
        ([group("w", 20_001)], "minMember"),
        ([group("w", 1, "lots")], "minResource: cpu"),
        ([group("w", 1, "-1")], "minResource: cpu"),
        ([group("w", 1, "1e30")], "minResource"),
        ([group("w", 1, minResource={"vcore": 1})], "minResource: 'vcore'"),
        ([group("w", 1, tolerations="all")], "tolerations"),
        ([group("w", 1), group("w", 1)], "used twice"),
        ([group(f"g{n}", 1) for n in range(101)], "limit of 100"),
        ([group("a", 10_001), group("b", 10_000)], "limit of 20000"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_definition_is_refused_naming_the_field(groups, named):
    text = groups if isinstance(groups, str) else json.dumps(groups)
    message = refusal(new_pod(annotations={keys.TASK_GROUPS: text}))
    assert keys.TASK_GROUPS in message
    assert named in message


def test_a_bad_disruption_mode_is_refused():
    assert keys.DISRUPTION in refusal(new_pod(annotations={keys.DISRUPTION: "some"}))


@pytest.mark.parametrize("kind", WORKLOADS)
def test_a_workload_with_a_bad_template_is_refused(kind):
    assert "minMember" in refusal(workload(kind, annotations=BAD))


def test_a_workload_from_before_corral_stays_editable_unless_the_definition_changes():
    old, new = workload("Deployment", annotations=BAD), workload("Deployment", annotations=BAD)
    new["spec"]["replicas"] = 0
    assert answer(new, old=old)["allowed"]
    template_of(new)["metadata"]["annotations"] = {keys.TASK_GROUPS: "{"}
    assert "not a JSON list" in refusal(new, old=old)


def test_nothing_is_checked_for_other_schedulers_or_with_gangs_off():
    assert answer(new_pod(annotations=BAD), managed=False)["allowed"]
    assert answer(new_pod(annotations=BAD), gangs_disabled=True)["allowed"]
    assert "minMember" in refusal(new_pod(annotations=BAD, schedulerName="yunikorn"), managed=False)
