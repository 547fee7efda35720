"""Turns the figures of several runs into ratios, verdicts and a Markdown table."""

from dataclasses import dataclass
from statistics import median

CORRAL, PEER, CEILING, FIXED = "corral", "kube-scheduler", "ceiling", "fixed-patch"
CEILING_SHARE = 0.8
# The workloads on which Corral's own figures can stand in for a peer's.
BASELINE = "plain"
BASELINES = (BASELINE, "small")
# The key of Corral's rate over the ceiling's in the same run.
SHARE = "share"


@dataclass(frozen=True)
class Measure:
    """One row. Its bound applies to Corral's ratio to `versus`, or else to Corral's own figure.

    A ratio is judged on the median run, and a figure on the worst. With `or_ceiling`, coming
    within CEILING_SHARE of the ceiling meets the target too.
    """

    key: str
    label: str
    versus: str | None = None
    at_least: float | None = None
    at_most: float | None = None
    under: float | None = None
    or_ceiling: bool = False

    @property
    def target(self):
        bounds = {"at least": self.at_least, "at most": self.at_most, "under": self.under}
        unit = "x" if self.versus else ""
        return "".join(
            f"{word} {bound:,g}{unit}" for word, bound in bounds.items() if bound is not None
        )

    def allows(self, value):
        return (
            (self.at_least is None or value >= self.at_least)
            and (self.at_most is None or value <= self.at_most)
            and (self.under is None or value < self.under)
        )


def judge(measure, trials):
    """`trials` maps each contender to its figures, one dict for each run.

    Under the name of one of BASELINES it has Corral's figures on that workload.
    """
    figures = {
        name: [run[measure.key] for run in runs]
        for name, runs in trials.items()
        if (name not in BASELINES or name == measure.versus)
        and all(measure.key in run for run in runs)
    }
    ratios = _ratios(figures, measure.versus)
    of_ceiling = _ratios(figures, CEILING) if measure.or_ceiling else []
    if not measure.target:
        verdict = ""
    elif not (ratios if measure.versus else figures.get(CORRAL)):
        verdict = "not measured"
    elif all(map(measure.allows, [median(ratios)] if measure.versus else figures[CORRAL])):
        verdict = "met"
    elif of_ceiling and median(of_ceiling) >= CEILING_SHARE:
        verdict = "met by the ceiling"
    else:
        verdict = "MISS"
    return {
        "measure": measure.label,
        "figures": figures,
        "ratios": ratios,
        "of_ceiling": of_ceiling,
        "target": measure.target,
        "verdict": verdict,
    }


def add_shares(trials):
    for ours, ceiling in zip(trials.get(CORRAL, ()), trials.get(CEILING, ()), strict=False):
        if "rate" in ours:
            ours[SHARE] = ours["rate"] / ceiling["rate"]


def merge(results):
    """The last result of each workload. One that ran fewer contenders replaces none, as when
    `plain` ran again only to be a baseline. A failure replaces any.
    """

    def contenders(result):
        return {name for row in result.get("rows", ()) for name in row["figures"]}

    kept = {}
    for result in results:
        earlier = kept.get(result["name"], {})
        if "error" in result or not contenders(result) < contenders(earlier):
            kept[result["name"]] = result
    return list(kept.values())


def markdown(results):
    heads = ["Workload", "Measure", "Corral", "Peer", "Ceiling", "Corral / peer"]
    heads += ["Corral / ceiling", "Target", "Result"]
    lines = [heads, ["---"] * len(heads)]
    for result in results:
        title = f"`{result['name']}`: {result['title']}"
        if "error" in result:
            lines.append([title, *[""] * (len(heads) - 2), "FAILED"])
        for row in result.get("rows", ()):
            figures = row["figures"]
            peer = next(
                (figures[name] for name in (PEER, FIXED, *BASELINES) if name in figures), []
            )
            columns = figures.get(CORRAL), peer
            spreads = [_spread(values) for values in (*columns, figures.get(CEILING))]
            spreads += [_spread(peer and row["ratios"], "x"), _spread(row["of_ceiling"], "x")]
            lines.append([title, row["measure"], *spreads, row["target"], row["verdict"]])
            title = ""
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def number(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _ratios(figures, versus):
    pairs = zip(figures.get(CORRAL, ()), figures.get(versus, ()), strict=False)
    return [ours / theirs for ours, theirs in pairs if theirs]


def _spread(values, unit=""):
    if not values:
        return ""
    low, high = number(min(values)), number(max(values))
    return number(median(values)) + unit + (f" ({low} to {high})" if low != high else "")
