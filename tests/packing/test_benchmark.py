import pytest

from tests.bench.client import BenchError
from tests.packing import policies, traces
from tests.packing.__main__ import main
from tests.packing.arrivals import MIXES, draw
from tests.packing.traces import Size

NODES = "sn,cpu_milli,memory_mib,gpu\na,8000,4096,2\nb,8000,4096,4\n"
PODS = "name,cpu_milli,memory_mib,num_gpu\np,1000,512,1\nq,500,256,0\n"


def save(folder, pods=PODS):
    (folder / traces.NODE_LIST).write_text(NODES)
    (folder / traces.POD_LIST).write_bytes(pods.encode())
    return folder


@pytest.mark.parametrize("mix", MIXES)
def test_packing_leaves_a_third_as_many_gpus_as_best_fit_or_spreading(mix):
    trace = traces.generate(120)
    nodes = policies.observed(trace.node_objects())
    pods = policies.observed(traces.pod_objects(draw(trace, mix, seed=1)))
    peers = ("binpacking", policies.WEIGHTS["GPUs alone"]), ("fair", None)
    best = min(policies.fill(nodes, pods, *peer).unallocated_gpus for peer in peers)
    assert policies.fill(nodes, pods).unallocated_gpus <= best / 3


def test_each_mix_asks_for_every_gpu_in_its_stated_shares():
    trace = traces.generate(3000)
    drawn = {mix: draw(trace, mix, seed=1) for mix in MIXES}
    assert {sum(size.gpus for size in sizes) for sizes in drawn.values()} == {trace.gpus}
    large = sum(size.gpus for size in drawn["multi-gpu"] if size.gpus > 1)
    assert large / trace.gpus == pytest.approx(0.3, abs=0.03)
    plain = sum(not size.gpus for size in drawn["cpu-only"])
    assert plain / len(drawn["cpu-only"]) == pytest.approx(0.25, abs=0.02)


def test_a_trace_saved_by_a_spreadsheet_reads_the_same(tmp_path):
    saved = "\ufeff" + PODS.upper().replace(",", ", ").replace("\n", "\r\n,,,\r\n")
    assert traces.read(save(tmp_path, saved)).pods == [Size(1, 1000, 512), Size(0, 500, 256)]


@pytest.mark.parametrize(
    ("pods", "cause"),
    [
        (PODS.replace(",", ";"), "the first line must name num_gpu"),
        (PODS.replace("512,1", "512,0.5"), "line 2: num_gpu '0.5'"),
        (PODS.replace("1000", "1,000"), "line 2: 5 fields, not 4"),
        (PODS + "Total,1500,768,1", "line 4: remove this row of totals"),
        (PODS.replace("512,1", "512,0"), "no line has a GPU"),
    ],
)
def test_a_bad_trace_is_refused_with_its_cause(tmp_path, pods, cause):
    with pytest.raises(BenchError, match=cause):
        traces.read(save(tmp_path, pods))


def test_the_command_reports_every_policy_on_a_given_trace(tmp_path, capsys):
    assert main([str(save(tmp_path)), "--runs", "2", "--mix", "trace"]) == 0
    rows = [line for line in capsys.readouterr().out.splitlines() if line.startswith("| trace")]
    assert len(rows) == 1 + 2 * len(policies.WEIGHTS)
    assert rows[0] == "| trace | Packing | default | 0.0 (0 to 0) | 0.0 | met: at most 0.0 |"
