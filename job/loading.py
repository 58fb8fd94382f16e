"""Loads the studies that a protocol names."""

import importlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from attest.protocol import StudyEntry
from attest.records import validate
from bootstrap import names
from bootstrap.errors import BadInput
from bootstrap.imports import lasting_imports
from bootstrap.source import PinnedInput
from job.blame import blaming_study
from job.study import Plan, Seed, Study


@dataclass(frozen=True)
class LoadedStudy:
    """A study's class, plan and inputs: everything but the seed."""

    kind: type[Study[Any]]
    plan: Plan
    inputs: Mapping[str, Path]

    @classmethod
    def load(cls, name: str, entry: StudyEntry, locate: Callable[[PinnedInput], Path]) -> Self:
        module, _, attribute = entry.entry.partition(":")
        with blaming_study(), lasting_imports():
            try:
                kind = getattr(importlib.import_module(module), attribute, None)
            except ModuleNotFoundError as error:
                raise BadInput(
                    f"the study {name} needs the module {error.name}, which is not there",
                    advice=f"Correct its entry in {names.PROTOCOL}, or add the package to `[image] wheels` "
                    "there and run `make lock`.",
                ) from error
            if not (isinstance(kind, type) and issubclass(kind, Study)):
                raise BadInput(
                    f"{entry.entry} is not a subclass of job.study.Study", advice=f"Correct {names.PROTOCOL}."
                )
            plan = validate(kind.plan_type(), entry.plan, f"[studies.{name}.plan] in {names.PROTOCOL}")
            kind.admit(plan, entry.domain)
        inputs = {
            key: locate(PinnedInput(file.path, file.sha256 or "")) for key, file in entry.inputs.items()
        }
        return cls(kind, plan, inputs)

    def start(self, seed: str) -> Study[Any]:
        return self.kind(self.plan, Seed(seed), self.inputs)
