"""The packing benchmark's command line. Progress goes to stderr and a Markdown table to stdout."""

import argparse
import signal
import sys
from collections import defaultdict
from pathlib import Path
from statistics import mean

from tests.bench.plane import FAILURES, say
from tests.packing import live, policies, traces
from tests.packing.arrivals import MIXES, draw

PEERS = {"binpacking": "Best fit", "fair": "Spreading"}
TARGET = 1 / 3


def parse_options(arguments):
    parser = argparse.ArgumentParser(
        prog="scripts/bench-packing",
        description="Count the GPUs that each policy leaves unallocated at 100% demand.",
    )
    add = parser.add_argument
    about = f"a pod list, or a folder with {traces.POD_LIST} (default: a generated workload)"
    add("trace", nargs="?", type=Path, metavar="TRACE", help=about)
    add("--nodes", type=Path, metavar="FILE", help=f"default: {traces.NODE_LIST} beside the pods")
    add("--mix", action="append", choices=MIXES, help="repeatable (default: all)")
    add("--seed", type=int, default=1, metavar="N", help="the first seed (default: 1)")
    add("--runs", type=int, default=10, metavar="N", help="seeds for each mix (default: 10)")
    about = "run these, or all, on a real control plane instead"
    add("--sandbox", nargs="*", choices=live.CONTENDERS, help=about)
    options = parser.parse_args(arguments)
    if options.runs < 1:
        parser.error("--runs must be at least 1")
    if options.nodes and not options.trace:
        parser.error("--nodes needs a TRACE")
    return options


def on_engine(nodes, pods):
    nodes, pods = policies.observed(nodes), policies.observed(pods)
    yield ("Packing", "default"), policies.fill(nodes, pods)
    for policy, title in PEERS.items():
        for setting, weights in policies.WEIGHTS.items():
            yield (title, setting), policies.fill(nodes, pods, policy, weights)


def on_sandbox(nodes, pods, names):
    for name in names or live.CONTENDERS:
        yield (name, "sandbox"), live.fill(nodes, pods, name)


def measure(trace, mix, options):
    outcomes, nodes = defaultdict(list), trace.node_objects()
    for seed in range(options.seed, options.seed + options.runs):
        pods = traces.pod_objects(draw(trace, mix, seed))
        say(f"{mix}, seed {seed}: {len(pods):,} pods")
        is_live = options.sandbox is not None
        runs = on_sandbox(nodes, pods, options.sandbox) if is_live else on_engine(nodes, pods)
        for contender, outcome in runs:
            say(f"  {', '.join(contender)}: {outcome.unallocated_gpus}")
            outcomes[contender].append(outcome)
    return outcomes


def table(mix, outcomes):
    """Corral's default is judged against the one peer and setting with the lowest mean."""
    left = {key: [run.unallocated_gpus for run in runs] for key, runs in outcomes.items()}
    peers = [mean(gpus) for key, gpus in left.items() if key[0] not in ("Packing", live.CORRAL)]
    for key, gpus in left.items():
        verdict = ""
        if peers and key[0] in ("Packing", live.CORRAL):
            word = "met" if mean(gpus) <= TARGET * min(peers) else "MISS"
            verdict = f"{word}: at most {TARGET * min(peers):.1f}"
        waiting = mean(run.waiting_pods for run in outcomes[key])
        figures = f"{mean(gpus):,.1f} ({min(gpus):,} to {max(gpus):,})", f"{waiting:,.1f}"
        yield f"| {' | '.join((mix, *key, *figures, verdict))} |"


def main(arguments=None):
    options = parse_options(arguments)
    try:
        trace = traces.read(options.trace, options.nodes) if options.trace else traces.generate()
        print(f"{len(trace.nodes):,} nodes, {trace.gpus:,} GPUs, seeds: {options.runs}\n")
        print("| Mix | Policy | Setting | Unallocated GPUs | Waiting pods | Target |")
        print("| --- " * 6 + "|")
        for mix in options.mix or MIXES:
            print(*table(mix, measure(trace, mix, options)), sep="\n", flush=True)
    except FAILURES as error:
        say(f"error: {error}")
        return 1
    except KeyboardInterrupt:
        say("Interrupted.")
        return 1
    return 0


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.exit(main())
