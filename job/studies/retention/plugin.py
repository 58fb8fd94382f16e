"""The plug-in retention of all the scores, or of those of interest once the others are profiled out."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from job.studies.retention.axes import Axes, Deletion
from job.studies.retention.moments import Block, Flags, Floats, Moments

# A determinant that one deletion shrinks by this factor has become 0.
UNDEFINED = 1e-9


class PlugIn:
    def __init__(self, moments: Moments, nuisance: Sequence[int] = ()):
        self.moments = moments
        self.axes = Axes(moments)
        self.nuisance = list(nuisance)
        self.nuisance_axes = Axes(moments.of_scores(self.nuisance)) if nuisance else None
        self.dimension = len(moments.sums) - len(nuisance)
        """s, the number of parameters of interest"""
        log_ratio = np.log(self.axes.spectrum).sum(axis=1)
        self.lost_nuisance = np.zeros_like(self.axes.nullity)
        if self.nuisance_axes:
            log_ratio -= np.log(self.nuisance_axes.spectrum).sum(axis=1)
            self.lost_nuisance = self.nuisance_axes.nullity
        self.base: Floats = np.exp(np.minimum(log_ratio, 0) / self.dimension)
        """The value that each ρ multiplies. Unlike the estimate, it is never 0."""
        self.singular: Flags = self.axes.singular_scores | (self.axes.nullity > self.lost_nuisance)
        self.estimate: Floats = np.where(self.singular, 0.0, self.base)

    def effects(self, block: Block, *, delete: bool) -> tuple[Floats, Deletion | None]:
        """w·b for each row, where ψ = (η/s)·b; and, if asked, its deletion."""
        gain, deletion = self.axes.effects(block, delete=delete)
        if self.nuisance_axes:
            alone = replace(block, scores=block.scores[self.nuisance])
            spent, theirs = self.nuisance_axes.effects(alone, delete=delete)
            gain -= spent
            if deletion and theirs:
                change = (deletion.change - theirs.change) / (1 + theirs.change)
                change[1 + theirs.change < UNDEFINED] = np.nan
                deletion = replace(deletion, change=change)
        if deletion:
            np.maximum(deletion.change, -1, out=deletion.change)
        return gain, deletion
