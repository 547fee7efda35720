"""`python -m tests.fuzz --count N --seed S`: stops at the first input that is mishandled."""

import argparse

from tests.fuzz.selectors import fuzz_selectors
from tests.fuzz.targets import TARGETS, fuzz

parser = argparse.ArgumentParser(prog="python -m tests.fuzz")
parser.add_argument("--count", type=int, default=100_000, help="inputs for each parser")
parser.add_argument("--seed", type=int, default=1)
options = parser.parse_args()
for name in TARGETS:
    outcomes = fuzz(name, options.count, options.seed)
    print(f"{name}: {outcomes['values']} values, {outcomes['errors']} errors", flush=True)
print(f"device selectors: {dict(fuzz_selectors(options.count, options.seed))}")
