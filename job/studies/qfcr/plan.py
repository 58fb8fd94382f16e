"""The study's parameters and its four arms. The defaults are the v2 protocol."""

from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, field_validator, model_validator

from job.studies.qfcr.board import SPLITS, SplitName
from job.study import Plan

V2_NAME = "qfcr-v2"
V2_DOMAIN = "efc-qfcr-fresh-oracle-v2"

# Worlds times margins times recorded cycles: 20,000 worlds of the v2 kind, or about 1 GB of evidence.
MAX_SIZE = 500_000

TREATMENT, CONTROL = 0, 1
"""Positions in `RecoveryPlan.arms`."""

# With at most 16 cycles, no logit passes 170, so no probability underflows.
Logit = Annotated[float, Field(gt=0, le=10, strict=True)]
Count = Annotated[int, Field(ge=0, le=10**9, strict=True)]
Tolerance = Annotated[float, Field(ge=0, strict=True)]


class Closure(NamedTuple):
    """The word lengths over which each of the two innovations is a mean."""

    name: str
    base: range
    derivative: range


DEPTH_THREE = Closure("depth three", base=range(4), derivative=range(1, 5))
ONE_STEP = Closure("one step", base=range(2), derivative=range(1, 2))


class Arm(NamedTuple):
    name: str
    direction: Literal["quotient-Fisher", "Euclidean"]
    step: float
    closure: Closure


class RecoveryPlan(Plan):
    name: str = Field(V2_NAME, pattern=r"^[A-Za-z0-9][A-Za-z0-9 ._-]{0,99}$")

    worlds: dict[SplitName, Count] = Field(
        {"train": 96, "mechanics": 48, "development": 32, "confirmation": 24}
    )
    min_eligible_worlds: Count = 50
    min_faults: Count = 300

    margins: tuple[Logit, ...] = Field((0.05, 0.1, 0.2, 0.4, 0.8), min_length=1, max_length=100)
    step: Logit = 1.0
    """Of every arm but `qf_small_step`: attribution needs the treatment and its control to share it."""
    small_step: Logit = 0.1
    cycles: int = Field(4, ge=1, le=16, strict=True)

    max_innovation_rise: Tolerance = 1e-7
    max_recoding_delta: Tolerance = 1e-5
    min_stress_margin: Logit = 0.4
    min_advantage_points: float = Field(5.0, gt=0, le=100, strict=True)
    min_cycle_lead: float = Field(1.0, gt=0, strict=True)

    @property
    def arms(self) -> tuple[Arm, ...]:
        return (
            Arm("qf_causal", "quotient-Fisher", self.step, DEPTH_THREE),
            Arm("euclidean_equal_step", "Euclidean", self.step, DEPTH_THREE),
            Arm("qf_small_step", "quotient-Fisher", self.small_step, DEPTH_THREE),
            Arm("qf_one_step", "quotient-Fisher", self.step, ONE_STEP),
        )

    def alterations(self) -> list[str]:
        """The fields that differ from the v2 protocol."""
        return [
            name for name, field in type(self).model_fields.items() if getattr(self, name) != field.default
        ]

    @field_validator("worlds")
    @classmethod
    def _splits_in_order(cls, worlds: dict[SplitName, int]) -> dict[SplitName, int]:
        if not any(worlds.values()):
            raise ValueError("the board needs at least one world")
        return {split: worlds[split] for split in SPLITS if worlds.get(split)}

    @field_validator("margins")
    @classmethod
    def _margins_in_order(cls, margins: tuple[float, ...]) -> tuple[float, ...]:
        if len(set(margins)) < len(margins):
            raise ValueError("list the margins each once")
        return tuple(sorted(margins))

    @model_validator(mode="after")
    def _fits_in_memory(self) -> Self:
        if (size := sum(self.worlds.values()) * len(self.margins) * (self.cycles + 1)) > MAX_SIZE:
            raise ValueError(f"worlds × margins × (cycles + 1) is {size:,}, and may be {MAX_SIZE:,} at most")
        return self

    @model_validator(mode="after")
    def _v2_is_unaltered(self) -> Self:
        altered = [field for field in self.alterations() if field != "name"]
        if altered and self.name.strip().lower() == V2_NAME:
            raise ValueError(
                f"a plan that alters {', '.join(altered)} is not {V2_NAME}; give it a `name` of its own"
            )
        return self
