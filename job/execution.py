"""Takes any study from its seed to its outcome: preconditions, shards, evidence check, decision."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from attest.bundle.comparison import REPEAT_ADVICE, compare_arrays
from attest.bundle.evidence import Array, Evidence, Layout, check_identities, check_rows
from attest.bundle.results import Outcome, Result
from attest.console import progress
from bootstrap.errors import CheckFailed
from job.blame import blaming_study
from job.pool import map_locally
from job.study import Study

Shard = Mapping[str, Array]
Scheduler = Callable[[Study[Any], Sequence[range]], Iterable[Shard]]
"""Computes a study's shards somewhere, and yields them in order."""


def on_processes(workers: int, guard: Callable[[], None] = lambda: None) -> Scheduler:
    """A scheduler on local processes. `guard` runs after each shard, in the process that computed it."""

    def compute(study: Study[Any], rows: range) -> Shard:
        with blaming_study():
            shard = study.compute(rows)
        guard()
        return shard

    return lambda study, shards: map_locally(partial(compute, study), shards, workers)


def run_study(study: Study[Any], scheduler: Scheduler, label: str | None = None) -> Outcome:
    """Run `study`, and show its progress under `label` if there is one."""
    preconditions = study.preconditions()
    for gate in preconditions:
        if not gate.passed:
            raise CheckFailed(
                "precondition",
                f"{gate.name}; no outcome was computed",
                expected=f"{gate.relation} {gate.bound:g}",
                found=f"{gate.figure:g}",
                advice="This seed cannot be used. A new attempt needs a new seed.",
            )
    bindings = study.bindings()
    evidence = _gather(study, scheduler, label)
    result = Result(
        seed=study.seed.text,
        plan=study.plan.model_dump(mode="json"),
        preconditions=preconditions,
        bindings=bindings,
        layout=evidence.layout,
        evidence_sha256=evidence.sha256(),
        findings=study.decide(evidence),
    )
    return Outcome(result, evidence)


def check_repeatable(study: Study[Any], evidence: Evidence) -> None:
    """Compute the first shard again, on a fresh instance of the study, and expect the same bits."""
    rows = range(evidence.layout.rows)[: study.shard_size]
    again = _checked(evidence.layout, study.compute(rows), rows)
    first = {name: array[: len(rows)] for name, array in evidence.arrays.items()}
    if differing := list(compare_arrays(evidence.layout, first, again)):
        raise CheckFailed(
            "repeat",
            "\n    ".join([f"two runs of {type(study).__name__} on one seed differ", *differing]),
            advice=REPEAT_ADVICE,
        )


def _checked(layout: Layout, computed: Shard, rows: range) -> Shard:
    values = {name: np.asarray(value) for name, value in computed.items()}
    check_rows(layout, values, rows)
    return values


def _gather(study: Study[Any], scheduler: Scheduler, label: str | None) -> Evidence:
    layout = study.layout()
    check_identities(layout)
    rows = range(layout.rows)
    shards = [rows[start : start + study.shard_size] for start in rows[:: study.shard_size]]
    arrays = {name: np.empty(layout.shape(name), measure.dtype) for name, measure in layout.measures.items()}
    with progress(label, len(shards)) as advance:
        for shard, computed in zip(shards, scheduler(study, shards), strict=True):
            values = _checked(layout, computed, shard)
            for name, array in arrays.items():
                array[shard.start : shard.stop] = values[name]
            advance(1)
    for array in arrays.values():
        array.flags.writeable = False
    return Evidence(layout, arrays)
