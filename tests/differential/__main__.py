"""`python -m tests.differential --pods N --seed S`: exits 1 on an unexplained disagreement."""

import argparse
import re
from collections import Counter
from pathlib import Path

import msgspec

from tests.differential.breakages import BREAKAGES
from tests.differential.recording import Round, record, replay, unexplained

_SHOWN = 20
_AFTERWORD = re.compile(r"(^|\.)\s*(no new claims|still not|not found|preemption:).*")


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.differential")
    parser.add_argument("--pods", type=int, default=1000, help="how many probe pods")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--pods-per-round", type=int, default=200)
    parser.add_argument("--save", type=Path, help="keep the objects and verdicts in this file")
    parser.add_argument("--replay", type=Path, help="read a saved file instead of generating")
    parser.add_argument("--break-rules", action="store_true", help="then break each rule in turn")
    options = parser.parse_args()

    if options.replay:
        rounds = msgspec.json.decode(options.replay.read_bytes(), type=list[Round])
    else:
        rounds = list(record(options.pods, options.seed, options.pods_per_round))
    if options.save:
        options.save.write_bytes(msgspec.json.encode(rounds))
    _describe(rounds)
    disagreements = list(replay(rounds))
    print("\nDisagreements that quirks of kube-scheduler explain:")
    for quirks, count in Counter(each.quirks for each in disagreements if each.quirks).items():
        print(f"{count:7} {' and '.join(quirks)}")
    faults = [each for each in disagreements if not each.quirks]
    print(f"\n{len(faults)} unexplained", *faults[:_SHOWN], sep="\n")
    if faults:
        return 1
    return _break_rules(rounds) if options.break_rules else 0


def _describe(rounds):
    verdicts = [verdict for each in rounds for verdict in each.verdicts]
    spans = Counter(each.span(verdict) for each in rounds for verdict in each.verdicts)
    print(f"{len(verdicts)} pods in {len(rounds)} rounds. kube-scheduler allowed:")
    for span in ("no node", "some nodes", "every node"):
        print(f"{spans[span]:7} {span}")
    print("\nPods for which it gave each cause:")
    causes = Counter(cause for verdict in verdicts for cause in _causes(verdict.message))
    for cause, count in causes.most_common():
        print(f"{count:7} {cause}")


def _causes(message):
    causes = _AFTERWORD.sub("", message.partition("are available: ")[2])
    unnamed = re.sub(r'\s*("[^"]*"|\{.*?\}|\S*(probe|volume)-\d\S*)', "", causes)
    return {cause.lstrip("0123456789 ").rstrip(".") for cause in unnamed.split(", ")} - {""}


def _break_rules(rounds):
    print("\nVerdicts that differ with one rule broken:")
    unnoticed = 0
    for name, broken in BREAKAGES.items():
        with broken() as read:
            count = sum(1 for _ in unexplained(rounds, read))
        unnoticed += not count
        print(f"{count:7} {name}", flush=True)
    print(f"\n{len(BREAKAGES) - unnoticed} of {len(BREAKAGES)} broken rules were noticed")
    return 1 if unnoticed else 0


if __name__ == "__main__":
    raise SystemExit(main())
