from core.model import keys
from tests.builders import pod
from tests.chaos.referee import Referee


def bound(name, node, phase="Running"):
    labels, status = {keys.QUEUE: "root.a"}, {"phase": phase}
    return pod(name, cpu=2, labels=labels, meta={"uid": name}, status=status, nodeName=node)


def test_a_limit_that_is_passed_for_a_single_version_is_a_finding():
    referee = Referee("default", {"a": 2, "b": 2, "root.a": 4})
    referee.note("ADDED", bound("x", "a"), bound("y", "b"), bound("ended", "a", "Succeeded"))
    assert referee.findings == set()
    referee.note("MODIFIED", bound("z", "a"))
    referee.note("DELETED", bound("x", "a"))
    assert referee.findings == {"a held 4 cores, of at most 2", "root.a held 6 cores, of at most 4"}
