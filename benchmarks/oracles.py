"""The plain programs that the tests compare Sealrun with, timed on the same inputs."""

import tomllib
from dataclasses import replace
from importlib import import_module

from benchmarks.inputs import draw_table
from benchmarks.measure import Usage, measure_call
from benchmarks.workspace import REPLICATES, board_plan
from job.study import Seed

SAMPLED_CASES = 40
SAMPLED_REPLICATES = 200


def qfcr(seed: str, scale: int) -> Usage:
    from job.studies.qfcr.plan import RecoveryPlan
    from job.studies.qfcr.study import FaultRecovery

    run_case = import_module("tests.qfcr.oracle").run_case
    plan = RecoveryPlan(**tomllib.loads(board_plan(scale)))
    cases = [
        (world.machine, fault, margin)
        for world, fault in FaultRecovery(plan, Seed(seed)).faults
        for margin in plan.margins
    ]
    sample = [cases[at] for at in Seed(seed).generator().choice(len(cases), SAMPLED_CASES, replace=False)]
    run_case(*sample[0], plan.arms[0], plan.cycles)  # Torch's first call loads more of it.
    usage = measure_call(lambda: [run_case(*case, arm, plan.cycles) for case in sample for arm in plan.arms])
    # Each case runs once more, recoded.
    return _scaled(usage, SAMPLED_CASES, 2 * len(cases), "cases")


def coverage(seed: str, scale: int, interval: str) -> Usage:
    oracle = import_module("tests.retention.oracle")
    usage = measure_call(lambda: oracle.coverage(int(seed), replicates=SAMPLED_REPLICATES, interval=interval))
    return _scaled(usage, SAMPLED_REPLICATES, REPLICATES * scale, "replicates")


def estimate(seed: str, rows: int, interval: str) -> Usage:
    plain = getattr(import_module("tests.retention.oracle"), interval)
    scores, labels = draw_table(seed, rows)
    return measure_call(lambda: plain(scores, labels))


def _scaled(usage: Usage, sampled: int, whole: int, unit: str) -> Usage:
    factor = whole / sampled
    return replace(
        usage,
        cpu=usage.cpu and usage.cpu * factor,
        wall=usage.wall * factor,
        memory=None,
        note=f"scaled from {sampled:,} of {whole:,} {unit}",
    )
