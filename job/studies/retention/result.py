"""What `estimate` returns."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Literal

from pydantic import JsonValue

from job.studies.retention.moments import Floats
from job.studies.retention.rows import Label
from job.studies.retention.status import Status

Interval = Literal["robust", "wald"]


@dataclass(frozen=True)
class Direction:
    """A combination of the parameters of interest, and the share of its information that is kept."""

    retention: float
    loadings: tuple[float, ...]
    """A unit vector, on scores scaled to unit root mean square"""


@dataclass(frozen=True)
class RankTest:
    """Tests the hypothesis that some direction is lost entirely."""

    statistic: float
    degrees_of_freedom: int
    p_value: float


@dataclass(frozen=True)
class InfluentialRow:
    row: int
    label: Label
    estimate_without: float | None
    """None if there is no estimate without this row"""


@dataclass(frozen=True)
class Estimate:
    estimate: float
    lower: float | None
    upper: float | None
    """The limits are None only where Wald's interval is withheld."""
    standard_error: float | None
    status: Status
    n: int
    """Rows of positive weight"""
    weightless_rows: int
    level: float
    interval: Interval
    scores: tuple[str, ...]
    """Those of interest"""
    nuisance: tuple[str, ...]
    directions: tuple[Direction, ...]
    """Worst first. The geometric mean of their retentions is the estimate."""
    rank_test: RankTest | None
    cell_counts: Mapping[Label, int]
    influential_rows: tuple[InfluentialRow, ...]
    influence: Floats | None = field(default=None, repr=False, compare=False)
    """ψ for each row that was given, and 0 for one of weight 0. None for a file."""

    def as_json(self) -> dict[str, JsonValue]:
        members = asdict(replace(self, influence=None, cell_counts={}))
        del members["influence"]
        cells: list[JsonValue] = [{"label": label, "rows": rows} for label, rows in self.cell_counts.items()]
        return members | {"cell_counts": cells, "meaning": self.status.meaning}
