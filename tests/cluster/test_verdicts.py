"""Corral finds the same nodes feasible as the real kube-scheduler."""

import copy
from collections import Counter

import pytest

from tests.cluster.versions import HAS_DEVICE_CLAIMS, is_at_least, needs_device_claims
from tests.differential.breakages import BREAKAGES
from tests.differential.recording import PODS_PER_CLAIMANT, record, unexplained
from tests.world import decode

# Some rules decide only a pod or two. A change to the generator may need a seed that has them all.
PODS, SEED = 800, 1


@pytest.fixture(scope="module")
def rounds():
    return list(record(PODS, SEED, pods_per_round=200))


def as_this_version_reads(json):
    """An older kube-scheduler overlooks a sidecar's host ports, and before that a resize."""
    if json["kind"] == "Pod" and not is_at_least(34):
        json = copy.deepcopy(json)
        for container in json["spec"].get("initContainers", ()):
            container.pop("ports", None)
        if not is_at_least(33):
            json["status"] |= {"containerStatuses": [], "initContainerStatuses": []}
    return decode(json)


def test_corral_allows_exactly_the_nodes_that_kube_scheduler_allows(rounds):
    assert [str(each) for each in unexplained(rounds, as_this_version_reads)] == []


def test_most_probes_fit_some_nodes_and_not_others(rounds):
    spans = Counter(each.span(verdict) for each in rounds for verdict in each.verdicts)
    assert spans.total() == PODS + (PODS // PODS_PER_CLAIMANT if HAS_DEVICE_CLAIMS else 0)
    assert spans["some nodes"] > PODS / 2
    assert spans["no node"] > 0


@needs_device_claims
@pytest.mark.parametrize("rule", BREAKAGES)
def test_a_broken_rule_is_noticed(rounds, rule):
    with BREAKAGES[rule]() as read:
        assert any(unexplained(rounds, read))
