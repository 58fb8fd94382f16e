"""Counts boards into the share of each decision and gate, in memory that does not grow with their number."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from math import inf
from typing import Literal

from attest.bundle.findings import Gate, Relation
from attest.records import Record
from bootstrap.errors import BadInput
from job.power.binomial import exact_interval
from job.power.boards import Board

LEVEL = 0.95
MAX_NAMES = 10_000


class Share(Record):
    count: int
    of: int
    share: float
    lower: float
    upper: float


class DecisionOdds(Share):
    decision: str | None
    """None stands for a failed precondition."""
    first_seed: str

    @property
    def name(self) -> str:
        return "(precondition failed)" if self.decision is None else self.decision


class GateOdds(Share):
    """How often a gate passed, of the boards that reached it. A bound that varies with the seed is None."""

    name: str
    relation: Relation
    bound: float | None
    least: float
    mean: float
    greatest: float


class Odds(Record):
    version: Literal[1] = 1
    study: str
    seed: str
    boards: int
    level: float
    decisions: Sequence[DecisionOdds]
    unseen_upper: float
    """The upper limit for any decision that no board reached."""
    preconditions: Sequence[GateOdds]
    gates: Sequence[GateOdds]

    @property
    def title(self) -> str:
        return f"Decisions of {self.study} on {self.boards:,} throwaway seeds"


@dataclass
class _GateCount:
    first: Gate
    passed: int = 0
    judged: int = 0
    least: float = inf
    mean: float = 0.0
    greatest: float = -inf
    bound_varies: bool = False

    def add(self, gate: Gate) -> None:
        self.passed += gate.passed
        self.judged += 1
        self.least, self.greatest = min(self.least, gate.figure), max(self.greatest, gate.figure)
        self.mean += gate.figure / self.judged - self.mean / self.judged
        self.bound_varies |= gate.bound != self.first.bound

    def odds(self) -> GateOdds:
        return GateOdds(
            **dict(_share(self.passed, self.judged)),
            name=self.first.name,
            relation=self.first.relation,
            bound=None if self.bound_varies else self.first.bound,
            least=self.least,
            mean=self.mean,
            greatest=self.greatest,
        )


@dataclass
class _GateCounts:
    counts: dict[tuple[str, Relation, int], _GateCount] = field(default_factory=dict)

    def add(self, gates: Sequence[Gate]) -> None:
        # Gates of one board that share a name are told apart by their order.
        seen: Counter[tuple[str, Relation]] = Counter()
        for gate in gates:
            kind = (gate.name, gate.relation)
            seen[kind] += 1
            self.counts.setdefault((*kind, seen[kind]), _GateCount(gate)).add(gate)

    def odds(self) -> list[GateOdds]:
        return [count.odds() for count in self.counts.values()]


class Tally:
    def __init__(self) -> None:
        self.boards = 0
        self._decisions: Counter[str | None] = Counter()
        self._first_seeds: dict[str | None, str] = {}
        self._preconditions = _GateCounts()
        self._gates = _GateCounts()

    def add(self, board: Board) -> None:
        self.boards += 1
        self._decisions[board.decision] += 1
        self._first_seeds.setdefault(board.decision, board.seed)
        self._preconditions.add(board.preconditions)
        self._gates.add(board.gates)
        if len(self._decisions) + len(self._preconditions.counts) + len(self._gates.counts) > MAX_NAMES:
            raise BadInput(
                f"the study has more than {MAX_NAMES:,} different decisions and gates",
                advice="Keep figures out of their names, so that boards can be compared.",
            )

    def odds(self, study: str, seed: str) -> Odds:
        return Odds(
            study=study,
            seed=seed,
            boards=self.boards,
            level=LEVEL,
            decisions=[
                DecisionOdds(
                    **dict(_share(count, self.boards)), decision=name, first_seed=self._first_seeds[name]
                )
                for name, count in self._decisions.most_common()
            ],
            unseen_upper=_share(0, self.boards).upper,
            preconditions=self._preconditions.odds(),
            gates=self._gates.odds(),
        )


def _share(count: int, total: int) -> Share:
    lower, upper = exact_interval(count, total, LEVEL)
    return Share(count=count, of=total, share=count / total, lower=lower, upper=upper)
