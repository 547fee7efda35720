"""The loop's decisions, on a clock that the tests move."""

import json
from math import inf
from types import SimpleNamespace

import pytest

from core.engine.engine import Engine
from core.kube.deliveries import Kind
from core.kube.errors import ApiError, Unreachable
from core.kube.lease import DURATION_SECONDS, STUCK_SECONDS, Lease
from core.kube.outbox import Outbox
from core.model import keys
from core.model.events import Deleted, Observed
from core.server.auditor import PERIOD_SECONDS
from core.server.pilot import Pilot
from tests.builders import namespace, node, pod, queue_file, taint
from tests.kube.leases import LeaseStore
from tests.world import decode

UNIX = 1_800_000_000
OVER_MAXIMUM = """
partitions:
  - name: default
    preemption: {quotapreemptionenabled: true}
    queues:
      - name: root
        submitacl: "*"
        queues: [{name: q, resources: {max: {cpu: 1}}, properties: {quota.preemption.delay: 1s}}]
"""


class Flight:
    """One scheduler. Given `rival`, it starts as that one's standby."""

    def __init__(self, *, rival=False, engine=None):
        self.now, self.reopened, self.store = 0.0, 0, LeaseStore()
        self.rival = Lease("corral", "rival")
        self.rival.vouch(0, can_lead=rival)
        self.store.call(self.rival, 0)
        self.lease = Lease("corral", "us")
        self.store.call(self.lease, 0)
        self.watch = SimpleNamespace(synced=True, current=True, is_catching_up=False)
        self.watch.catch_up = lambda: setattr(self.watch, "is_catching_up", True)
        self.pilot = Pilot(
            engine or Engine(),
            Outbox("us"),
            [self.watch],
            self.lease,
            now=0,
            reopen_watches=lambda: setattr(self, "reopened", self.reopened + 1),
        )
        self.see(namespace("default"), node("a", cpu="4"))

    def see(self, *objects, event=Observed):
        for each in objects:
            each["metadata"].setdefault("uid", each["metadata"]["name"])
            self.pilot.deliver(event(decode(each)))

    def run(self, seconds=0, *, renews=True):
        """Returns the writes that started."""
        self.now += seconds
        sent = []
        for _ in range(1000):
            self.pilot.step(self.now, UNIX + self.now)
            sent += self.pilot.take(self.now)
            if renews and self.lease.wake_at <= self.now:
                self.store.call(self.lease, self.now)
            elif self.wake_at > self.now:
                return sent
        raise AssertionError("it never came to rest")

    @property
    def wake_at(self):
        return self.pilot.wake_at(self.now, UNIX + self.now)

    def take_over(self):
        self.rival.resign(release=True)
        self.store.call(self.rival, self.now)
        assert self.run(0.5) == []
        assert (self.reopened, self.watch.is_catching_up) == (1, True)


def subjects(sent, kind=Kind.BIND):
    return [delivery.subject for delivery, _ in sent if delivery.KIND is kind]


def test_a_scheduler_that_finds_the_lease_free_binds_without_catching_up():
    flight = Flight()
    flight.see(pod("p", cpu="1"))
    assert subjects(flight.run()) == ["default/p"]
    assert flight.reopened == 0


def test_a_standby_keeps_the_books_and_nothing_else():
    flight = Flight(rival=True)
    flight.see(queue_file("partitions: [{name: default, queues: [{name: root}]}]"))
    flight.see(pod("running", cpu="1", nodeName="a"), pod("fits", cpu="1"), pod("huge", cpu="9"))
    flight.see(node("a", cpu="4", taints=[taint("node.kubernetes.io/not-ready")]))
    assert flight.run() == []
    assert [each.pod.metadata.name for each in flight.pilot.engine.pods_on("a")] == ["running"]
    assert not any(map(flight.pilot.outbox.unfinished, Kind))
    assert flight.pilot.engine.wake_at is None


def test_a_new_leader_counts_the_old_one_s_last_binds_before_it_makes_its_own():
    flight = Flight(rival=True)
    flight.see(pod("older", cpu="3"), pod("landing", cpu="3"), pod("small", cpu="1"), pod("gone"))
    flight.run()
    flight.take_over()
    flight.see(pod("landing", cpu="3", nodeName="a"))
    flight.see(pod("gone"), event=Deleted)
    assert flight.run(1) == []
    flight.watch.is_catching_up = False
    sent = flight.run()
    assert (subjects(sent), subjects(sent, Kind.CONDITION)) == (
        ["default/small"],
        ["default/older"],
    )


def test_a_standby_moves_an_application_to_the_queue_that_the_leader_chose():
    flight, labels = Flight(rival=True), {"applicationId": "x"}
    flight.see(pod("first", cpu="1", labels=labels), pod("second", cpu="2", labels=labels))
    flight.run()
    record = {keys.BOUND_QUEUE: "root.elsewhere", keys.BOUND_APPLICATION: "x"}
    flight.see(pod("first", cpu="1", labels=labels, annotations=record, nodeName="a"))
    (queue,) = flight.pilot.engine.queues().children
    assert (queue.path, queue.used["cpu"], queue.pending["cpu"]) == ("root.elsewhere", 1000, 2000)
    assert flight.pilot.engine.audit() == []


def test_a_new_leader_keeps_the_room_that_the_old_one_evicted_for():
    flight = Flight(rival=True)
    flight.see(pod("early", cpu="3", priority=9), pod("paid", cpu="3"))
    flight.run()
    notes, status = {keys.PREEMPTIONS: "1"}, {"nominatedNodeName": "a"}
    flight.see(pod("paid", cpu="3", annotations=notes, status=status))
    flight.take_over()
    flight.watch.is_catching_up = False
    assert subjects(flight.run()) == ["default/paid"]


def test_a_new_leader_stores_the_settings_that_the_old_one_did_not():
    flight = Flight(rival=True)
    flight.see(queue_file("partitions: [{name: default, queues: [{name: root}]}]"))
    flight.run()
    flight.take_over()
    flight.watch.is_catching_up = False
    ((_, request),) = flight.run()
    assert json.loads(request.body)["metadata"]["name"] == "corral-state"


def test_a_new_leader_deletes_the_placeholder_that_a_standby_had_to_leave_alone():
    flight = Flight(rival=True)
    notes = {keys.TASK_GROUP_NAME: "workers", keys.PLACEHOLDER: "true"}
    flight.see(pod("orphan", nodeName="a", labels={"applicationId": "x"}, annotations=notes))
    flight.run()
    assert not flight.pilot.engine.pods_on("a")[0].is_leaving
    flight.take_over()
    flight.watch.is_catching_up = False
    assert subjects(flight.run(), Kind.DELETE) == ["default/orphan"]


def test_a_new_leader_cuts_a_queue_that_went_over_its_maximum_while_it_stood_by():
    flight = Flight(rival=True)
    flight.see(queue_file(OVER_MAXIMUM))
    labels = {"applicationId": "x", "queue": "root.q"}
    flight.see(*(pod(f"p{n}", cpu="1", nodeName="a", labels=labels) for n in range(2)))
    flight.run()
    flight.run(5)
    assert not any(each.is_leaving for each in flight.pilot.engine.pods_on("a"))
    flight.take_over()
    flight.watch.is_catching_up = False
    flight.run()
    assert len(subjects(flight.run(2), Kind.DELETE)) == 1


def test_a_standby_catches_up_before_the_lease_expires_and_again_if_the_leader_came_back():
    flight = Flight(rival=True)
    flight.see(pod("p"))
    flight.run()
    assert flight.wake_at == 14
    flight.run(14)
    assert (flight.reopened, flight.store.holder) == (1, "rival")
    flight.watch.is_catching_up = False
    flight.store.call(flight.rival, 14)
    assert flight.run(0.5) == flight.run(14) == []
    assert flight.reopened == 2
    flight.watch.is_catching_up = False
    assert flight.run(0.5) == []
    assert subjects(flight.run(0.5)) == ["default/p"]


def test_a_standby_that_is_behind_leaves_the_lease_to_others():
    flight = Flight(rival=True)
    flight.watch.current = False
    flight.run(60)
    assert flight.store.holder == "rival"


@pytest.mark.parametrize("trouble", ["fails", "opens and fails", "never catches up"])
def test_a_leader_whose_watch_keeps_it_from_scheduling_leaves_the_lease_to_another(trouble):
    flight = Flight(rival=trouble == "never catches up")
    flight.run()
    if trouble == "never catches up":
        flight.take_over()
    other = Lease("corral", "other")
    while not other.is_held and flight.now < 100:
        flight.watch.current = trouble != "fails"
        flight.run()
        flight.watch.current = trouble == "never catches up"
        flight.run()
        flight.run(1)
        other.vouch(flight.now, can_lead=True)
        flight.store.call(other, flight.now)
    assert flight.now == pytest.approx(STUCK_SECONDS + DURATION_SECONDS, abs=2)


def test_a_lone_leader_carries_on_once_its_watch_works_again():
    flight = Flight()
    flight.run()
    flight.watch.current = False
    flight.see(pod("p"))
    assert flight.run(600) == []
    flight.watch.current = True
    assert subjects(flight.run() + flight.run(1) + flight.run(1)) == ["default/p"]


def test_past_the_renew_deadline_nothing_is_decided_or_sent_until_a_renewal():
    flight = Flight()
    flight.see(pod("first", cpu="1"))
    ((delivery, _),) = flight.run()
    flight.pilot.settle(delivery, ApiError(429, "busy"), 0)
    flight.see(pod("second", cpu="1"))
    assert flight.run(5, renews=False) == []
    assert len(flight.pilot.engine.pods_on("a")) == 1
    assert sorted(subjects(flight.run())) == ["default/first", "default/second"]


@pytest.mark.parametrize("error", [Unreachable("cut"), ApiError(409, "etcd timed out")])
def test_a_bind_without_a_clear_answer_stays_in_doubt_but_a_condition_does_not(error):
    flight = Flight()
    flight.see(pod("fits", cpu="1"), pod("huge", cpu="9"))
    (bind, _), (condition, _) = flight.run()
    flight.pilot.settle(condition, error, 1)
    assert flight.pilot.in_doubt_until == -inf
    flight.pilot.settle(bind, error, 1)
    assert flight.pilot.in_doubt_until == 16


def test_a_watch_that_failed_is_given_time_to_catch_up_before_the_next_decision():
    flight = Flight()
    flight.run()
    flight.watch.current = False
    flight.see(pod("p"))
    assert flight.run(1) == []
    flight.watch.current = True
    assert flight.run() == []
    assert flight.wake_at == 1.5
    assert subjects(flight.run(0.5)) == ["default/p"]


def test_the_engine_is_asked_when_its_timer_is_due_and_not_before():
    class Sleepy(Engine):
        wake_at = UNIX + 3

        def decide(self, now, budget):
            self.asked_at, self.wake_at = now, None
            return []

    flight = Flight(engine=Sleepy())
    flight.run(2)
    assert flight.wake_at == 3
    flight.run(1)
    assert flight.pilot.engine.asked_at == UNIX + 3


def test_the_books_are_audited_once_after_a_change_and_not_while_idle():
    flight = Flight()
    flight.run()
    assert flight.wake_at == PERIOD_SECONDS
    flight.run(PERIOD_SECONDS)
    assert (flight.pilot.auditor.audits, flight.pilot.auditor.drift) == (1, "")
    assert flight.wake_at == inf


def test_nothing_is_decided_on_books_that_have_drifted():
    flight = Flight()
    flight.see(pod("running", cpu="3", nodeName="a"))
    flight.run()
    flight.pilot.engine.pods_on("a")[0].request = {"cpu": 1}
    flight.run(PERIOD_SECONDS)
    assert "the books say" in flight.pilot.auditor.drift
    flight.see(pod("p"))
    assert flight.run() == []
