"""Two replicas rotate against a model cluster, and are interrupted at every step.

`python -m tests.webhook.test_handover` takes minutes, and tries pairs of interruptions too.
"""

import itertools
from datetime import UTC, datetime, timedelta

import pytest

from core.kube.trust import read_pem
from webhook.certificates import issue
from webhook.handover import Handover, trusts
from webhook.rotation import Trust, trust_in

DATE = datetime.now(UTC)
OLD, *NEWER = (issue("host", DATE) for _ in range(5))
OVERLAP, TICK = 60, 10
STEPS_A_TICK = 6  # Each of two replicas looks at the bundle, reads the Secret, and writes.
ROTATION_STEPS = 13 * STEPS_A_TICK


class Model:
    """An API server may trust any bundle that was stored during the present tick."""

    def __init__(self, slowness):
        self.now, self.version = 0, 0
        self.secret, self.unused = OLD, list(NEWER)
        self.bundle = OLD.ca_bundle
        self.in_use = {self.bundle}
        self.ticks_a_turn = (1, slowness)
        self.replicas = [self.replica(OLD), self.replica(OLD)]
        for handover, _ in self.replicas:
            for now in (-1000, -1):
                handover.observe(OLD, [self.bundle], now, DATE)

    def replica(self, certificates):
        handover = Handover(certificates, OVERLAP)
        return handover, self.turns(handover)

    def turns(self, handover):
        while True:
            seen, version = self.bundle, self.version
            yield
            handover.observe(self.read_secret(), [seen], self.now, DATE)
            yield
            wanted = handover.bundle([seen], DATE)
            if wanted and version == self.version:
                self.bundle, self.version = wanted, version + 1
                self.in_use.add(wanted)
            yield

    def read_secret(self):
        self.secret = self.secret or self.unused.pop()
        return self.secret

    def step(self, number):
        tick, within = divmod(number, STEPS_A_TICK)
        if not within:
            self.now, self.in_use = tick * TICK, {self.bundle}
        if (replica := self.replicas[within % 2]) and tick % self.ticks_a_turn[within % 2] == 0:
            next(replica[1])
        for handover, _ in filter(None, self.replicas):
            assert not handover.ready or all(trusts(b, handover.serving) for b in self.in_use)

    def run_command(self):
        if self.secret and trust_in(self.secret, [self.bundle]) is Trust.SETTLED:
            self.replace_secret()

    def replace_secret(self):
        self.secret = self.unused.pop()

    def delete_secret(self):
        self.secret = None

    def restart(self, *which):
        for index in which:
            self.replicas[index] = self.replica(self.read_secret())

    def kill_first(self):
        self.replicas[0] = None


INTERRUPTIONS = {
    "the command is run again": Model.run_command,
    "the Secret is replaced again": Model.replace_secret,
    "the Secret is deleted": Model.delete_secret,
    "the first replica restarts": lambda model: model.restart(0),
    "the second replica restarts": lambda model: model.restart(1),
    "both restart": lambda model: model.restart(0, 1),
    "the first replica dies": Model.kill_first,
}
SLOWNESS = (1, 3)  # A replica whose watches are dead takes a turn every 30 s.


def rotate(slowness, *interruptions):
    model = Model(slowness)
    model.run_command()
    last = max(step for step, _ in interruptions)
    for number in range(last + ROTATION_STEPS + 5 * STEPS_A_TICK):
        for step, name in interruptions:
            if step == number:
                INTERRUPTIONS[name](model)
        model.step(number)
    assert model.bundle == model.secret.ca_bundle != OLD.ca_bundle
    for handover, _ in filter(None, model.replicas):
        assert (handover.ready, handover.serving) == (True, model.secret)


@pytest.mark.parametrize("name", INTERRUPTIONS)
def test_every_ready_replica_stays_trusted_whichever_step_is_interrupted(name):
    for slowness, step in itertools.product(SLOWNESS, range(ROTATION_STEPS)):
        rotate(slowness, (step, name))


def settled(certificates):
    handover = Handover(certificates, OVERLAP)
    for now in (0, 100):
        handover.observe(certificates, [certificates.ca_bundle], now, DATE)
    return handover


@pytest.mark.parametrize("found", [b"", b"not PEM", NEWER[0].ca_bundle])
def test_an_overwritten_bundle_is_put_back_exactly(found):
    handover = settled(OLD)
    handover.observe(OLD, [OLD.ca_bundle, found], 101, DATE)
    assert handover.bundle([OLD.ca_bundle, found], DATE) == OLD.ca_bundle


def test_an_expired_certificate_is_dropped_without_a_wait():
    expired = issue("host", DATE - timedelta(days=400))
    running, started = settled(expired), Handover(OLD, OVERLAP)
    for handover in (running, started):
        handover.observe(OLD, [expired.ca_bundle], 101, DATE)
        assert handover.serving == OLD
        assert handover.bundle([expired.ca_bundle], DATE) == OLD.ca_bundle
    started.observe(OLD, [OLD.ca_bundle], 101, DATE)
    assert started.ready


def test_no_ca_is_withdrawn_while_the_secret_is_unusable():
    handover, both = settled(OLD), [OLD.ca_bundle + NEWER[0].ca_bundle]
    for now in (101, 1000, 2000):
        handover.observe(None, both, now, DATE)
        assert (handover.serving, handover.bundle(both, DATE)) == (OLD, None)


def test_a_secret_that_keeps_changing_cannot_grow_the_bundle_without_end():
    handover, bundle = settled(OLD), OLD.ca_bundle
    for _ in range(30):
        handover.observe(issue("host", DATE), [bundle], 101, DATE)
        bundle = handover.bundle([bundle], DATE)
    assert trusts(bundle, handover.serving)
    assert len(read_pem(bundle)) <= 18


if __name__ == "__main__":
    # The first and last ticks of a rotation are the ones in which anything is written.
    steps = [*range(3 * STEPS_A_TICK), *range(7 * STEPS_A_TICK, 9 * STEPS_A_TICK)]
    pairs = list(itertools.combinations(itertools.product(steps, INTERRUPTIONS), 2))
    for slowness, pair in itertools.product(SLOWNESS, pairs):
        try:
            rotate(slowness, *pair)
        except AssertionError:
            raise SystemExit(f"failed with slowness {slowness}: {pair}") from None
    print(f"{len(pairs) * len(SLOWNESS)} rotations held")
