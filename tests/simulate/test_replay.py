"""Reading a trace, and replaying it."""

import pytest

from core.model.errors import InvalidInput
from core.simulate.replay import replay
from core.simulate.statistics import figures
from core.simulate.trace import read_trace
from tests.builders import node, pod
from tests.queues.trees import configure, tree
from tests.simulate.asking import owned_by, proposal_of, snapshot_of

CLEAN = "arrival,duration,cpu,memory\n0,90,1.5,2Gi\n60,3600,1,1Gi\n"


def gist(text):
    return [(each.arrival, each.duration, each.request) for each in read_trace(text).arrivals]


def run(world, text, *files):
    found = figures(replay(snapshot_of(world), proposal_of(*files), read_trace(text).arrivals))
    return found | {each["queue"]: each for each in found["queues"]}


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t").replace("\n", "\t\r\n\r\n"),
        f"sep=;\nLast week;;\n\n{CLEAN.replace(',', ';').replace('.', ',')};;;\n",
        'Memory, CPU, Duration, ARRIVAL\n"1 Gi", 1, 1h, 1m\n2Gi, "1,5", 0:01:30, 0s\n',
        CLEAN.replace("\n0,", "\n2026-01-31 09:00,").replace("\n60,", "\n2026-01-31T09:01:00Z,"),
    ],
)
def test_a_trace_reads_the_same_however_it_was_saved(text):
    assert gist(text) == gist(CLEAN)
    assert gist(CLEAN)[0] == (0, 90, {"cpu": "1.5", "memory": "2Gi"})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("start,cpu\n1,1", "names the columns arrival and duration"),
        ("arrival,duration,cores\n1,1,1", "names no resource"),
        ("arrival,duration,cpu,vcore\n1,1,1,1", "cpu twice"),
        ("arrival,duration,cpu\n", "no rows"),
        (f"{CLEAN}\n5,,1", "row 5, duration: it is empty"),
        (f"{CLEAN}-5,1,1", "row 4, arrival: '-5' is not a time"),
        (f"{CLEAN}1/2/2026,1,1", "row 4, arrival"),
        (f"{CLEAN}2026-01-02,1,1", "mixes dates and seconds"),
        (f'{CLEAN}1,"3,600",1', "thousands or a decimal"),
        ("arrival;duration;cpu\n1;3.600;1", "thousands or a decimal"),
        (f"{CLEAN}1,1,1,512", "row 4, memory: '512' is 512 bytes"),
        (f"{CLEAN}1,1,1,5,1Gi", "row 4 has more cells"),
        ("name,arrival,duration,cpu\na,0,1,1\nTotal,0,1,1", "row 3 looks like totals"),
        (f"{CLEAN}1,1e12,1", "limit of 1000 days"),
        ("arrival,duration,cpu,pods\n0,1,1,400000\n0,1,1,400000", "limit of 500000"),
    ],
)
def test_a_bad_trace_names_the_row_and_the_cause(text, cause):
    with pytest.raises(InvalidInput, match=cause):
        read_trace(text)


def test_a_misspelt_column_is_pointed_out():
    assert read_trace("arrival,duration,cpu,qeue\n0,1,1,a").warnings == [
        "the column 'qeue' is not read"
    ]


def test_waits_and_utilisation_on_nodes_that_keep_only_their_daemons(world):
    daemon = pod("d", cpu=2, nodeName="n", meta=owned_by("DaemonSet", "d", "apps/v1"))
    world.add(node("n"), daemon, pod("old", cpu=2, nodeName="n"))
    found = run(world, "arrival,duration,cpu,pods\n0,100,2,2\n0,1,9,1\n")
    queue = found["root.default"]
    assert (found["seconds"], queue["pods"], queue["finished"]) == (200, 3, 2)
    assert queue["waitSeconds"] == {"median": 0, "p95": 100, "max": 100, "mean": 50}
    assert queue["utilisation"] == {"cpu": 0.5}
    assert found["timeline"]["waitingPods"] == [2] * 30 + [1] * 30
    assert [(each["reason"], each["pods"]) for each in found["neverRan"]] == [("Unschedulable", 1)]


def test_a_guarantee_trades_waiting_for_evictions_and_a_victim_runs_again(world):
    configure(world, "name: a", "name: b")
    world.add(node("n"))
    text = "arrival,duration,cpu,queue,pods\n0,1000,1,a,4\n100,50,1,b,1\n"
    before = run(world, text)
    after = run(world, text, tree("name: a", "name: b, resources: {guaranteed: {vcore: 1}}"))
    assert [each["root.b"]["waitSeconds"]["max"] for each in (before, after)] == [900, 30]
    assert [each["root.a"]["evictions"] for each in (before, after)] == [0, 1]
    assert (after["root.a"]["finished"], after["seconds"]) == (4, 1180)


@pytest.mark.parametrize(("gang", "median"), [("no", 0), ("yes", 9990)])
def test_a_gang_starts_whole(world, gang, median):
    world.add(node("n"))
    text = f"arrival,duration,cpu,pods,gang,namespace\n0,10000,2,1,,a\n10,5,1,3,{gang},b\n"
    assert run(world, text)["root.b"]["waitSeconds"]["median"] == median
