"""A replay's result in figures."""

from collections.abc import Iterable
from math import ceil

import numpy as np

from core.simulate.manifests import Json
from core.simulate.replay import Result, Score

SAMPLES = 60
TOTAL = "(all)"


def figures(result: Result) -> Json:
    total = Score()
    for score in result.scores.values():
        total.pods += score.pods
        total.waits += score.waits
        total.evictions += score.evictions
        for name, held in score.held.items():
            total.held[name] += held
    names = sorted(name for name in total.held if name != "pods" and result.capacity.get(name))
    scores = {**dict(sorted(result.scores.items())), TOTAL: total}
    stays = result.stays
    return {
        "seconds": result.seconds,
        "queues": [_of_queue(path, score, names, result) for path, score in scores.items()],
        "neverRan": [
            {"reason": reason, "pods": count, "example": message}
            for reason, (count, message) in sorted(result.stuck.items())
        ],
        "timeline": {
            "utilisation": {
                name: _means(
                    (
                        (start, end, r.get(name, 0) / result.capacity[name])
                        for start, end, r in stays
                    ),
                    result.seconds,
                )
                for name in names
            },
            "waitingPods": _means(((*span, 1) for span in result.waits), result.seconds),
        },
    }


def _of_queue(path: str, score: Score, names: list[str], result: Result) -> Json:
    waits = sorted(score.waits)
    ranks = {"median": 0.5, "p95": 0.95, "max": 1}
    spread = {key: waits[ceil(rank * len(waits)) - 1] for key, rank in ranks.items() if waits}
    spread |= {"mean": sum(waits) / len(waits)} if waits else {}
    seconds = result.seconds or 1
    return {
        "queue": path,
        "pods": score.pods,
        "finished": len(waits),
        "evictions": score.evictions,
        "waitSeconds": {key: round(value, 3) for key, value in spread.items()},
        "utilisation": {
            name: round(score.held[name] / result.capacity[name] / seconds, 4) for name in names
        },
    }


def _means(spans: Iterable[tuple[float, float, float]], seconds: float) -> list[float]:
    """The mean of the sum of the spans' heights, in each of so many equal parts of the time."""
    starts, ends, heights = np.array([(0, 0, 0), *spans], float).T
    edges = np.linspace(0, seconds or 1, SAMPLES + 1)
    areas = [heights @ (np.minimum(ends, edge) - np.minimum(starts, edge)) for edge in edges]
    means: list[float] = (np.diff(areas) / edges[1]).round(4).clip(0).tolist()
    return means
