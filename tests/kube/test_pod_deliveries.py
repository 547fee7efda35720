"""Creating and deleting pods."""

import pytest

from core.kube import outbox as limits
from core.kube.deliveries import Kind
from core.kube.errors import ApiError
from core.model.actions import Create, Delete
from core.model.events import CreateRejected, DeleteRejected
from tests import builders
from tests.kube.test_outbox import CONFLICT, DENIED, LOST, MISSING, OK, Driver, bind, pod


def create(name="p"):
    return Create(builders.pod(name))


def test_a_creation_whose_reply_was_lost_makes_no_second_pod():
    driver = Driver(create())
    assert driver.reply(LOST) is None
    assert driver.reply(ApiError(409, 'pods "p" already exists')) is None
    assert (driver.request.method, driver.body) == ("POST", builders.pod("p"))
    assert driver.take() == []


def test_a_refused_creation_is_reported_at_once():
    driver = Driver(create())
    assert driver.reply(DENIED) == CreateRejected("default/p", str(DENIED))
    assert driver.take() == []


@pytest.mark.parametrize("error", [CONFLICT, LOST, ApiError(500, "failed calling webhook")])
def test_a_creation_that_keeps_failing_is_reported_after_three_tries(error):
    driver = Driver(create())
    told = [driver.reply(error) for _ in range(3)]
    assert told == [None, None, CreateRejected("default/p", str(error))]
    assert driver.outbox.unfinished(Kind.CREATE) == 0


def test_slow_creations_hold_up_no_binding():
    driver = Driver(*(create(f"p{n}") for n in range(100)))
    assert len(driver.take()) == limits.CREATES_IN_FLIGHT
    driver.add(bind())
    assert [delivery.KIND for delivery, _ in driver.take()] == [Kind.BIND]


@pytest.mark.parametrize("last", [OK, MISSING, CONFLICT])
def test_a_deletion_names_the_uid_and_is_retried_until_that_pod_is_gone(last):
    driver = Driver(Delete(pod(uid="u")))
    assert [driver.reply(reply) for reply in (*[LOST] * 5, last)] == [None] * 6
    assert (driver.request.method, driver.body) == ("DELETE", {"preconditions": {"uid": "u"}})
    assert driver.take() == []


def test_a_refused_deletion_is_reported():
    driver = Driver(Delete(pod()))
    assert driver.reply(DENIED) == DeleteRejected("p", str(DENIED))
    assert driver.take() == []


def test_a_victim_is_marked_before_it_is_deleted():
    driver = Driver(Delete(pod(), "why"))
    assert driver.reply(OK) is None
    assert driver.body["status"]["conditions"][0]["type"] == "DisruptionTarget"
    assert driver.reply(OK) is None
    assert driver.request.method == "DELETE"
