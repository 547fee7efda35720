"""The benchmark's command line. Progress goes to stderr and the Markdown table to stdout."""

import argparse
import compileall
import json
import platform
import random
import shutil
import signal
import sys
import time
from collections import defaultdict
from pathlib import Path

import psutil

import core
from core.sandbox.processes import private_folder
from tests.bench import chart, plane, report
from tests.bench.workloads import WORKLOADS

FEWEST_OBJECTS = 5


def parse_options():
    listing = "\n".join(f"  {workload.name:19} {workload.title}" for workload in WORKLOADS)
    parser = argparse.ArgumentParser(
        prog="scripts/bench",
        description="Measure Corral against kube-scheduler and the API server's ceiling.",
        epilog=f"workloads:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    contenders = sorted({name for workload in WORKLOADS for name in workload.contenders})
    add("workloads", nargs="*", metavar="WORKLOAD", help="which to run (default: all)")
    add("--runs", type=int, default=3, metavar="N", help="runs of each contender (default: 3)")
    add("--scale", type=float, default=1.0, metavar="F", help="shrink every count, as in 0.1")
    add("--seed", type=int, default=1, metavar="N", help="for nodes and pods (default: 1)")
    add("--only", action="append", choices=contenders, help="run this contender (repeatable)")
    add("--scenes", type=Path, metavar="DIR", help="keep loaded clusters here, and reuse them")
    add("--json", type=Path, metavar="FILE", help="also write every figure here")
    add("--profile", type=Path, metavar="DIR", help="write py-spy profiles of Corral here")
    add("--chart", type=Path, metavar="FILE", help="also draw the rates here, as SVG")
    add("--merge", type=saved, nargs="+", metavar="FILE", help="run nothing: show --json files")
    options = parser.parse_args()

    if options.merge and (options.workloads or options.json):
        parser.error("--merge runs nothing, so it takes neither workloads nor --json")
    known = {workload.name: workload for workload in WORKLOADS}
    if unknown := [name for name in options.workloads if name not in known]:
        parser.error(f"no workload is called {unknown[0]!r}; choose from {', '.join(known)}")
    options.only = options.only or contenders
    options.workloads = [
        known[name]
        for name in options.workloads or known
        if set(known[name].contenders) & set(options.only)
    ]
    if not options.workloads:
        parser.error("--only names no contender of those workloads")
    options.plan = plan(options.workloads, options.only)
    if options.runs < (0 if options.scenes else 1):
        parser.error("--runs must be at least 1, or 0 to only load the clusters for --scenes")
    if options.scenes and not options.scenes.is_dir():
        parser.error("--scenes must name a folder that exists")
    if not 0 < options.scale <= 1:
        parser.error("--scale must be above 0 and at most 1")
    for flag, file in {"--json": options.json, "--chart": options.chart}.items():
        if file and (file.is_dir() or not file.parent.is_dir()):
            parser.error(f"{flag} must name a file in a folder that exists")
    if options.profile and not options.profile.is_dir():
        parser.error("--profile must name a folder that exists")
    if options.profile and not shutil.which(plane.PROFILER):
        parser.error("--profile needs py-spy on PATH; each run prints its pid for other profilers")
    return options


def saved(path):
    """The batch in a file that --json wrote."""
    try:
        batch = json.loads(Path(path).read_bytes())
    except (OSError, ValueError) as error:
        raise argparse.ArgumentTypeError(f"cannot read {path}: {error}") from error
    if not isinstance(batch, dict) or not {"scale", "workloads"} <= batch.keys():
        raise argparse.ArgumentTypeError(f"{path} was not written by --json")
    return batch


def plan(workloads, only):
    """Each workload to run, with its contenders. A baseline goes first if any needs it."""
    chosen = {each: [name for name in each.contenders if name in only] for each in workloads}
    rows = [row for workload in workloads for row in workload.measures]
    baselines = {}
    for each in WORKLOADS:
        if keys := {row.key for row in rows if row.versus == each.name}:
            needed = [report.CORRAL]
            needed += [report.CEILING] if report.SHARE in keys and report.CEILING in only else []
            baselines[each] = needed
    return baselines | chosen


def measure(workload, options):
    def scaled(count):
        return max(round(count * options.scale), FEWEST_OBJECTS)

    scene = workload.scene(random.Random(options.seed), scaled)
    if hasattr(workload, "engine_trial"):
        return {report.CORRAL: [workload.engine_trial(scene) for _ in range(options.runs)]}
    order = list(options.plan[workload])
    trials = defaultdict(list)
    plane.say(f"{workload.name}: preparing")
    with private_folder() as scratch:
        data = plane.snapshot(scene, options.scenes or scratch)
        for run in range(1, options.runs + 1):
            for contender in order:
                plane.say(f"{workload.name}: {contender}, run {run} of {options.runs}")
                profile = options.profile and options.profile / f"{workload.name}-{run}.txt"
                figures = plane.run_trial(workload, contender, scene, data, profile)
                shown = (f"{key} {report.number(value)}" for key, value in figures.items())
                plane.say(f"  {', '.join(shown)}")
                trials[contender].append(figures)
            # Take turns at going first, so that drift in the machine favours nobody.
            order.append(order.pop(0))
    return trials


def run(options):
    """One batch: its setting and its results. They are saved as each workload ends."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # As pip does when it installs Corral, so that no run pays for compiling it.
    compileall.compile_dir(Path(core.__file__).parent, quiet=1)
    batch = {
        "machine": f"{platform.system()} {platform.machine()}",
        "cores": psutil.cpu_count(),
        "python": platform.python_version(),
        "runs": options.runs,
        "scale": options.scale,
        "seed": options.seed,
        "workloads": [],
    }
    baselines = {}
    for workload in options.plan:
        result, started = {"name": workload.name, "title": workload.title}, time.monotonic()
        try:
            trials = measure(workload, options)
            report.add_shares(trials)
            if workload.name in report.BASELINES:
                baselines[workload.name] = trials.get(report.CORRAL, [])
            result["rows"] = [report.judge(row, trials | baselines) for row in workload.measures]
        except plane.FAILURES as error:
            result["error"] = str(error) or repr(error)
            plane.say(f"error: {workload.name}: {result['error']}")
        except KeyboardInterrupt:
            plane.say("Interrupted.")
            result["error"] = "interrupted"
            break
        finally:
            plane.say(f"{workload.name}: took {time.monotonic() - started:.0f} s")
            batch["workloads"].append(result)
            if options.json:
                options.json.write_text(json.dumps(batch, indent=2) + "\n")
    return batch


def main():
    options = parse_options()
    batches = options.merge or [run(options)]
    results = report.merge(result for batch in batches for result in batch["workloads"])
    places = {workload.name: place for place, workload in enumerate(WORKLOADS)}
    results.sort(key=lambda result: places.get(result["name"], len(places)))
    settings = (
        ", ".join(f"{key}: {value}" for key, value in batch.items() if key != "workloads")
        for batch in batches
    )
    print(*dict.fromkeys(settings), sep="\n")
    if any(batch["scale"] != 1 for batch in batches):
        print("These workloads were shrunk, and the targets are meant for their full size.")
    print(f"\n{report.markdown(results)}")
    if options.chart:
        options.chart.write_text(chart.svg(results))
    return int(any("error" in result for result in results))


if __name__ == "__main__":
    sys.exit(main())
