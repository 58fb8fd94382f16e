"""The decision with its tables, plots and summary."""

from collections.abc import Iterator

from pydantic import JsonValue

from job.studies.qfcr import decision
from job.studies.qfcr.plan import RecoveryPlan
from job.studies.qfcr.recovery import Recovery
from job.study import Evidence, Findings, Plot, Series, Table


def conclude(plan: RecoveryPlan, evidence: Evidence, seed: str) -> Findings:
    """`seed` only labels the summary."""
    recovery = Recovery.of(evidence)
    mechanics = decision.mechanics_gates(plan, evidence, recovery)
    attribution = decision.attribution_gates(plan, recovery)
    verdict = decision.decide(mechanics, attribution)
    details = list(_details(plan, recovery))
    return Findings(
        decision=verdict,
        meaning=decision.meaning(verdict),
        gates=[*mechanics, *attribution],
        tables=[
            _rates(plan, recovery),
            Table(
                title="Each arm at each margin",
                columns=[key.replace("_", " ") for key in details[0]],
                rows=[list(detail.values()) for detail in details],
            ),
        ],
        plots=[_recovery_plot(plan, recovery), *_innovation_plots(plan, recovery)],
        summary={
            "seed": seed,
            "decision": verdict,
            "worlds": sum(plan.worlds.values()),
            "eligible_worlds": recovery.eligible_worlds,
            "faults": recovery.faults,
            "evidence_records": evidence["exact"].size,
            "added_parameters": 0,
            "arms": [dict[str, JsonValue](detail) for detail in details],
        },
    )


def _details(plan: RecoveryPlan, recovery: Recovery) -> Iterator[dict[str, str | int | float]]:
    for row, margin in enumerate(plan.margins):
        for column, arm in enumerate(plan.arms):
            yield {
                "margin": margin,
                "arm": arm.name,
                "exact_recovered": int(recovery.exact_recovered[row, column]),
                "row_recovered": int(recovery.row_recovered[row, column]),
                "median_first_exact_cycle": float(recovery.median_first_exact_cycle[row, column]),
                "min_world_recovery": float(recovery.min_world_recovery[row, column]),
                "mean_final_innovation": float(recovery.mean_innovation[row, column, -1]),
            }


def _rates(plan: RecoveryPlan, recovery: Recovery) -> Table:
    return Table(
        title=f"Exact recovery of {recovery.faults:,} faults after {plan.cycles} cycles",
        columns=["margin", *(arm.name for arm in plan.arms)],
        rows=[
            [margin, *(_percent(count, recovery.faults) for count in counts)]
            for margin, counts in zip(plan.margins, recovery.exact_recovered.tolist(), strict=True)
        ],
    )


def _percent(count: int, total: int) -> str:
    """Rounding never shows all or none unless it is so, since a gate turns on that."""
    fraction = count / total
    return f"{fraction if count in (0, total) else min(max(fraction, 0.001), 0.999):.1%}"


def _recovery_plot(plan: RecoveryPlan, recovery: Recovery) -> Plot:
    rates = recovery.exact_recovered.T / recovery.faults
    return Plot(
        title="Exact recovery by margin and arm",
        x_label="margin",
        y_label="fraction of faults",
        log_x=True,
        series=[
            Series(label=arm.name, x=plan.margins, y=rate.tolist())
            for arm, rate in zip(plan.arms, rates, strict=True)
        ],
    )


def _innovation_plots(plan: RecoveryPlan, recovery: Recovery) -> Iterator[Plot]:
    for margin, by_arm in zip(plan.margins, recovery.mean_innovation, strict=True):
        yield Plot(
            title=f"Innovation by cycle at margin {margin:g}",
            x_label="cycle",
            y_label="mean total innovation (nats)",
            series=[
                Series(label=arm.name, x=list(range(plan.cycles + 1)), y=means.tolist())
                for arm, means in zip(plan.arms, by_arm, strict=True)
            ],
        )
