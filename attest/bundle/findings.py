"""What a study concludes, in a form that needs no study code to check or draw."""

import operator
from collections.abc import Callable, Sequence
from typing import Literal, Self

from pydantic import Field, JsonValue, model_validator

from attest.records import Record

Relation = Literal["<", "<=", "==", ">=", ">"]
Cell = str | int | float | None

_COMPARE: dict[Relation, Callable[[float, float], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    ">=": operator.ge,
    ">": operator.gt,
}


class Gate(Record):
    """One condition of a decision, made with `Gate.judge`. Its verdict must follow from its figure."""

    name: str
    figure: float
    relation: Relation
    bound: float
    passed: bool

    @classmethod
    def judge(cls, name: str, figure: float, relation: Relation, bound: float) -> Self:
        passed = bool(_COMPARE[relation](figure, bound))
        return cls(name=name, figure=figure, relation=relation, bound=bound, passed=passed)

    @model_validator(mode="after")
    def _verdict_follows(self) -> Self:
        if self.passed != _COMPARE[self.relation](self.figure, self.bound):
            raise ValueError(f"the verdict of {self.name!r} does not follow from its figure")
        return self


class Table(Record):
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    @model_validator(mode="after")
    def _is_rectangular(self) -> Self:
        if any(len(row) != len(self.columns) for row in self.rows):
            raise ValueError(f"each row of {self.title!r} needs {len(self.columns)} cells")
        return self


class Series(Record):
    """One line of a plot. `lower` and `upper`, if given, bound an interval around each point."""

    label: str
    x: Sequence[float] | Sequence[str]
    y: Sequence[float]
    lower: Sequence[float] = ()
    upper: Sequence[float] = ()

    @model_validator(mode="after")
    def _lengths_agree(self) -> Self:
        points = len(self.y)
        if len(self.x) != points or (len(self.lower), len(self.upper)) not in {(0, 0), (points, points)}:
            raise ValueError(f"x, y, lower and upper of {self.label!r} differ in length")
        return self


class Plot(Record):
    title: str
    x_label: str
    y_label: str
    series: Sequence[Series]
    kind: Literal["lines", "points", "bars"] = "lines"
    log_x: bool = False
    reference: float | None = None
    """The height of a horizontal guide, such as a nominal level."""


class Findings(Record):
    """A study's decision and what supports it. The terminal shows the first table; the report shows all."""

    decision: str
    meaning: str = ""
    """What the decision does and does not authorize."""
    gates: Sequence[Gate] = ()
    tables: Sequence[Table] = ()
    plots: Sequence[Plot] = ()
    summary: dict[str, JsonValue] = Field(default_factory=dict)
    """Figures for programs to read."""
