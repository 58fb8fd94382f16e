"""Evidence: named arrays over declared identity axes, its check (C13) and its hash."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, StringConstraints, model_validator

from attest.records import Record, canonical
from bootstrap.errors import CheckFailed

Array = NDArray[Any]
Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z][A-Za-z0-9_]{0,63}$")]

ADVICE = "Make `compute` return exactly the arrays that `layout` declares, with finite values."


class Measure(Record):
    """The axes and type of one array."""

    axes: Sequence[Name] = Field(min_length=1, max_length=16)
    dtype: Literal["float64", "float32", "int64", "int32", "int16", "int8", "uint8", "bool"] = "float64"


class Layout(Record):
    """The identities that the evidence must have. Every array starts with the same axis: its rows."""

    axes: Mapping[Name, Sequence[str]]
    measures: Mapping[Name, Measure] = Field(min_length=1)

    @model_validator(mode="after")
    def _axes_are_declared(self) -> Self:
        for name, measure in self.measures.items():
            if unknown := set(measure.axes) - set(self.axes):
                raise ValueError(f"{name} uses the undeclared axis {min(unknown)}")
            if measure.axes[0] != self.row_axis:
                raise ValueError(
                    f"{name} must start with the axis {self.row_axis}, as the first measure does"
                )
        return self

    @property
    def row_axis(self) -> str:
        return next(iter(self.measures.values())).axes[0]

    @property
    def rows(self) -> int:
        return len(self.axes[self.row_axis])

    def shape(self, measure: str) -> tuple[int, ...]:
        return tuple(len(self.axes[axis]) for axis in self.measures[measure].axes)

    def identity(self, measure: str, index: Sequence[int]) -> str:
        """The labels of one value, such as "fold=3, model=ridge"."""
        axes = self.measures[measure].axes
        return ", ".join(f"{axis}={self.axes[axis][at]}" for axis, at in zip(axes, index, strict=True))


@dataclass(frozen=True)
class Evidence:
    """Arrays that passed C13: constructing one makes the check."""

    layout: Layout
    arrays: Mapping[str, Array]

    def __post_init__(self) -> None:
        check_identities(self.layout)
        check_rows(self.layout, self.arrays, range(self.layout.rows))

    def __getitem__(self, measure: str) -> Array:
        return self.arrays[measure]

    def sha256(self) -> str:
        """Hashes the canonical layout and then each array's bytes, so no file format can change it."""
        digest = hashlib.sha256(canonical(self.layout))
        for name in sorted(self.arrays):
            array = self.arrays[name]
            digest.update(np.ascontiguousarray(array, dtype=array.dtype.newbyteorder("<")).data)
        return digest.hexdigest()


def check_identities(layout: Layout) -> None:
    """C13: each axis has labels, and none twice."""
    for axis, labels in layout.axes.items():
        if not labels:
            raise CheckFailed("C13", f"the axis {axis} is empty", advice="Give each axis a label or more.")
        label, count = Counter(labels).most_common(1)[0]
        if count > 1:
            raise CheckFailed(
                "C13", f"the axis {axis} repeats {label!r}", advice="Give each identity its own label."
            )


def check_rows(layout: Layout, arrays: Mapping[str, Array], rows: range) -> None:
    """C13: `arrays` hold one finite value for each identity of `rows`, and nothing else."""
    if set(arrays) != set(layout.measures):
        raise CheckFailed(
            "C13",
            "the evidence has missing or extra arrays",
            expected=sorted(layout.measures),
            found=sorted(arrays),
            advice=ADVICE,
        )
    for name, array in arrays.items():
        expected = f"{layout.measures[name].dtype} {(len(rows), *layout.shape(name)[1:])}"
        if (found := f"{array.dtype} {array.shape}") != expected:
            raise CheckFailed(
                "C13", f"{name} has the wrong shape or type", expected=expected, found=found, advice=ADVICE
            )
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            row, *rest = np.argwhere(~np.isfinite(array))[0].tolist()
            where = layout.identity(name, [rows[row], *rest])
            raise CheckFailed("C13", f"{name} is not finite at {where}", advice=ADVICE)
