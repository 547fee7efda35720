from collections import Counter

import pytest

from tests.builders import HOST, ZONE, namespace, node, pod, taint
from tests.placement.terms import apart, near, spread, term

WEB = {"app": "web"}


@pytest.fixture
def zones(world):
    """Two nodes in zone x, one in zone y, and one in none."""
    world.add(*(node(name, labels={ZONE: name[0]}) for name in ("x1", "x2", "y1")), node("none"))
    return world


def open_to(world, **fields):
    world.add(pod("probe", schedulingGates=[{"name": "hold"}], **fields))
    found = world.engine.feasible(world.uid("probe"))
    world.delete("probe")
    return " ".join(sorted(found))


def test_affinity_needs_a_match_in_the_domain(zones):
    zones.add(pod("web", labels=WEB, nodeName="x1"))
    assert open_to(zones, affinity=near(term(ZONE, app="web"))) == "x1 x2"
    assert open_to(zones, affinity=near(term(ZONE, app="db"))) == ""


def test_one_neighbour_must_meet_every_affinity_term(zones):
    zones.add(
        pod("a", labels={"a": "1"}, nodeName="x1"), pod("b", labels={"b": "1"}, nodeName="x1")
    )
    both = near(term(a="1"), term(b="1"))
    assert open_to(zones, affinity=both) == ""
    zones.patch("a", {"metadata": {"labels": {"b": "1"}}})
    assert open_to(zones, affinity=both) == "x1"


def test_the_first_of_a_group_goes_to_any_domain_and_the_rest_follow(zones):
    together = {"labels": WEB, "affinity": near(term(ZONE, app="web"))}
    assert open_to(zones, **together) == "x1 x2 y1"
    zones.add(*(pod(f"p{i}", **together) for i in range(4)))
    assert set(zones.bound().values()) == {"x1", "x2"}


def test_a_pod_waits_for_its_neighbour_and_binds_when_it_lands(zones):
    zones.add(pod("p", affinity=near(term(app="web"))))
    assert zones.says("p")[1].endswith("4 node(s) didn't match pod affinity rules.")
    zones.add(pod("web", labels=WEB, nodeName="y1"))
    assert zones.node_of("p") == "y1"


def test_anti_affinity_passes_nodes_without_the_label(zones):
    zones.add(pod("a", labels=WEB, nodeName="x1"), pod("b", labels=WEB, nodeName="none"))
    assert open_to(zones, affinity=apart(term(ZONE, app="web"))) == "none y1"


def test_an_absent_selector_matches_no_pod_and_an_empty_one_all(zones):
    zones.add(pod("a", nodeName="x1"))
    assert open_to(zones, affinity=apart({"topologyKey": HOST})) == "none x1 x2 y1"
    assert open_to(zones, affinity=apart(term())) == "none x2 y1"


def test_a_placed_pods_anti_affinity_keeps_out_only_pods_that_it_matches(world):
    world.add(node("a"), pod("loner", nodeName="a", affinity=apart(term(app="web"))))
    world.add(pod("web", labels=WEB), pod("other", labels={"app": "db"}))
    assert "existing pods anti-affinity rules" in world.says("web")[1]
    assert world.node_of("other") == "a"
    world.delete("loner")
    assert world.node_of("web") == "a"


def test_leaving_one_node_frees_the_others_of_its_domain(world):
    world.add(node("full", cpu="0", labels={ZONE: "x"}), node("roomy", labels={ZONE: "x"}))
    world.add(pod("web", labels=WEB, nodeName="full"))
    world.add(pod("p", cpu="1", affinity=apart(term(ZONE, app="web"))))
    assert world.node_of("p") is None
    world.delete("web")
    assert world.node_of("p") == "roomy"


def test_a_term_covers_its_own_namespace_unless_it_names_or_selects_others(world):
    world.add(
        node("a"), namespace("other"), pod("web", namespace="other", labels=WEB, nodeName="a")
    )
    assert open_to(world, affinity=near(term(app="web"))) == ""
    for fields in ({"namespaces": ["other"]}, {"namespaceSelector": {}}):
        assert open_to(world, affinity=near(term(HOST, fields, app="web"))) == "a"
    selecting = {"namespaceSelector": {"matchLabels": {"team": "x"}}}
    world.add(pod("p", affinity=near(term(HOST, selecting, app="web"))))
    assert world.node_of("p") is None
    world.patch("other", {"metadata": {"labels": {"team": "x"}}}, "Namespace")
    assert world.node_of("p") == "a"


def test_spread_keeps_domains_within_the_skew(zones):
    evenly = [spread(ZONE, app="web")]
    zones.add(*(pod(f"p{i}", labels=WEB, topologySpreadConstraints=evenly) for i in range(6)))
    assert Counter(name[0] for name in zones.bound().values()) == {"x": 3, "y": 3}


@pytest.mark.parametrize(
    ("fields", "spec", "nodes"),
    [
        ({}, {}, ""),
        ({"maxSkew": 2}, {}, "x1 x2"),
        ({"nodeTaintsPolicy": "Honor"}, {}, "x1 x2"),
        ({"nodeTaintsPolicy": "Honor", "minDomains": 2}, {}, ""),
        ({}, {"nodeSelector": {ZONE: "x"}}, "x1 x2"),
        ({"nodeAffinityPolicy": "Ignore"}, {"nodeSelector": {ZONE: "x"}}, ""),
        ({"matchLabelKeys": ["version"]}, {}, "x1 x2"),
    ],
)
def test_which_nodes_and_pods_count_for_spread(zones, fields, spec, nodes):
    zones.patch("y1", {"spec": {"taints": [taint("away")]}}, "Node")
    zones.add(pod("old", labels=WEB, nodeName="x1"))
    constraints = [spread(ZONE, fields, app="web")]
    labels = {**WEB, "version": "2"}
    assert open_to(zones, labels=labels, topologySpreadConstraints=constraints, **spec) == nodes


def test_a_terminating_pod_counts_for_anti_affinity_but_not_for_spread(zones):
    zones.add(pod("old", labels=WEB, nodeName="x1"))
    evenly = {"labels": WEB, "topologySpreadConstraints": [spread(ZONE, app="web")]}
    assert open_to(zones, **evenly) == "y1"
    zones.patch("old", {"metadata": {"deletionTimestamp": "2027-01-01T00:00:00Z"}})
    assert open_to(zones, **evenly) == "x1 x2 y1"
    assert open_to(zones, affinity=apart(term(ZONE, app="web"))) == "none y1"


def test_a_resize_frees_room_only_once_the_node_has_made_it(world):
    def running(cpu):
        return {"containerStatuses": [{"name": "main", "resources": {"requests": {"cpu": cpu}}}]}

    world.add(node("a"), pod("old", cpu="4", nodeName="a", status=running("4")), pod("p", cpu="2"))
    world.patch("old", {"spec": pod("old", cpu="2")["spec"]})
    assert world.node_of("p") is None
    world.patch("old", {"status": running("2")})
    assert world.node_of("p") == "a"
