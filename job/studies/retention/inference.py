"""The second pass over the rows: the standard error, the rank test, both intervals and the status."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from statistics import NormalDist
from typing import TypeVar

import numpy as np

from job.studies.retention.axes import SINGULAR_INFORMATION
from job.studies.retention.jackknife import Jackknife
from job.studies.retention.moments import Block, Flags, Floats, Integers
from job.studies.retention.plugin import UNDEFINED, PlugIn
from job.studies.retention.rank import RankTests, rank_tests
from job.studies.retention.status import Status

# A retention this close to 1 is 1.
LOSSLESS = 1e-9
# Influence values this small beside 1 − η, their usual size, have cancelled.
CANCELLED = 1e-6

AnyBlock = TypeVar("AnyBlock", bound=Block)


@dataclass(frozen=True)
class Inference:
    """(R,) arrays. A sample that says nothing about its error has the limits 0 and 1."""

    standard_error: Floats
    has_error: Flags
    """Whether `standard_error` is more than rounding"""
    lower: Floats
    upper: Floats
    rank: RankTests
    status: Integers
    """Positions in `Status`"""


def normal_quantile(level: float) -> float:
    return -NormalDist().inv_cdf((1 - level) / 2)


def wald_limits(estimate: Floats, standard_error: Floats, level: float) -> tuple[Floats, Floats]:
    half_width = normal_quantile(level) * standard_error
    return estimate - half_width, estimate + half_width


def standard_errors(plug_in: PlugIn, blocks: Iterable[Block]) -> Floats:
    """All that Wald's interval needs, at a third of the cost of `infer`."""
    squares = np.zeros_like(plug_in.estimate)
    for block in blocks:
        gain, _ = plug_in.effects(block, delete=False)
        squares += np.vecdot(gain, gain)
    return _standard_error(plug_in, squares)


# Degenerate samples divide by 0. Each is recognized by name, and its limits are replaced.
@np.errstate(divide="ignore", invalid="ignore", over="ignore")
def infer(
    plug_in: PlugIn,
    blocks: Iterable[AnyBlock],
    level: float,
    watch: Callable[[AnyBlock, Floats, Floats], None] | None = None,
) -> Inference:
    """The default interval. `watch` sees each block with its w·b and its ρ − 1."""
    jackknife = Jackknife(plug_in.base, plug_in.dimension)
    squares = np.zeros_like(plug_in.base)
    spread = np.zeros_like(plug_in.moments.mass)
    for block in blocks:
        gain, deletion = plug_in.effects(block, delete=True)
        assert deletion is not None
        squares += np.vecdot(gain, gain)
        if deletion.leverage.max() > 1 - UNDEFINED:
            deletion.change[deletion.leverage > 1 - UNDEFINED] = np.nan
        spread += block.sum_by_cell([deletion.weakest], len(spread))[0]
        jackknife.add(deletion.change)
        if watch:
            watch(block, gain, deletion.change)

    axes, loss = plug_in.axes, 1 - plug_in.base
    cells, scores = plug_in.moments.occupied, len(plug_in.moments.sums)
    lost_nuisance = plug_in.lost_nuisance > 0
    rank = rank_tests(axes.sums, spread.T)
    in_doubt = plug_in.singular | lost_nuisance | (rank.p_value > 1 - level)
    no_loss = ~plug_in.singular & (loss < LOSSLESS)
    undefined = ~np.isfinite(jackknife.most)
    reaches_one = 1 - jackknife.highest < LOSSLESS / 10
    cancelled = ~plug_in.singular & (np.sqrt(squares * jackknife.rows) < CANCELLED * loss)

    lower, upper, upper_in_doubt = jackknife.limits(normal_quantile(level))
    upper = np.where(in_doubt, upper_in_doubt, upper)
    # If no deletion restores the lost directions, every deleted value is 0 and the limit is rounding.
    stays_singular = plug_in.singular & (upper**plug_in.dimension < SINGULAR_INFORMATION)
    silent = axes.singular_scores | lost_nuisance | no_loss | undefined | cancelled | stays_singular
    silent |= (reaches_one & ~in_doubt) | (upper <= 0)
    fits = {
        Status.SINGULAR_SCORES: axes.singular_scores,
        Status.TOO_FEW_CELLS: cells <= scores,
        Status.SINGULAR_INFORMATION: plug_in.singular,
        Status.SINGULAR_NUISANCE: lost_nuisance,
        Status.NO_LOSS: no_loss,
        Status.HINGES_ON_ONE_ROW: undefined | reaches_one | (upper <= 0),
        Status.ZERO_VARIANCE: cancelled,
        Status.RANK_IN_DOUBT: in_doubt,
        Status.OK: np.ones_like(in_doubt),
    }
    return Inference(
        standard_error=_standard_error(plug_in, squares),
        has_error=~(plug_in.singular | lost_nuisance | no_loss | cancelled),
        lower=np.where(silent | in_doubt, 0.0, lower),
        upper=np.where(silent, 1.0, upper),
        rank=rank,
        status=np.argmax([fits[status] for status in Status], axis=0),
    )


def _standard_error(plug_in: PlugIn, squares: Floats) -> Floats:
    return plug_in.estimate / plug_in.dimension * np.sqrt(squares)
