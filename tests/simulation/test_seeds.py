"""A fixed list of seeds. `python -m tests.simulation --seeds N` prints a failing one's history."""

import pytest

from tests.simulation.run import play

_BATCH = 25


@pytest.mark.parametrize("first", range(0, 600, _BATCH))
def test_every_guarantee_holds_under_faults(first):
    for seed in range(first, first + _BATCH):
        try:
            play(seed)
        except Exception as error:
            error.add_note(f"See: python -m tests.simulation --seeds {seed}")
            raise


@pytest.mark.parametrize("seed", range(3))
def test_a_seed_always_gives_the_same_history(seed):
    first, second = [], []
    assert play(seed, first) == play(seed, second) == play(seed)
    assert first == second
    assert any("nodeName" in line for line in first)


def test_a_placeholder_deleted_behind_a_delayed_watch_counts_as_a_lost_member():
    play(7250)
