"""`job qfcr`: a development run of the fault-recovery study."""

import json
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from attest.console import say, say_table
from bootstrap.errors import BadInput

if TYPE_CHECKING:
    from job.studies.qfcr.plan import RecoveryPlan

SUMMARY_FILE = "summary.json"


def qfcr(
    seed: Annotated[str, typer.Option(metavar="TEXT", help="Any text. It fixes the board.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the summary and the evidence.")],
    workers: Annotated[int, typer.Option(metavar="N", min=1, help="Processes. They change no result.")] = 1,
    plan: Annotated[
        Path | None, typer.Option(metavar="FILE.toml", help="A plan to run in place of the v2 protocol.")
    ] = None,
) -> None:
    """Run the fault-recovery study on a seed of your choice."""
    _check_seed(seed)
    parameters = _read_plan(plan)
    _prepare(out, seed, parameters)

    from attest.bundle.results import write_outcome
    from job.execution import on_processes, run_study
    from job.studies.qfcr.startup import load_study
    from job.study import Seed

    study = load_study(parameters, Seed(seed), workers)
    outcome = run_study(study, on_processes(workers), "fault recovery")
    findings = outcome.result.findings
    write_outcome(outcome, out)
    summary = findings.summary | {"evidence_sha256": outcome.result.evidence_sha256}
    (out / SUMMARY_FILE).write_text(json.dumps(summary, indent=1) + "\n")

    say(f"Decision: {findings.decision}")
    for gate in findings.gates:
        if not gate.passed:
            say(f"  failed {gate.name} is {gate.figure:.4g}, and must be {gate.relation} {gate.bound:g}")
    say()
    say_table(findings.tables[0])
    say()
    say(f"Evidence {outcome.result.evidence_sha256} is in {out}")
    say("This is a development result, not an official one: its seed was chosen, and nothing is signed.")


def _check_seed(seed: str) -> None:
    if not seed or seed.encode(errors="replace").decode() != seed:
        raise BadInput(f"the seed {seed!r} is empty or not UTF-8", advice="Give --seed some text.")


def _read_plan(path: Path | None) -> "RecoveryPlan":
    from attest.records import validate
    from bootstrap.source import parse_toml
    from job.studies.qfcr.plan import RecoveryPlan

    if path is None:
        return RecoveryPlan()
    return validate(RecoveryPlan, parse_toml(path.read_bytes(), str(path)), str(path))


def _prepare(out: Path, seed: str, plan: "RecoveryPlan") -> None:
    """Find out before the run whether its results can be kept. Only a repeat may replace earlier ones."""
    from attest.bundle.results import EVIDENCE_FILE, RESULT_FILE

    try:
        out.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=out).close()
    except OSError as error:
        raise BadInput(
            f"cannot write in {out}: {error.strerror}", advice="Give --out a folder that you can write in."
        ) from error
    taken = [name for name in (SUMMARY_FILE, RESULT_FILE, EVIDENCE_FILE) if (out / name).exists()]
    if taken and not _is_result_of(out / RESULT_FILE, seed, plan):
        raise BadInput(
            f"{out} already holds {', '.join(taken)}, but not of this seed and plan",
            advice="Give --out another folder, or remove those files.",
        )


def _is_result_of(path: Path, seed: str, plan: "RecoveryPlan") -> bool:
    from attest.bundle.results import Result
    from attest.records import parse_record

    try:
        earlier = parse_record(Result, path.read_bytes(), str(path))
    except (OSError, BadInput):
        return False
    return (earlier.seed, earlier.plan) == (seed, plan.model_dump(mode="json"))
