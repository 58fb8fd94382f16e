"""Runs every arm on a batch of faulty machines, and records each cycle."""

from collections.abc import Sequence

import torch

from job.studies.qfcr.batch import Batch, Case, Snapshot
from job.studies.qfcr.objective import Objective
from job.studies.qfcr.plan import Arm
from job.studies.qfcr.update import advance
from job.study import Array

VECTOR_CASES = 16
"""torch treats the cases left over by its vectors differently. A multiple of this leaves none over."""


@torch.inference_mode()
def run_arms(cases: Sequence[Case], arms: Sequence[Arm], cycles: int) -> dict[str, Array]:
    """Each field of `Snapshot`, as (case, arm, cycle, ...). A case's bits depend on that case alone."""
    batch = Batch([*cases, *[cases[-1]] * (-len(cases) % VECTOR_CASES)])
    logits = batch.faulty_logits()
    traces: dict[Arm, list[Snapshot]] = {}
    for closure in dict.fromkeys(arm.closure for arm in arms):
        objective = Objective(batch.transitions, batch.observations, closure)
        start = objective.at(logits)
        first = batch.snapshot(start)
        for arm in (arm for arm in arms if arm.closure == closure):
            point, traces[arm] = start, [first]
            for cycle in range(1, cycles + 1):
                point = objective.at(advance(arm, point), with_gradient=cycle < cycles)
                traces[arm].append(batch.snapshot(point))

    fields = zip(*(snapshot for arm in arms for snapshot in traces[arm]), strict=True)
    return {
        name: torch.unflatten(torch.stack(values), 0, (len(arms), -1)).movedim(-1, 0)[: len(cases)].numpy()
        for name, values in zip(Snapshot._fields, fields, strict=True)
    }
