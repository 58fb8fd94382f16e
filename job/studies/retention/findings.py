"""The coverage study's gates and decision. They judge the default interval, or Wald's if it runs alone."""

from collections.abc import Sequence
from dataclasses import asdict

from job.studies.retention.tables import plots, tables
from job.studies.retention.tally import Tally
from job.study import Findings, Gate

# How far below its level an interval may cover: 0.92 at 95%.
SHORTFALL = 0.03
# Without a bound on width, the interval [0, 1] would pass.
WIDEST = 1.5

MEANINGS = {
    "covers": "falls at most {points} points short of its level on every law and at every size of the plan",
    "covers_at_largest_n": "falls at most {points} points short of its level on every law at n = {n}, and "
    "further on some regular law in smaller samples",
    "does_not_cover": "falls more than {points} points short on a regular law at n = {n}, or at an endpoint",
    "too_wide": "reaches its coverage only by being too wide",
}


def conclude(tallies: Sequence[Tally]) -> Findings:
    *_, interval = tallies[0].limits
    floor = round(tallies[0].level - SHORTFALL, 12)
    largest = max(tally.n for tally in tallies)
    regular = [tally for tally in tallies if tally.kind == "regular"]

    def covers(where: str, chosen: Sequence[Tally]) -> list[Gate]:
        if not chosen:
            return []
        least = min(tally.coverage(interval) for tally in chosen)
        return [Gate.judge(f"least {interval} coverage, {where}", least, ">=", floor)]

    needed = covers(f"regular laws at n = {largest}", [tally for tally in regular if tally.n == largest])
    needed += covers("endpoint laws at every n", [tally for tally in tallies if tally.kind != "regular"])
    everywhere = covers("regular laws at every n", regular)
    widths = [tally.relative_width(interval) for tally in regular]
    narrow = (
        [Gate.judge("greatest relative width, regular laws", max(widths), "<=", WIDEST)] if widths else []
    )

    failures = {"does_not_cover": needed, "too_wide": narrow, "covers_at_largest_n": everywhere}
    decision = next(
        (name for name, gates in failures.items() if not all(gate.passed for gate in gates)), "covers"
    )
    verdict = MEANINGS[decision].format(points=round(100 * SHORTFALL), n=largest)
    truths = {tally.law: tally.truth for tally in tallies}
    return Findings(
        decision=decision,
        meaning=f"The {interval} interval {verdict}. This says nothing of other laws.",
        gates=[*needed, *narrow, *everywhere],
        tables=tables(tallies),
        plots=plots(tallies),
        summary={
            "rows": [tally.figures() for tally in tallies],
            "population": [{"law": law, **asdict(truth)} for law, truth in truths.items()],
        },
    )
