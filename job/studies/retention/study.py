"""The coverage study: how often each interval holds the true retention, by law and sample size."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, field_validator

from job.memory import reuse_freed_memory
from job.studies.retention.findings import conclude
from job.studies.retention.inference import infer, standard_errors
from job.studies.retention.laws import LAWS, Law, LawName
from job.studies.retention.moments import Floats, Moments
from job.studies.retention.plugin import PlugIn
from job.studies.retention.population import population
from job.studies.retention.tally import Tally
from job.study import Array, Evidence, Findings, Layout, Measure, Plan, Study

# Replicates are drawn in batches, and a batch is summed in blocks that fit the cache.
# BLOCK_WIDTH fixes the order of each sum, so the evidence's bits depend on it.
BLOCK_WIDTH = 500
BLOCK_ROWS = 25_000
BATCH_ROWS = 2_000_000


class CoveragePlan(Plan):
    laws: Sequence[LawName] = Field(default=tuple(LAWS), min_length=1)
    sizes: Sequence[Annotated[int, Field(ge=10, le=10_000_000)]] = Field(
        default=(100, 300, 1000, 3000), min_length=1, max_length=100
    )
    replicates: int = Field(default=2000, ge=2, le=1_000_000)
    level: float = Field(default=0.95, ge=0.5, lt=1)
    interval: Literal["both", "wald"] = "both"

    @field_validator("laws", "sizes")
    @classmethod
    def _has_no_repeat(cls, values: Sequence[object]) -> Sequence[object]:
        if len(set(values)) < len(values):
            raise ValueError("a value is repeated")
        return values


class Coverage(Study[CoveragePlan]):
    """One row of evidence for each law and sample size, with a value for each replicate."""

    @property
    def settings(self) -> list[tuple[LawName, int]]:
        return list(product(self.plan.laws, sorted(self.plan.sizes)))

    def layout(self) -> Layout:
        axes = ("setting", "replicate")
        default = ["rank_p", "lower", "upper"] if self.plan.interval == "both" else []
        return Layout(
            axes={
                "setting": [f"{law} n={n}" for law, n in self.settings],
                "replicate": [str(replicate) for replicate in range(self.plan.replicates)],
            },
            measures={name: Measure(axes=axes) for name in ["estimate", "standard_error", *default]}
            | {"empty_cells": Measure(axes=axes, dtype="int8")},
        )

    def compute(self, rows: range) -> Mapping[str, Array]:
        reuse_freed_memory(mebibytes=12)
        settings = [self._simulate(*self.settings[row]) for row in rows]
        return {name: np.stack([setting[name] for setting in settings]) for name in settings[0]}

    def decide(self, evidence: Evidence) -> Findings:
        truths = {name: population(LAWS[name]) for name in self.plan.laws}
        tallies = [
            Tally(law, n, truths[law], self.plan.level, {k: v[row] for k, v in evidence.arrays.items()})
            for row, (law, n) in enumerate(self.settings)
        ]
        return conclude(tallies)

    def _simulate(self, name: LawName, n: int) -> dict[str, Array]:
        law, replicates = LAWS[name], self.plan.replicates
        generator = np.random.default_rng([self.seed.integer, law.code, n])
        step = max(1, min(BLOCK_ROWS // min(n, BLOCK_WIDTH), BATCH_ROWS // n))
        batches = [
            self._estimate(law, law.draw(generator, min(step, replicates - done), n))
            for done in range(0, replicates, step)
        ]
        return {measure: np.concatenate([batch[measure] for batch in batches]) for measure in batches[0]}

    def _estimate(self, law: Law, variates: Floats) -> dict[str, Array]:
        _, samples, n = variates.shape
        blocks = [law.observe(variates[..., at : at + BLOCK_WIDTH]) for at in range(0, n, BLOCK_WIDTH)]
        moments = Moments.empty(len(blocks[0].scores), law.cells, samples)
        for block in blocks:
            moments.add(block)
        plug_in = PlugIn(moments)
        common: dict[str, Array] = {
            "estimate": plug_in.estimate,
            "empty_cells": (law.cells - moments.occupied).astype(np.int8),
        }
        if self.plan.interval == "wald":
            return common | {"standard_error": standard_errors(plug_in, blocks)}
        found = infer(plug_in, blocks, self.plan.level)
        return common | {
            "standard_error": found.standard_error,
            "rank_p": found.rank.p_value,
            "lower": found.lower,
            "upper": found.upper,
        }
