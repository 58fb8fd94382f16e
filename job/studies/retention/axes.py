"""Axes y in which V = I and B is diagonal, and what each row does to ln det B − ln det V."""

from dataclasses import dataclass

import numpy as np

from job.studies.retention.moments import Block, Flags, Floats, Integers, Moments

# The least eigenvalue of V, with columns scaled to unit length, that is more than rounding.
SINGULAR_SCORES = 1e-13
# The least retention in one direction that is more than rounding. Honest samples do reach 1e-11.
SINGULAR_INFORMATION = 1e-14
# Standing in for 0, this keeps the delete-one determinants of a singular B finite and right.
RETENTION_FLOOR = 1e-24
# A row with all but this share of its cell's mass is alone there.
ALONE = 1e-8


@dataclass(frozen=True)
class Deletion:
    """(R, n) arrays on what happens when one row is left out."""

    change: Floats
    """ρ − 1, where ρ multiplies the ratio of determinants"""
    leverage: Floats
    """w|y|², which is 1 if V becomes singular"""
    weakest: Floats
    """(w y_1)², for the rank test"""


def whitening(second: Floats) -> tuple[Floats, Floats]:
    """T with T V Tᵀ = I, and V's least eigenvalue once each column has unit length."""
    lengths = np.sqrt(second.diagonal(axis1=1, axis2=2))
    lengths[lengths == 0] = 1
    values, vectors = np.linalg.eigh(second / lengths[:, :, None] / lengths[:, None])
    roots = np.sqrt(np.maximum(values, SINGULAR_SCORES))
    return vectors.mT / roots[:, :, None] / lengths[:, None], values[:, 0]


class Axes:
    def __init__(self, moments: Moments):
        whiten, least = whitening(moments.second)
        self.singular_scores: Flags = least < SINGULAR_SCORES
        self.mass = moments.mass
        means = whiten @ moments.means.transpose(2, 0, 1)
        mass = moments.mass.T[:, None]
        rotate = np.linalg.eigh((means * mass) @ means.mT)[1].mT
        means = rotate @ means
        self.matrix: Floats = rotate @ whiten
        """(R, d, d), from scores to y"""
        # A sum of squares keeps the digits of a tiny eigenvalue, which eigh's own value loses.
        spectrum = np.vecdot(means * mass, means)
        lost = spectrum < SINGULAR_INFORMATION
        means[lost] = 0
        self.nullity: Integers = lost.sum(axis=1)
        """(R,): how many directions keep no information"""
        self.spectrum: Floats = np.where(lost, RETENTION_FLOOR, np.minimum(spectrum, 1))
        """(R, d): the retention along each axis, least first"""
        self.sums: Floats = means * mass
        """(R, d, K): Σ w y in each cell"""
        pull = means / self.spectrum[:, :, None]
        self._pull = np.ascontiguousarray(pull.transpose(1, 2, 0))
        self._reach = np.ascontiguousarray((pull * means).sum(axis=1).T)

    def effects(self, block: Block, *, delete: bool) -> tuple[Floats, Deletion | None]:
        """w·b for each row, where b is its influence on the log ratio; and, if asked, its deletion."""
        y = block.transformed(self.matrix)
        cross = block.weighted(np.einsum("drn,drn->rn", y, block.look_up(self._pull)))  # w⟨y,c⟩
        reach = block.weighted(block.look_up(self._reach))  # w⟨c,c⟩
        squares = block.weighted(np.square(y, out=y))
        leverage = squares.sum(axis=0)
        gain = cross + cross
        gain -= reach
        if not delete:
            gain -= leverage
            return gain, None
        # ρ with r = y − c multiplied out, so that terms in 1/l² cancel exactly, not in rounding.
        share = self._share(block)
        change = np.einsum("drn,rd->rn", squares, 1 / self.spectrum)  # w⟨y,y⟩
        change *= np.subtract(share, reach, out=reach)
        change += np.square(cross, out=cross)
        change -= gain
        change /= np.subtract(1, share, out=share)
        change += leverage
        change /= np.subtract(1, leverage, out=share)
        gain -= leverage
        return gain, Deletion(change, leverage, block.weighted(squares[0]))

    def _share(self, block: Block) -> Floats:
        """Each row's part of its cell's mass. It is 0 for a row alone, whose r is 0 anyway."""
        if block.weights is None:
            return block.look_up(np.divide(1, self.mass, out=np.zeros_like(self.mass), where=self.mass > 1))
        share = block.weights / block.look_up(self.mass)
        share[share > 1 - ALONE] = 0
        return share
