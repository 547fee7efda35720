import pytest

from core.engine.books import Books, Trial
from core.model.shapes import Shapes
from core.model.tracked import TrackedPod
from core.model.users import User
from tests.builders import pod
from tests.world import decode


def tracked(name, cpu):
    stored = decode(pod(name, cpu=cpu))
    shape = Shapes().of(stored)
    return TrackedPod(stored, shape, shape.request)


@pytest.mark.parametrize("commit", [True, False])
def test_a_trial_is_kept_whole_or_leaves_no_trace(commit):
    books, victim, asker = Books(), tracked("victim", "1"), tracked("asker", "2")
    application = books.ledger.open(("n", "id"), User("u"), books.ledger.tree.grow("root.q"), 0)
    books.ledger.application_of |= {victim: application, asker: application}
    books.charge(victim, "a")
    books.cluster.news.clear()
    with Trial(books) as trial:
        trial.release(victim)
        trial.charge(asker, "a")
        if commit:
            trial.commit()
    assert (victim.node, asker.node) == (("", "a") if commit else ("a", ""))
    assert books.ledger.tree.root.account.used["cpu"] == (2000 if commit else 1000)
    assert bool(books.cluster.news) is commit
    assert books.audit([victim, asker]) == []


def test_the_audit_finds_a_pod_that_was_never_released():
    books = Books()
    books.charge(tracked("lost", "1"), "a")
    assert any("node a" in finding for finding in books.audit([]))
