from xml.etree import ElementTree

import pytest

from tests.bench import chart, report
from tests.bench.__main__ import plan
from tests.bench.report import BASELINE, CEILING, CORRAL, PEER, Measure, judge, markdown
from tests.bench.workloads import WORKLOADS

RATE = Measure("x", "Pods a second", PEER, at_least=3, or_ceiling=True)


def trials(figures):
    return {name: [{"x": value} for value in values] for name, values in figures.items()}


@pytest.mark.parametrize(
    ("figures", "verdict"),
    [
        ({CORRAL: [900], PEER: [300], CEILING: [2000]}, "met"),
        ({CORRAL: [800], PEER: [300], CEILING: [1000]}, "met by the ceiling"),
        ({CORRAL: [790], PEER: [300], CEILING: [1000]}, "MISS"),
        ({CORRAL: [600, 2000, 700], PEER: [300, 300, 300]}, "MISS"),
        ({CORRAL: [900]}, "not measured"),
    ],
)
def test_a_rate_is_judged_on_the_median_run_against_peer_then_ceiling(figures, verdict):
    assert judge(RATE, trials(figures))["verdict"] == verdict


def test_one_bad_run_misses_an_absolute_limit():
    failures = Measure("x", "Failures", at_most=0)
    assert judge(failures, trials({CORRAL: [0, 1, 0]}))["verdict"] == "MISS"


def test_the_table_shows_the_spread_and_the_miss():
    row = judge(RATE, trials({CORRAL: [600, 750, 900], PEER: [300, 300, 300]}))
    table = markdown([{"name": "w", "title": "W", "rows": [row]}])
    assert table.endswith("| 2.5x (2 to 3) |  | at least 3x | MISS |")


@pytest.mark.parametrize(
    ("plain", "verdict"), [([1000], "met"), ([1001], "MISS"), ([], "not measured")]
)
def test_a_share_is_judged_against_corrals_own_plain_rate(plain, verdict):
    share = Measure("x", "Pods a second", BASELINE, at_least=0.8)
    assert judge(share, trials({CORRAL: [800], BASELINE: plain}))["verdict"] == verdict


def test_a_share_brings_the_plain_workload_in_first():
    named = {workload.name: workload for workload in WORKLOADS}
    crowded, plain = named["crowded"], named["plain"]
    assert list(plan([crowded], [CORRAL, PEER]).items()) == [(plain, [CORRAL]), (crowded, [CORRAL])]
    assert next(iter(plan([crowded, plain], [CORRAL, PEER]).items())) == (plain, [CORRAL, PEER])


def test_a_share_of_the_ceiling_brings_the_ceiling_into_its_baselines():
    (limit,) = (workload for workload in WORKLOADS if workload.name == "limit")
    planned = {each.name: names for each, names in plan([limit], [CORRAL, PEER, CEILING]).items()}
    assert list(planned.items()) == [(n, [CORRAL, CEILING]) for n in ("plain", "small", "limit")]


def test_a_share_of_the_ceiling_is_judged_against_that_of_its_baseline():
    runs = {CORRAL: [{"rate": 600}], CEILING: [{"rate": 1000}]}
    report.add_shares(runs)
    baselines = {"small": [{report.SHARE: 0.8}], "plain": [{report.SHARE: 0.6}]}
    row = judge(Measure(report.SHARE, "Share", "small", at_least=0.8), runs | baselines)
    assert (row["ratios"], row["verdict"]) == ([pytest.approx(0.75)], "MISS")


def result(name, figures):
    return {"name": name, "title": name, "rows": [judge(RATE, trials(figures))]}


def test_a_later_batch_replaces_a_result_unless_it_ran_fewer_contenders():
    first, second = (result("a", {CORRAL: [rate], PEER: [1]}) for rate in (2, 3))
    failure = {"name": "a", "title": "a", "error": "stalled"}
    assert report.merge([first, second, result("a", {CORRAL: [4]})]) == [second]
    assert report.merge([first, failure]) == [failure]


def test_the_chart_draws_median_ratios_to_scale_and_leaves_out_what_has_no_ceiling():
    results = [
        result("a<b", {CORRAL: [100, 600, 900], PEER: [100] * 3, CEILING: [1000] * 3}),
        result("no-peer", {CORRAL: [300], CEILING: [1000]}),
        result("alone", {CORRAL: [300]}),
    ]
    drawing = ElementTree.fromstring(chart.svg(results))
    words = {each.text for each in drawing.findall(".//{*}text")}
    assert {"a<b", "6x", "60%", "no-peer", "30%"} <= words
    assert "alone" not in words
    _, longer, shorter = (float(each.get("width")) for each in drawing.findall("{*}rect"))
    assert longer == 2 * shorter
