"""Says where two runs of a study part ways, and by how much."""

from collections.abc import Iterator, Mapping

import numpy as np

from attest.bundle.evidence import Array, Layout
from attest.bundle.results import Outcome
from attest.differences import differences

REPEAT_ADVICE = (
    "Draw every random number from `self.seed`, and keep clocks and memory addresses out of the results."
)


def compare_outcomes(left: Outcome, right: Outcome) -> Iterator[str]:
    """The evidence that differs, and then the fields of the result."""
    if left.evidence.layout == right.evidence.layout:
        yield from compare_arrays(left.evidence.layout, left.evidence.arrays, right.evidence.arrays)
    yield from map(
        str, differences(left.result.model_dump(mode="json"), right.result.model_dump(mode="json"))
    )


def compare_arrays(layout: Layout, left: Mapping[str, Array], right: Mapping[str, Array]) -> Iterator[str]:
    """For each measure whose bits differ, the first such record. The arrays may be leading rows only."""
    for name in layout.measures:
        bits = f"u{left[name].itemsize}"
        unequal = left[name].view(bits) != right[name].view(bits)
        if count := int(unequal.sum()):
            first = tuple(int(at) for at in np.unravel_index(unequal.argmax(), unequal.shape))
            with np.errstate(over="ignore"):
                gaps = np.abs(left[name][unequal].astype(float) - right[name][unequal].astype(float))
            yield (
                f"{name} first differs at {layout.identity(name, first)}: "
                f"{left[name][first].item()!r} against {right[name][first].item()!r}, by {gaps[0]:.3g} "
                f"({count:,} of {unequal.size:,} values differ, by at most {gaps.max():.3g})"
            )
