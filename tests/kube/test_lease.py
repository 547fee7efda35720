from random import Random

import pytest

from core.kube.errors import ApiError, Unreachable
from core.kube.lease import DURATION_SECONDS, STUCK_SECONDS, Lease
from core.kube.writes import SERVER_TIMEOUT_SECONDS
from tests.kube.leases import LeaseStore


@pytest.fixture
def store():
    return LeaseStore()


def run(store, start, end, *leases, can_lead=True):
    """Healthy processes, in steps of a quarter of a second."""
    for tick in range(int(start * 4), int(end * 4) + 1):
        for lease in leases:
            lease.vouch(tick / 4, can_lead=can_lead)
            store.call(lease, tick / 4)


@pytest.fixture
def pair(store):
    """At 20 s. The leader last renewed at 19.5 s."""
    leader, standby = Lease("corral", "a"), Lease("corral", "b")
    run(store, 0, 20, leader, standby)
    assert (leader.may_write(20), standby.may_write(20), store.holder) == (True, False, "a")
    return leader, standby


def test_an_absent_lease_is_taken_at_once_but_only_by_one_that_can_lead(store):
    lease = Lease("corral", "a")
    run(store, 0, 60, lease, can_lead=False)
    assert store.stored is None
    run(store, 60, 60, lease)
    assert (lease.may_write(60), lease.quiet_at) == (True, 0)
    assert store.stored["spec"]["renewTime"] == "1970-01-01T00:01:00.000000Z"


def test_a_released_lease_is_taken_at_the_next_reading(store, pair):
    leader, standby = pair
    leader.resign(release=True)
    run(store, 20, 20.5, leader, standby)
    assert (leader.is_over, leader.loss, leader.may_write(20.5)) == (True, "", False)
    assert standby.may_write(20.5)
    assert store.stored["spec"]["leaseTransitions"] == 1


def test_a_lease_that_is_not_released_is_waited_out_whatever_its_timestamps_say(store, pair):
    leader, standby = pair
    leader.resign(release=False)
    run(store, 20, 34.25, leader, standby)
    assert (leader.is_over, store.holder) == (True, "a")
    run(store, 34.5, 34.5, standby)
    assert store.holder == "b"


def test_a_leader_that_wakes_after_a_takeover_may_not_write_and_ends(store, pair):
    leader, standby = pair
    run(store, 20, 40, standby)
    assert not leader.may_write(40)
    run(store, 40, 41, leader)
    assert (leader.is_over, leader.loss, store.holder) == (True, "b holds it now", "b")


def test_a_renewal_counts_from_when_it_was_sent(store, pair):
    leader, _ = pair
    leader.settle(store.answer(leader.request(22, 22)), 60)
    assert not leader.may_write(60)


def test_a_leader_sits_out_an_outage_without_writing_and_then_carries_on(store, pair, caplog):
    leader, _ = pair
    while (now := leader.wake_at) < 80:
        leader.request(now, now)
        leader.settle(Unreachable("refused"), now)
        assert leader.may_write(now) == (now < 23.5)
    assert len(caplog.records) == 2
    run(store, 80, 81, leader)
    assert leader.may_write(81)


def test_a_claim_whose_reply_is_lost_is_still_released(store):
    lease = Lease("corral", "a")
    run(store, 0, 0, lease, can_lead=False)
    lease.vouch(0, can_lead=True)
    store.answer(lease.request(0, 0))
    lease.settle(Unreachable("cut"), 0)
    assert (store.holder, lease.may_write(0)) == ("a", False)
    lease.resign(release=True)
    store.call(lease, 0)
    assert (store.holder, lease.is_over) == (None, True)


def test_a_release_that_fails_is_given_up(pair):
    leader, _ = pair
    leader.resign(release=True)
    leader.request(20, 20)
    leader.settle(ApiError(500, "down"), 20)
    assert leader.is_over


def test_a_leader_whose_loop_is_stuck_lets_the_lease_expire(store, pair):
    leader, standby = pair
    for now in range(20, 21 + STUCK_SECONDS + DURATION_SECONDS):
        store.call(leader, now)
        run(store, now, now, standby)
    assert store.holder == "b"


@pytest.mark.parametrize("how", ["deleted", "wiped"])
def test_a_leader_removed_by_hand_ends_and_is_waited_out(store, pair, how):
    leader, standby = pair
    del store.stored["spec"]["holderIdentity"]
    store.put(store.stored)
    store.stored = None if how == "deleted" else store.stored
    run(store, 20, 35, leader, standby)
    assert (leader.loss, standby.is_held) == ("it was deleted or cleared", False)
    run(store, 35, 36, standby)
    assert standby.is_held


def test_labels_put_on_the_lease_are_kept(store, pair):
    store.stored["metadata"]["labels"] = {"team": "x"}
    store.put(store.stored)
    run(store, 20, 60, *pair)
    assert (store.holder, store.stored["metadata"]["labels"]) == ("a", {"team": "x"})


def test_an_answer_that_is_no_lease_is_a_failure():
    lease = Lease("corral", "a")
    lease.request(0, 0)
    assert "not a Kubernetes API server's" in str(lease.settle(b"<html>", 0))


@pytest.mark.parametrize("seed", range(40))
def test_whatever_is_lost_or_late_a_new_leader_follows_the_last_write_of_the_old(store, seed):
    random = Random(seed)
    leases = [Lease("corral", f"first-{n}", Random(n)) for n in range(3)]
    calls, late, last_write, leaders = {}, [], {}, []
    for tick in range(2400):
        now, stormy = tick / 4, tick < 2000
        if late and random.random() < 0.05:
            store.answer(late.pop())
        for number, lease in enumerate(leases):
            if lease in calls and calls[lease][0] <= now:
                lease.settle(calls.pop(lease)[1], now)
            if lease.may_write(now):
                others = (at for other, at in last_write.items() if other is not lease)
                assert all(at + SERVER_TIMEOUT_SECONDS <= lease.quiet_at <= now for at in others)
                last_write[lease] = now
                leaders.append(lease)
            if (lease.is_over and lease not in calls) or (stormy and random.random() < 0.002):
                leases[number] = Lease("corral", f"{tick}-{number}", Random(tick))
            elif lease not in calls:
                lease.vouch(now, can_lead=True)
                if lease.wake_at <= now:
                    request, dice = lease.request(now, now), random.random() if stormy else 1
                    if dice < 0.1:
                        late.append(request)
                    reply = None if dice < 0.2 else store.answer(request)
                    delay = random.choice((1, 4, 30)) if 0.25 < dice < 0.35 else 0
                    calls[lease] = now + delay, Unreachable("cut") if dice < 0.3 else reply
    assert len(set(leaders)) > 1
    assert sum(lease.may_write(now) for lease in leases) == 1
