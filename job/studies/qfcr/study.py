"""Does quotient-Fisher geometry repair a hidden fault better than a Euclidean step of the same size?"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
from pydantic import JsonValue

from attest.records import canonical, sha256
from bootstrap.errors import BadInput
from job.determinism import pin_torch
from job.memory import reuse_freed_memory
from job.studies.qfcr.batch import Case
from job.studies.qfcr.board import World, build_board
from job.studies.qfcr.findings import conclude
from job.studies.qfcr.plan import V2_DOMAIN, RecoveryPlan
from job.studies.qfcr.recoding import UNCHANGED, Recoding
from job.studies.qfcr.records import RECODED, fault_label, layout_of
from job.studies.qfcr.retraction import run_arms
from job.study import Array, Evidence, Findings, Gate, Layout, Seed, Study

CASES_IN_A_SHARD = 160
"""Fewer cost more calls into torch, and more spill from the processor's cache."""


class FaultRecovery(Study[RecoveryPlan]):
    def __init__(
        self,
        plan: RecoveryPlan,
        seed: Seed,
        inputs: Mapping[str, Path] | None = None,
        *,
        board: list[World] | None = None,
    ):
        """`board`, if given, is what `build_board` returned for this seed and plan."""
        super().__init__(plan, seed, inputs)
        pin_torch()
        reuse_freed_memory(mebibytes=31)
        self.shard_size = max(1, CASES_IN_A_SHARD // (2 * len(plan.margins)))
        self.board = board or build_board(seed.text, plan.worlds)
        self.faults = [(world, fault) for world in self.board for fault in world.faults]
        self.recodings = {world.id: Recoding.of_world(world.id) for world in self.board if world.faults}

    @classmethod
    def admit(cls, plan: RecoveryPlan, domain: str) -> None:
        if domain == V2_DOMAIN and (altered := plan.alterations()):
            raise BadInput(
                f"the domain {V2_DOMAIN} is for the v2 protocol, but this plan alters {', '.join(altered)}",
                advice="Give the study a domain of its own, or remove those settings.",
            )

    def preconditions(self) -> Sequence[Gate]:
        plan = self.plan
        found = Counter(world.split for world in self.board)
        eligible = [world.split for world in self.board if world.faults]
        return [
            *(
                Gate.judge(f"worlds in {name}", found[name], "==", count)
                for name, count in plan.worlds.items()
            ),
            Gate.judge("worlds with a deep fault", len(eligible), ">=", plan.min_eligible_worlds),
            Gate.judge("deep faults", len(self.faults), ">=", plan.min_faults),
            Gate.judge("splits with a deep fault", len(set(eligible)), "==", len(plan.worlds)),
        ]

    def bindings(self) -> dict[str, JsonValue]:
        lists: dict[str, JsonValue] = {
            "board": [_manifest_line(world) for world in self.board],
            "faults": {world.id: _digits(world.faults) for world in self.board if world.faults},
            "recodings": {world_id: _digits(recoding) for world_id, recoding in self.recodings.items()},
        }
        return {
            "generator_seed": self.seed.text,
            "split_counts": dict(Counter(world.split for world in self.board)),
            "renderings": sum(world.renderings for world in self.board),
            "arms": [
                {
                    "name": arm.name,
                    "direction": arm.direction,
                    "step": arm.step,
                    "cycles": self.plan.cycles,
                    "base_word_lengths": list(arm.closure.base),
                    "derivative_word_lengths": list(arm.closure.derivative),
                }
                for arm in self.plan.arms
            ],
            **{f"{name}_sha256": sha256(canonical(value)) for name, value in lists.items()},
            **lists,
        }

    def layout(self) -> Layout:
        return layout_of(self.plan, [fault_label(world.id, fault) for world, fault in self.faults])

    def compute(self, rows: range) -> Mapping[str, Array]:
        faults = [self.faults[row] for row in rows]
        recodings = [self.recodings[world.id] for world, _ in faults]
        cases = []
        for (world, fault), recoding in zip(faults, recodings, strict=True):
            for coding in (UNCHANGED, recoding):
                machine, coded_fault = coding.machine(world.machine), coding.fault(fault)
                cases += [Case(machine, coded_fault, margin) for margin in self.plan.margins]
        arrays = {
            name: np.ascontiguousarray(values).reshape(len(rows), 2, -1, *values.shape[1:])
            for name, values in run_arms(cases, self.plan.arms, self.plan.cycles).items()
        }
        for row, recoding in enumerate(recodings):
            recoding.restore(arrays["transitions"][row, RECODED], arrays["observations"][row, RECODED])
        return arrays

    def decide(self, evidence: Evidence) -> Findings:
        return conclude(self.plan, evidence, self.seed.text)


def _manifest_line(world: World) -> str:
    tables = _digits([*world.machine.transitions, *world.machine.observations])
    return f"{world.id} {world.family} {world.renderings} {tables}"


def _digits(rows: Iterable[Iterable[int]]) -> str:
    return " ".join("".join(map(str, row)) for row in rows)
