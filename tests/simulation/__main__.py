"""Play a range of seeds: `python -m tests.simulation --seeds 0:10000`."""

import argparse
import gc
import sys
import time
import traceback
from collections import Counter
from contextlib import suppress

from tests.simulation.run import play


def seed_range(text):
    first, _, end = text.partition(":")
    return range(int(first), int(end or int(first) + 1))


def history_of(seed):
    history = []
    with suppress(Exception):
        play(seed, history)
    return "\n".join(history)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=seed_range, default="0:100", help="A:B, without B; or A")
    parser.add_argument("--history", action="store_true", help="print it for every seed")
    options = parser.parse_args()
    gc.freeze()
    gc.set_threshold(50_000)
    counts, failed, began = Counter(), [], time.process_time()
    for seed in options.seeds:
        if options.history:
            print(history_of(seed))
        try:
            counts += play(seed)
        except Exception as error:
            if not failed and not options.history:
                print(history_of(seed))
                traceback.print_exc(file=sys.stdout)
            failed.append(seed)
            print(f"seed {seed} fails: {error!r}", flush=True)
    print(", ".join(f"{name}: {number}" for name, number in sorted(counts.items())))
    seconds = time.process_time() - began
    print(f"{len(options.seeds)} seeds in {seconds:.1f} s of CPU, of which {len(failed)} failed")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
