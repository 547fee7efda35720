"""`python -m tests.chaos --help`"""

import shutil
import time
from pathlib import Path
from random import Random

import typer

from core.sandbox.sandbox import Sandbox
from tests.chaos import faults, trial


def main(kills: int = 50, others: int = 3, seed: int = 0, logs: Path | None = None):
    """Kill the leader KILLS times, and cause each other fault OTHERS times, in a random order.

    LOGS is a folder that keeps every process's log.
    """
    plan = [faults.kill_leader] * kills + [*faults.BESIDES_KILLS] * others
    Random(seed).shuffle(plan)
    began = time.monotonic()
    with Sandbox() as box:
        try:
            box.install()
            box.start_kubelets()
            outcome = trial.run(box, "chaos", plan, seed)
        finally:
            for process in box.processes if logs else ():
                logs.mkdir(parents=True, exist_ok=True)
                shutil.copy(process.log, logs)
    print(f"{len(plan)} faults in {time.monotonic() - began:.0f} s")
    for title, figures in (
        ("Seen", outcome.counts),
        ("Workloads finished", outcome.finished),
        ("Most cores held", {name: "{} of {}".format(*p) for name, p in outcome.peaks.items()}),
        ("Processes that ended by themselves", outcome.exits),
    ):
        print(f"{title}:", *(f"{name}: {figure}" for name, figure in figures.items()), sep="\n  ")
    print(f"Findings: {len(outcome.findings)}", *outcome.findings, sep="\n  ")
    raise typer.Exit(bool(outcome.findings))


if __name__ == "__main__":
    typer.run(main)
