"""Draws Corral's rate against kube-scheduler's and the ceiling's, as SVG.

It has no background, and its colours are mid-tones, so it suits a light page and a dark one.
"""

from html import escape
from statistics import median

from tests.bench.report import CEILING_SHARE, PEER, number

TEXT, BLUE, GREEN = "#777d85", "#3b82d6", "#2e9e6b"
WIDTH, TOP, ROW = 800, 52, 22
# Where each panel starts, and the length of its longest bar.
SPEEDUP, SHARE = (150, 280), (510, 220)


def svg(results):
    """A line for each workload that the ceiling ran too. A bar is the median run."""
    rows = {
        result["name"]: row
        for result in results
        for row in result.get("rows", ())
        if row["of_ceiling"]
    }
    speedups = [row["ratios"] if PEER in row["figures"] else [] for row in rows.values()]
    shares = [[100 * share for share in row["of_ceiling"]] for row in rows.values()]
    parts = [_text(SPEEDUP[0] - 10, _middle(n), name, "end") for n, name in enumerate(rows)]
    parts += _panel(f"Corral's rate, as a multiple of {PEER}'s", speedups, SPEEDUP, BLUE, "x", [1])
    marks = [100 * CEILING_SHARE, 100]
    parts += _panel("As a share of the API server's ceiling", shares, SHARE, GREEN, "%", marks)
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}"'
        f' viewBox="0 0 {WIDTH} {_middle(len(rows))}"'
        f' font-family="sans-serif" font-size="13" fill="{TEXT}" role="img">'
        f"<title>Corral's rate against {PEER} and the ceiling</title>"
    )
    return "\n".join([head, *parts, "</svg>\n"])


def _panel(title, lines, place, colour, unit, marks):
    left, length = place
    step = length / max([*marks, *(median(runs) for runs in lines if runs)])
    yield f'<g font-weight="bold">{_text(left, 14, title)}</g>'
    for line, runs in enumerate(lines):
        if runs:
            y, value = _middle(line), median(runs)
            size = f'width="{value * step:.1f}" height="14"'
            yield f'<rect x="{left}" y="{y - 7}" {size} fill="{colour}"/>'
            yield _text(left + max(value, *marks) * step + 6, y, f"{number(value)}{unit}")
    for mark in marks:
        x = left + mark * step
        path = f"M{x:.1f} {TOP - 6}V{TOP + ROW * len(lines)}"
        yield f'<path d="{path}" stroke="{TEXT}" stroke-dasharray="3"/>'
        yield _text(x, TOP - 15, f"{mark:g}{unit}", "middle")


def _middle(line):
    return TOP + ROW * line + ROW // 2


def _text(x, y, words, anchor="start"):
    return f'<text x="{x:.1f}" y="{y + 4}" text-anchor="{anchor}">{escape(words)}</text>'
