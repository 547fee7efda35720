"""Prometheus's text format, a line at a time. The library writes it only in one piece."""

import re
from collections.abc import Iterable, Iterator
from itertools import accumulate

from core.server.journal.timing import Histogram

Labels = dict[str, str]
_NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9_]")


def name_part(text: str) -> str:
    return _NOT_IN_A_NAME.sub("_", text)


def gauge(name: str, meaning: str, samples: Iterable[tuple[Labels, float]]) -> Iterator[bytes]:
    return _family(name, "gauge", meaning, samples)


def counter(name: str, meaning: str, samples: Iterable[tuple[Labels, float]]) -> Iterator[bytes]:
    return _family(name, "counter", meaning, samples)


def histogram(
    name: str, meaning: str, samples: Iterable[tuple[Labels, Histogram]]
) -> Iterator[bytes]:
    yield from _family(name, "histogram", meaning, ())
    for labels, figures in samples:
        totals = list(accumulate(figures.counts))
        bounds = [*(f"{bound:g}" for bound in figures.bounds), "+Inf"]
        lines = [
            _line(f"{name}_bucket", {**labels, "le": bound}, total)
            for bound, total in zip(bounds, totals, strict=True)
        ]
        lines += (
            _line(f"{name}_sum", labels, figures.sum),
            _line(f"{name}_count", labels, totals[-1]),
        )
        yield b"".join(lines)


def _family(
    name: str, kind: str, meaning: str, samples: Iterable[tuple[Labels, float]]
) -> Iterator[bytes]:
    yield f"# HELP {name} {meaning}\n# TYPE {name} {kind}\n".encode()
    for labels, number in samples:
        yield _line(name, labels, number)


def _line(name: str, labels: Labels, number: float) -> bytes:
    pairs = ",".join([f'{key}="{_escaped(value)}"' for key, value in labels.items()])
    return (
        f"{name}{{{pairs}}} {float(number)}\n" if pairs else f"{name} {float(number)}\n"
    ).encode()


def _escaped(value: str) -> str:
    return value.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")
