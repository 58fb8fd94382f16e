"""`job retention coverage`."""

import json
from enum import StrEnum
from typing import Annotated

import typer

from attest.console import say, say_table
from job.cli.power import SchedulerAddress
from job.cli.retention_options import AsJson, Level, PlotFile, drawing


class Intervals(StrEnum):
    BOTH = "both"
    WALD = "wald"


def coverage(
    seed: Annotated[
        int, typer.Option(min=0, max=2**256 - 1, metavar="INT", help="Fixes every sample.")
    ] = 20260906,
    interval: Annotated[Intervals, typer.Option(help="Wald's alone is quicker.")] = Intervals.BOTH,
    law: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this law. Repeatable.")] = None,
    size: Annotated[list[int] | None, typer.Option(metavar="N", help="Rows in a sample. Repeatable.")] = None,
    replicates: Annotated[int | None, typer.Option(help="Samples for each law and size [2000].")] = None,
    level: Level = 0.95,
    workers: Annotated[int | None, typer.Option(min=1, help="Processes [one for each CPU].")] = None,
    address: SchedulerAddress = None,
    details: Annotated[
        bool, typer.Option("--details", help="Print every table, not only the first.")
    ] = False,
    as_json: AsJson = False,
    plot: PlotFile = None,
) -> None:
    """Measure how often each interval covers the true retention of seven known laws."""
    from attest.records import validate
    from job.execution import on_processes, run_study
    from job.pool import available_workers
    from job.studies.retention.study import Coverage, CoveragePlan
    from job.study import Seed

    draw = drawing(plot)
    given = {"laws": law, "sizes": size, "replicates": replicates, "level": level, "interval": interval.value}
    plan = validate(
        CoveragePlan, {key: value for key, value in given.items() if value is not None}, "the plan"
    )
    scheduler = on_processes(workers or available_workers())
    if address is not None:
        from job.cluster.client import on_cluster

        scheduler = on_cluster(address)
    result = run_study(Coverage(plan, Seed(str(seed))), scheduler, "coverage").result
    findings = result.findings
    if as_json:
        verdict = findings.model_dump(mode="json", include={"decision", "gates"})
        say(json.dumps(findings.summary | verdict | {"evidence_sha256": result.evidence_sha256}, indent=1))
    else:
        for table in findings.tables if details else findings.tables[:1]:
            say_table(table)
            say()
        for gate in findings.gates:
            outcome = "pass" if gate.passed else "FAIL"
            say(f"{outcome}  {gate.name}: {gate.figure:.3f}, needs {gate.relation} {gate.bound:g}")
        say(f"\nDecision: {findings.decision}\n{findings.meaning}")
    draw(findings.plots)
