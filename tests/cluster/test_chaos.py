"""One small round of `python -m tests.chaos`, with the faults that are over quickly."""

from functools import partial

from tests.chaos import faults, trial


def test_mixed_work_finishes_within_every_limit_whatever_is_killed_or_cut(cluster):
    cluster.scheduler.stop()
    cluster.webhook.stop()
    plan = [
        faults.kill_webhook,
        faults.kill_leader_and_cut_the_lease_short,
        partial(faults.cut_connections, longest_seconds=0.5),
    ]
    outcome = trial.run(cluster, "chaos", plan, seed=0)
    assert outcome.findings == []
    assert len(outcome.finished) == 6
    assert outcome.counts["placeholders"]
    assert outcome.counts["pods bound with a volume"]
