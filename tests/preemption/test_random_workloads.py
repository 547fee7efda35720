from collections import Counter

import pytest

from tests.preemption.workloads import Workload


@pytest.mark.parametrize("seed", (*range(40), 199, 5038, 9123))
def test_evictions_are_lawful_and_needed_and_end_and_nothing_deadlocks(seed):
    Workload(seed).play()


def test_the_workloads_do_evict_and_crash():
    total = sum((Workload(seed).play() for seed in range(99, 109)), Counter())
    assert min(total[what] for what in ("pods", "gangs", "crashes")) > 0
