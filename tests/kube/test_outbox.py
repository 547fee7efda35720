import json
from collections import Counter
from random import Random

import msgspec
import pytest

from core.kube import outbox as limits
from core.kube.deliveries import Kind, Outcome
from core.kube.errors import ApiError, Unreachable
from core.kube.outbox import Outbox
from core.kube.writes import SERVER_TIMEOUT_SECONDS
from core.model.actions import Bind, Delete, Mark, Notify, Patch, SayWhy
from core.model.events import BindDelayed, BindRejected, Deleted, Observed, PatchRejected
from core.model.nodes import Node
from core.model.pods import Pod
from core.model.reasons import Reason
from tests import builders
from tests.kube.bodies import said_in

OK = b"{}"
LOST = Unreachable("cut")
DENIED = ApiError(403, "denied")
CONFLICT = ApiError(409, "conflict")
MISSING = ApiError(404, "not found")


def pod_json(name="p", uid=None, **fields):
    meta = {"uid": uid or name, "resourceVersion": "7", "generation": 3}
    return json.dumps(builders.pod(name, meta=meta, **fields)).encode()


def pod(name="p", **fields):
    return msgspec.json.decode(pod_json(name, **fields), type=Pod)


def bind(name="p"):
    return Bind(pod(name), "n", {"corral/queue": "root.a"})


def say(name="p", message="no room", **fields):
    return SayWhy(pod(name, **fields), Reason.UNSCHEDULABLE, message)


def notify(name="p", note="placed"):
    return Notify(pod(name), "Scheduled", "Binding", note)


class Driver:
    """An outbox on a clock that jumps to whenever it next wants to send."""

    def __init__(self, *actions):
        self.outbox = Outbox("test", Random(0))
        self.now = 0.0
        self.add(*actions)

    def add(self, *actions):
        for action in actions:
            self.outbox.add(action, 86400.5)

    def take(self):
        while not (taken := self.outbox.take(self.now)) and self.outbox.wake_at is not None:
            assert self.outbox.wake_at > self.now
            self.now = self.outbox.wake_at
        return taken

    def reply(self, reply):
        ((delivery, self.request),) = self.take()
        self.body = said_in(self.request.body or b"null")
        return self.outbox.settle(delivery, reply, self.now)

    def drain(self):
        sent = []
        while taken := self.take():
            for delivery, request in taken:
                sent.append((delivery.KIND, said_in(request.body)))
                self.outbox.settle(delivery, OK, self.now)
        return sent


def test_a_binding_carries_the_uid_the_annotations_and_a_timeout():
    driver = Driver(bind())
    assert driver.reply(OK) is None
    assert driver.request.path == "/api/v1/namespaces/default/pods/p/binding?timeout=10s"
    assert driver.body["metadata"]["uid"] == "p"
    assert driver.body["metadata"]["annotations"] == {"corral/queue": "root.a"}
    assert driver.outbox.wake_at is None


@pytest.mark.parametrize("error", [MISSING, DENIED, ApiError(422, "invalid")])
def test_a_plain_refusal_rejects_the_bind_at_once(error):
    driver = Driver(bind())
    assert isinstance(driver.reply(error), BindRejected)
    assert not driver.take()


@pytest.mark.parametrize(
    ("found", "rejected"),
    [
        (pod_json(nodeName="n"), False),
        (pod_json(nodeName="other"), True),
        (pod_json(uid="namesake", nodeName="n"), True),
        (pod_json().replace(b'"uid"', b'"deletionTimestamp": "2026-01-01T00:00:00Z", "uid"'), True),
        (MISSING, True),
    ],
    ids=["ours", "elsewhere", "namesake", "terminating", "gone"],
)
def test_a_409_is_settled_by_reading_the_pod(found, rejected):
    driver = Driver(bind())
    assert driver.reply(CONFLICT) is None
    assert isinstance(driver.reply(found), BindRejected) == rejected
    assert driver.request.method == "GET"
    assert not driver.take()


@pytest.mark.parametrize("error", [LOST, ApiError(500, "etcd"), ApiError(504, "timeout")])
def test_an_unknown_outcome_repeats_the_same_binding_ever_more_slowly(error):
    driver, requests, times = Driver(bind()), set(), []
    for _ in range(8):
        assert isinstance(driver.reply(error), BindDelayed)
        requests.add(driver.request)
        times.append(driver.now)
    assert len(requests) == 1
    assert 1 <= times[1] < times[2] - times[1] < 10 <= times[7] - times[6] <= 12.5


@pytest.mark.parametrize("lands_late", [False, True])
@pytest.mark.parametrize("refusal", [DENIED, CONFLICT])
def test_a_refusal_after_an_unknown_outcome_waits_until_nothing_can_land(refusal, lands_late):
    driver = Driver(bind())
    driver.reply(LOST)
    assert driver.reply(refusal) is None
    assert driver.reply(pod_json()) is None
    event = driver.reply(pod_json(nodeName="n") if lands_late else pod_json())
    assert driver.now > SERVER_TIMEOUT_SECONDS
    assert event == (None if lands_late else BindRejected("p", str(refusal)))


@pytest.mark.parametrize("lands_late", [False, True])
def test_a_409_that_nothing_on_the_pod_explains_keeps_the_room_until_nothing_can_land(lands_late):
    driver, error = Driver(bind()), ApiError(409, "pods/binding: etcdserver: request timed out")
    assert driver.reply(error) is None
    assert driver.reply(pod_json()) is None
    event = driver.reply(pod_json(nodeName="n") if lands_late else pod_json())
    assert driver.now > SERVER_TIMEOUT_SECONDS
    assert event == (None if lands_late else BindRejected("p", str(error)))


@pytest.mark.parametrize("error", [ApiError(429, "busy"), Unreachable("refused", sent=False)])
def test_an_attempt_that_never_ran_does_not_delay_a_refusal(error):
    driver = Driver(bind())
    driver.reply(error)
    assert isinstance(driver.reply(DENIED), BindRejected)


def test_a_pod_that_is_read_back_may_be_nested_as_deeply_as_the_api_server_allows():
    driver, deep = Driver(bind()), b'{"a":' * 9000 + b"1" + b"}" * 9000
    driver.reply(CONFLICT)
    stored = pod_json(nodeName="n").replace(b'"uid"', b'"managedFields": [%b], "uid"' % deep)
    assert driver.reply(stored) is None
    assert driver.outbox.outcomes[Kind.BIND, Outcome.OK] == 1


def test_a_429_holds_back_every_bind_for_as_long_as_it_asks():
    driver = Driver(bind())
    assert driver.reply(ApiError(429, "busy", 5)) is None
    driver.add(bind("q"))
    assert len(driver.take()) == 2
    assert driver.now >= 5


def test_a_pod_that_keeps_failing_does_not_hold_back_others():
    driver = Driver(bind())
    for _ in range(5):
        event = driver.reply(ApiError(429, "busy"))
    assert isinstance(event, BindDelayed)
    driver.add(bind("q"))
    assert len(driver.outbox.take(driver.now)) == 1


@pytest.mark.parametrize("change", [Observed(pod(nodeName="other")), Deleted(pod())])
def test_the_watch_ends_a_bind_s_retries(change):
    driver = Driver(bind())
    driver.reply(LOST)
    driver.add(say())
    driver.outbox.observe(change)
    assert not driver.take()


def test_a_condition_names_the_version_and_moves_its_time_only_on_a_flip():
    driver = Driver(say())
    driver.reply(CONFLICT)
    assert driver.request.content_type == "application/strategic-merge-patch+json"
    assert driver.body["metadata"] == {"resourceVersion": "7"}
    (first,) = driver.body["status"]["conditions"]
    assert (first["lastTransitionTime"], first["observedGeneration"]) == ("1970-01-02T00:00:00Z", 3)
    driver.add(say(message="other", status={"conditions": [first]}))
    driver.reply(OK)
    assert "lastTransitionTime" not in driver.body["status"]["conditions"][0]


def test_only_the_last_word_on_a_pod_is_written_and_a_warning_follows_it():
    (_, patch), (_, event) = Driver(say(message="old"), say(message="new")).drain()
    assert patch["status"]["conditions"][0]["message"] == event["note"] == "new"
    assert (event["type"], event["reason"]) == ("Warning", "FailedScheduling")


def test_a_bind_cancels_a_condition_that_is_queued_or_waits_for_a_retry():
    driver = Driver(say("retrying"))
    driver.reply(DENIED)
    driver.add(say("queued"), bind("queued"), bind("retrying"))
    assert [kind for kind, _ in driver.drain()] == [Kind.BIND, Kind.BIND]


def test_a_condition_outlasts_any_outage_and_an_event_does_not():
    conditions, events = Driver(say()), Driver(notify())
    for _ in range(50):
        conditions.reply(LOST)
    assert conditions.take()
    names = set()
    while events.outbox.unfinished(Kind.EVENT):
        events.reply(LOST)
        names.add(events.body["metadata"]["name"])
    assert len(names) == events.outbox.outcomes[Kind.EVENT, Outcome.DROPPED] == 1


def test_binds_go_first_and_the_rest_trickles_without_starving():
    many = [str(n) for n in range(3000)]
    driver = Driver(*map(notify, many), *(say(f"s{n}") for n in many), *map(bind, many))
    sent = Counter()
    for tick in range(50):
        taken = driver.outbox.take(tick / 25)
        sent.update(delivery.KIND for delivery, _ in taken)
        for delivery, _ in taken:
            driver.outbox.settle(delivery, OK, tick / 25)
    assert sent[Kind.BIND] == 50 * limits.BINDS_IN_FLIGHT
    assert 0 < sent[Kind.EVENT] < sent[Kind.CONDITION] <= 2 / limits.TRICKLE_SECONDS


def test_with_no_binds_the_rest_goes_many_at_a_time():
    driver = Driver(*(say(str(n)) for n in range(100)))
    assert len(driver.take()) == limits.OTHERS_IN_FLIGHT
    assert driver.outbox.wake_at is None


def test_a_full_outbox_drops_pods_events_but_no_condition_and_no_news_of_a_node(monkeypatch):
    monkeypatch.setattr(limits, "MAX_EVENTS", 3)
    news = Notify(msgspec.convert(builders.node("n"), Node), "NodeDegraded", "Health", "disk")
    driver = Driver(*map(notify, "abcde"), news, *map(say, "vwxyz"))
    assert driver.outbox.outcomes[Kind.EVENT, Outcome.DROPPED] == 3
    sent = driver.drain()
    assert sum(kind is Kind.CONDITION for kind, _ in sent) == 5
    first = next(body for kind, body in sent if kind is Kind.EVENT)
    assert (first["regarding"]["kind"], first["metadata"]["namespace"]) == ("Node", "default")


def test_repeats_of_a_queued_event_become_one_series_within_the_api_s_limits():
    long = notify("a" * 199 + "." + "b" * 53, note="€" * 1000)
    ((_, event),) = Driver(long, long, long).drain()
    assert event["series"]["count"] == 3
    assert len(event["note"].encode()) == 1023
    assert len(event["metadata"]["name"]) <= 253
    assert ".." not in event["metadata"]["name"]


@pytest.mark.parametrize("seed", range(30))
def test_a_bind_is_rejected_exactly_when_it_never_lands(seed):
    random, names = Random(seed), [str(n) for n in range(70)]
    driver = Driver(*map(bind, names))
    lands_at, rejected, in_flight = {}, set(), []

    def serve(name, request):
        is_bound = lands_at.get(name, float("inf")) <= driver.now
        if request.method == "GET":
            found = pod_json(name, nodeName="n" if is_bound else "")
            return random.choice((found, found, LOST))
        reply = random.choice((OK, LOST, ApiError(504, "slow"), DENIED, ApiError(429, "busy")))
        if reply is OK and is_bound:
            return CONFLICT
        if reply is OK or ("slow" in str(reply) or reply is LOST) * random.random() > 0.5:
            delay = 0 if reply is OK else random.uniform(0, SERVER_TIMEOUT_SECONDS)
            lands_at[name] = min(lands_at.get(name, float("inf")), driver.now + delay)
        return reply

    while driver.outbox.unfinished(Kind.BIND):
        taken = driver.outbox.take(driver.now) if in_flight else driver.take()
        in_flight += [(delivery, serve(delivery.key, request)) for delivery, request in taken]
        assert 0 < len(in_flight) <= limits.BINDS_IN_FLIGHT
        driver.now += random.random() / 10
        delivery, reply = in_flight.pop(random.randrange(len(in_flight)))
        if isinstance(event := driver.outbox.settle(delivery, reply, driver.now), BindRejected):
            rejected.add(event.uid)

    assert rejected == set(names) - lands_at.keys()


def test_a_patch_is_guarded_and_sent_again_until_it_is_answered():
    driver = Driver(Patch(pod(), {"metadata": {"labels": {"a": "b"}}}, "status"))
    assert driver.reply(LOST) is None
    assert driver.reply(CONFLICT) is None
    assert driver.request.path.startswith("/api/v1/namespaces/default/pods/p/status?")
    assert driver.body == {"metadata": {"labels": {"a": "b"}, "resourceVersion": "7"}}
    assert driver.take() == []


def test_the_engine_hears_of_a_refused_patch():
    assert Driver(Patch(pod(), {})).reply(DENIED) == PatchRejected(pod(), str(DENIED))


def test_a_victim_is_marked_once_and_deleted_only_when_that_is_ordered():
    def methods(order):
        driver, sent = Driver(order), []
        while driver.outbox.unfinished(Kind.DELETE):
            driver.reply(OK)
            sent.append(driver.request.method)
        return sent

    mark = {"type": "DisruptionTarget", "status": "True", "message": "why"}
    assert methods(Mark(pod(), "why")) == ["PATCH"]
    assert methods(Delete(pod(), "why")) == ["PATCH", "DELETE"]
    assert methods(Delete(pod(status={"conditions": [mark]}), "why")) == ["DELETE"]


def test_a_nomination_goes_ahead_of_a_backlogs_conditions():
    nomination = SayWhy(pod("asker"), Reason.UNSCHEDULABLE, "no room", nominee="n")
    driver = Driver(*(say(f"p{number}") for number in range(100)), say("asker"), nomination)
    bodies = [body for kind, body in driver.drain() if kind is not Kind.EVENT]
    assert bodies[0]["status"]["nominatedNodeName"] == "n"
    assert len(bodies) == 101
