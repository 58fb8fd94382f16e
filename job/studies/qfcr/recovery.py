"""How well each arm recovered at each margin, in the original coding."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from job.studies.qfcr.records import ORIGINAL, world_of
from job.study import Array, Evidence


@dataclass(frozen=True)
class Recovery:
    """Each array is (margin, arm) and describes the last cycle, unless it says otherwise."""

    faults: int
    eligible_worlds: int
    exact_recovered: Array
    row_recovered: Array
    min_world_recovery: Array
    min_world_row_recovery: Array
    median_first_exact_cycle: Array
    mean_innovation: Array
    """(margin, arm, cycle)"""

    @classmethod
    def of(cls, evidence: Evidence) -> Self:
        exact, row = evidence["exact"][:, ORIGINAL], evidence["row"][:, ORIGINAL]
        worlds, world = np.unique(list(map(world_of, evidence.layout.axes["fault"])), return_inverse=True)
        never = exact.shape[-1]
        return cls(
            faults=len(exact),
            eligible_worlds=len(worlds),
            exact_recovered=exact[..., -1].sum(0),
            row_recovered=row[..., -1].sum(0),
            min_world_recovery=_least_fraction(exact[..., -1], world),
            min_world_row_recovery=_least_fraction(row[..., -1], world),
            median_first_exact_cycle=np.median(np.where(exact.any(-1), exact.argmax(-1), never), axis=0),
            mean_innovation=evidence["total"][:, ORIGINAL].mean(0),
        )


def _least_fraction(recovered: Array, world: Array) -> Array:
    faults = np.bincount(world)
    counts = np.zeros((len(faults), *recovered.shape[1:]))
    np.add.at(counts, world, recovered)
    return np.asarray((counts / faults[:, None, None]).min(0))
