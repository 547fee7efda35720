"""The pods of one run: drawn from a trace until they ask for as many GPUs as the cluster has."""

import random
from itertools import accumulate

from tests.bench.client import BenchError
from tests.packing.traces import MOST_PODS

MULTI_GPU_SHARE, CPU_ONLY_SHARE = 0.3, 0.25


def _boosted(pods, chosen, amount, share):
    """Weights under which the chosen pods make up `share` of the total `amount`."""
    inside = sum(amount(size) for size in pods if chosen(size))
    outside = sum(map(amount, pods)) - inside
    if not inside or not outside:
        raise BenchError("the trace lacks the pods for this mix; choose others with --mix")
    boost = share / (1 - share) * outside / inside
    return [boost if chosen(size) else 1 for size in pods]


MIXES = {
    "trace": lambda pods: [1] * len(pods),
    "multi-gpu": lambda pods: _boosted(
        pods, lambda size: size.gpus > 1, lambda size: size.gpus, MULTI_GPU_SHARE
    ),
    "cpu-only": lambda pods: _boosted(pods, lambda size: not size.gpus, bool, CPU_ONLY_SHARE),
}


def draw(trace, mix, seed):
    """A pod that would take the demand past 100% is passed over."""
    rng, weights = random.Random(seed), list(accumulate(MIXES[mix](trace.pods)))
    smallest = min(size.gpus for size in trace.pods if size.gpus)
    drawn, left = [], trace.gpus
    while left >= smallest:
        (size,) = rng.choices(trace.pods, cum_weights=weights)
        if size.gpus <= left:
            drawn.append(size)
            left -= size.gpus
        if len(drawn) > MOST_PODS:
            raise BenchError(f"it takes more than {MOST_PODS:,} of these pods to fill the cluster")
    return drawn
