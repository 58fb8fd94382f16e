"""What stands behind an estimate: its directions, and the rows that move it most."""

from collections.abc import Sequence

import numpy as np

from job.studies.retention.axes import SINGULAR_INFORMATION
from job.studies.retention.cells import NumberedBlock
from job.studies.retention.moments import Floats, Moments
from job.studies.retention.plugin import PlugIn
from job.studies.retention.result import Direction, InfluentialRow
from job.studies.retention.rows import Label

INFLUENTIAL_ROWS = 5


def directions(
    plug_in: PlugIn, transform: Floats | None, raw: Moments, of_interest: list[int]
) -> tuple[Direction, ...]:
    """The eigenpairs of B against V, or of their Schur complements if some scores are profiled out."""
    axes = plug_in.axes
    matrix = (axes.matrix if transform is None else axes.matrix @ transform)[0]
    lengths = np.sqrt(raw.second[0].diagonal())
    # With T the matrix, V⁻¹ = TᵀT and B⁻¹ = Tᵀ diag(1/l) T. A Schur complement inverts a block of those.
    basis, triangle = np.linalg.qr((matrix * lengths)[:, of_interest])
    roots = np.sqrt(np.maximum(axes.spectrum[0], SINGULAR_INFORMATION))
    _, values, vectors = np.linalg.svd(basis / roots[:, None])
    retentions = np.minimum(values**-2.0, 1)
    retentions[: max(axes.nullity[0] - plug_in.lost_nuisance[0], 0)] = 0
    return tuple(
        Direction(float(retention), tuple((row / np.linalg.norm(row) * np.sign(max(row, key=abs))).tolist()))
        for retention, row in zip(retentions, vectors @ triangle, strict=True)
    )


class InfluenceWatch:
    """Looks at each block of the second pass. It keeps the most influential rows, and ψ if asked."""

    def __init__(self, plug_in: PlugIn, influence: Floats | None):
        self.plug_in = plug_in
        self.influence = influence
        self._scale = plug_in.estimate[0] / plug_in.dimension * plug_in.moments.mass.sum()
        self._leaders: list[tuple[float, int, int, float]] = []
        """(−size, row, cell, ρ − 1), largest first"""

    def see(self, block: NumberedBlock, gain: Floats, change: Floats) -> None:
        if self.influence is not None:
            scale = self._scale if block.weights is None else self._scale / block.weights[0]
            self.influence[block.numbers] = gain[0] * scale
        bar = -self._leaders[-1][0] if len(self._leaders) == INFLUENTIAL_ROWS else -1.0
        size = np.abs(change[0])
        if len(rows := np.flatnonzero(~(size <= bar))):
            sizes = np.where(np.isfinite(size[rows]), size[rows], np.inf)
            for at in np.argsort(-sizes, kind="stable")[:INFLUENTIAL_ROWS]:
                row = rows[at]
                self._leaders.append((-sizes[at], block.numbers[row], block.cells[0, row], change[0, row]))
            self._leaders = sorted(self._leaders)[:INFLUENTIAL_ROWS]

    def rows(self, labels: Sequence[Label]) -> tuple[InfluentialRow, ...]:
        base, power = self.plug_in.base[0], 1 / self.plug_in.dimension
        return tuple(
            InfluentialRow(
                int(row),
                labels[cell],
                float(min(base * (1 + change) ** power, 1)) if size > -np.inf else None,
            )
            for size, row, cell, change in self._leaders
        )
