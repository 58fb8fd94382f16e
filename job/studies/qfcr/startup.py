"""Loads the study quickly for `job qfcr`, where importing torch is a quarter of the run."""

from typing import TYPE_CHECKING

from bootstrap.imports import lasting_imports
from job.pool import forked_pool
from job.studies.qfcr.board import build_board
from job.studies.qfcr.plan import RecoveryPlan
from job.study import Seed

if TYPE_CHECKING:
    from job.studies.qfcr.study import FaultRecovery


def load_study(plan: RecoveryPlan, seed: Seed, workers: int) -> "FaultRecovery":
    """With a worker to spare, it draws the board while torch loads."""
    if workers == 1:
        return _study_type()(plan, seed)
    with forked_pool(1) as spare:
        drawing = spare.submit(build_board, seed.text, plan.worlds)
        return _study_type()(plan, seed, board=drawing.result())


def _study_type() -> type["FaultRecovery"]:
    with lasting_imports():
        from job.studies.qfcr.study import FaultRecovery
    return FaultRecovery
