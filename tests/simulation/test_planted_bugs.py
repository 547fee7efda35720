"""The simulation is only worth what it catches, so each of these bugs must break its rule."""

import pytest

from core.engine.binder import Binder
from core.engine.gangs.gangs import Gangs
from core.engine.roster import Roster
from core.kube import deliveries
from core.kube.lease import Lease
from core.kube.watch import Watch
from core.model import keys
from core.model.devices import Allocation
from core.model.events import Observed
from core.server.pilot import Pilot
from tests.simulation import faults
from tests.simulation.clock import Violation
from tests.simulation.run import play


def a_lost_reply_is_taken_for_a_refusal(patch):
    patch(deliveries.BindDelivery, "_retry", deliveries.BindDelivery._refused)


def a_new_leader_does_not_catch_up(patch):
    patch(Watch, "catch_up", lambda _: None)
    patch(Pilot, "_catching_up_at", float("inf"))


def a_leader_writes_past_its_deadline(patch):
    patch(Lease, "may_write", lambda lease, _: lease.is_held)


def a_relist_forgets_no_object(patch):
    read_page = Watch._read_page
    patch(Watch, "_read_page", lambda w: (c for c in read_page(w) if isinstance(c, Observed)))


def a_restart_forgets_the_queue_of_running_pods(patch):
    file = Roster._file

    def as_foreign(roster, tracked, node):
        if node and not tracked.queue and keys.BOUND_QUEUE in tracked.pod.metadata.annotations:
            roster._books.charge(tracked, node)
        else:
            file(roster, tracked, node)

    patch(Roster, "_file", as_foreign)


def a_start_binds_all_but_one(patch):
    bind = Binder.bind

    def skipping(binder, tracked):
        gang = binder._gangs.of.get(tracked)
        if gang and len(gang.owed) > 1 and tracked is list(gang.owed)[-1]:
            binder._bench.waiting.discard(tracked)
        else:
            bind(binder, tracked)

    patch(Binder, "bind", skipping)


def an_ended_gang_keeps_its_placeholders(patch):
    patch(Gangs, "_end", lambda *_: None)


def an_allocation_takes_no_device(patch):
    patch(Allocation, "taken", property(lambda _: []))


@pytest.mark.parametrize(
    ("bug", "fault", "rules"),
    [
        (a_lost_reply_is_taken_for_a_refusal, faults.delayed_watch, {"nodes", "quotas"}),
        (a_new_leader_does_not_catch_up, faults.stale_handover, {"nodes", "quotas"}),
        (a_leader_writes_past_its_deadline, faults.pause, {"leader"}),
        (a_relist_forgets_no_object, faults.api_server_restart, {"books"}),
        (a_restart_forgets_the_queue_of_running_pods, faults.graceful_stop, {"quotas"}),
        (a_start_binds_all_but_one, faults.node_added, {"gangs"}),
        (an_ended_gang_keeps_its_placeholders, faults.pod_failed, {"placeholders"}),
        (an_allocation_takes_no_device, faults.node_added, {"devices"}),
    ],
)
def test_a_planted_bug_is_caught(monkeypatch, bug, fault, rules):
    """Runs are given the one fault that shows the bug soonest."""
    bug(monkeypatch.setattr)
    for seed in range(500):
        try:
            play(seed, faults=[fault])
        except Violation as violation:
            if violation.rule in rules:
                return
    pytest.fail(f"no seed breaks {rules}")
