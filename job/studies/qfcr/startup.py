"""Loads the study quickly for `job qfcr`, where importing torch is a quarter of the run."""

import gc
import multiprocessing
import os
import signal
from concurrent.futures import ProcessPoolExecutor
from typing import TYPE_CHECKING

from job.pool import end_with
from job.studies.qfcr.board import build_board
from job.studies.qfcr.plan import RecoveryPlan
from job.study import Seed

if TYPE_CHECKING:
    from job.studies.qfcr.study import FaultRecovery


def load_study(plan: RecoveryPlan, seed: Seed, workers: int) -> "FaultRecovery":
    """With a worker to spare, it draws the board while torch loads."""
    if workers == 1:
        return _study_type()(plan, seed)
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork"), _follow, (os.getpid(),)) as spare:
        drawing = spare.submit(build_board, seed.text, plan.worlds)
        return _study_type()(plan, seed, board=drawing.result())


def _study_type() -> type["FaultRecovery"]:
    # What an import makes lives to the end, so the collector need not search it, now or at exit.
    gc.disable()
    from job.studies.qfcr.study import FaultRecovery

    gc.freeze()
    gc.enable()
    return FaultRecovery


def _follow(parent: int) -> None:
    """End with the parent, and leave Ctrl-C for it to report."""
    end_with(parent)
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
