"""Sealrun called from Python. Each function imports and prepares first, and measures only the call."""

import importlib
import tomllib

from benchmarks.inputs import draw_table
from benchmarks.measure import Usage, measure_call
from benchmarks.workspace import CELLS, REPLICATES, board_plan
from job.execution import on_processes, run_study
from job.study import Seed


def qfcr(seed: str, scale: int) -> Usage:
    from job.studies.qfcr.plan import RecoveryPlan
    from job.studies.qfcr.study import FaultRecovery

    plan = RecoveryPlan(**tomllib.loads(board_plan(scale)))
    return measure_call(lambda: run_study(FaultRecovery(plan, Seed(seed)), on_processes(1)))


def coverage(seed: str, scale: int) -> Usage:
    from job.studies.retention.study import Coverage, CoveragePlan

    plan = CoveragePlan(replicates=REPLICATES * scale)
    return measure_call(lambda: run_study(Coverage(plan, Seed(seed)), on_processes(1)))


def estimate(seed: str, rows: int) -> Usage:
    from job.studies.retention import estimate

    scores, labels = draw_table(seed, rows)
    return measure_call(lambda: estimate(scores, labels))


def fit(seed: str, rows: int) -> Usage:
    from job.studies.retention import fit

    scores, _ = draw_table(seed, rows)
    return measure_call(lambda: fit(scores, CELLS))


def apply(seed: str, rows: int) -> Usage:
    from job.studies.retention import fit

    scores, _ = draw_table(seed, rows)
    rule = fit(scores[:2000], CELLS, starts=1).rule
    return measure_call(lambda: rule.apply(scores))


def receipt(image: str | None) -> Usage:
    """The first of a run's two receipts, with both studies loaded."""
    from job.receipt.runtime import take_receipt

    for study in ("qfcr", "retention"):
        importlib.import_module(f"job.studies.{study}.study")
    return measure_call(lambda: take_receipt(image))
