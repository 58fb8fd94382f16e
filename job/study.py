"""The interface that every study implements. A study imports all that it needs from here."""

import hashlib
import operator
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar, get_args

import numpy as np
from pydantic import JsonValue

from attest.bundle.evidence import Array, Evidence, Layout, Measure
from attest.bundle.findings import Findings, Gate, Plot, Series, Table
from attest.records import Record

__all__ = [
    "Array",
    "Evidence",
    "Findings",
    "Gate",
    "Layout",
    "Measure",
    "Plan",
    "Plot",
    "Seed",
    "Series",
    "Study",
    "Table",
]


class Plan(Record):
    """A study's parameters. Subclass it; `protocol.toml` fills the fields."""


@dataclass(frozen=True)
class Seed:
    """`DOMAIN:HEX` in an official run, and any text in a development run."""

    text: str

    @property
    def integer(self) -> int:
        """All 256 bits of an official seed, a decimal seed's own value, or else the text's SHA-256."""
        if re.fullmatch(r"[0-9]{1,78}", self.text):
            return int(self.text)
        if official := re.fullmatch(r".+:([0-9a-f]{64})", self.text):
            return int(official[1], 16)
        return int.from_bytes(hashlib.sha256(self.text.encode()).digest())

    def generator(self, *keys: int) -> np.random.Generator:
        """An independent stream for each tuple of keys, such as a row's number."""
        # Hashed, since numpy would take (), (0,) and (0, 0) for one tuple, and (2**32,) for (0, 1).
        name = ",".join(str(operator.index(number)) for number in (self.integer, *keys))
        return np.random.default_rng(int.from_bytes(hashlib.sha256(name.encode()).digest()))


PlanType = TypeVar("PlanType", bound=Plan)


class Study(ABC, Generic[PlanType]):
    """One computation from one seed. Subclass `Study[YourPlan]`, and write the three abstract methods."""

    shard_size: int = 1
    """How many rows one call of `compute` gets. Shards never depend on the number of workers."""

    def __init__(self, plan: PlanType, seed: Seed, inputs: Mapping[str, Path] | None = None):
        self.plan = plan
        self.seed = seed
        self.inputs = inputs or {}

    @classmethod
    def plan_type(cls) -> type[PlanType]:
        for base in getattr(cls, "__orig_bases__", ()):
            for argument in get_args(base):
                if isinstance(argument, type) and issubclass(argument, Plan):
                    return argument  # type: ignore[return-value]
        return Plan  # type: ignore[return-value]

    @classmethod
    def admit(cls, plan: PlanType, domain: str) -> None:
        """Raise `BadInput` if this plan may not run under this seed domain."""

    def preconditions(self) -> Sequence[Gate]:
        """Gates that must pass before any outcome is computed."""
        return ()

    def bindings(self) -> dict[str, JsonValue]:
        """Whatever else the seed fixed before the outcomes, to be signed with them."""
        return {}

    @abstractmethod
    def layout(self) -> Layout:
        """The identities that the evidence must have."""

    @abstractmethod
    def compute(self, rows: range) -> Mapping[str, Array]:
        """Every measure, for these positions on the first axis. It may run in another process."""

    @abstractmethod
    def decide(self, evidence: Evidence) -> Findings:
        """The decision, from the plan and the evidence alone."""
