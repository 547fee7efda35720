from core.model.resources import request_of
from tests.builders import container, pod
from tests.world import decode


def asks(**fields):
    request = request_of(decode(pod("p", **fields)))
    assert request.pop("pods") == 1
    return request


def sidecar(name, **resources):
    return container(name, restartPolicy="Always", **resources)


def test_a_pod_with_no_requests_takes_only_a_slot():
    assert asks(cpu="0") == {}


def test_an_init_container_counts_with_the_sidecars_before_it_only():
    setup = container("setup", cpu="1")
    assert asks(cpu="100m", initContainers=[sidecar("s", cpu="2"), setup]) == {"cpu": 3000}
    assert asks(cpu="100m", initContainers=[setup, sidecar("s", cpu="2")]) == {"cpu": 2100}


def test_each_resource_peaks_on_its_own():
    setup = container("setup", cpu="4", memory="1")
    assert asks(cpu="1", memory="9", initContainers=[setup]) == {"cpu": 4000, "memory": 9}


def test_pod_level_requests_replace_the_sum_and_overhead_comes_last():
    request = asks(
        cpu="1", memory="5", resources={"requests": {"cpu": "3"}}, overhead={"cpu": "250m"}
    )
    assert request == {"cpu": 3250, "memory": 5}


def test_amounts_are_added_exactly_and_rounded_once():
    halves = [container(name, memory="500m") for name in "ab"]
    assert asks(containers=halves) == {"memory": 1}


def test_a_limit_stands_in_for_a_missing_request():
    limited = {"name": "c", "resources": {"limits": {"cpu": "2", "memory": "8"}}}
    limited["resources"]["requests"] = {"cpu": "1"}
    assert asks(containers=[limited]) == {"cpu": 1000, "memory": 8}


def resizing(*, to, running, reason=None):
    status = {"name": "main", "resources": {"requests": {"cpu": running}}}
    pending = [{"type": "PodResizePending", "status": "True", "reason": reason}] if reason else []
    return asks(cpu=to, status={"containerStatuses": [status], "conditions": pending})["cpu"]


def test_a_resize_counts_at_the_larger_size_unless_it_is_infeasible():
    assert resizing(to="1", running="2") == 2000
    assert resizing(to="3", running="2", reason="Deferred") == 3000
    assert resizing(to="3", running="2", reason="Infeasible") == 2000
