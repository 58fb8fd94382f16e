"""A run's seed and scratch folder, the inputs that cases share, and the ways to call Sealrun."""

import json
import shutil
import sys
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from benchmarks.measure import Skipped, Usage, measure_command
from bootstrap.engine import Engine, find_engine
from bootstrap.errors import SealrunError
from bootstrap.image.lock import lock_of
from bootstrap.image.store import find_all

ROOT = Path(__file__).resolve().parents[1]
SCORES, CELLS = 8, 16
WORLDS = {"train": 96, "mechanics": 48, "development": 32, "confirmation": 24}
REPLICATES = 2000


def board_plan(scale: int) -> str:
    worlds = ", ".join(f"{split} = {count * scale}" for split, count in WORLDS.items())
    return f'name = "benchmark"\nworlds = {{ {worlds} }}\n'


def module_command(module: str, *arguments: object, root: object = ROOT) -> list[str]:
    """Python's arguments to run a module of this checkout, from any folder."""
    program = f"import runpy, sys; sys.path.insert(0, {str(root)!r}); "
    program += f"runpy.run_module({module!r}, run_name='__main__')"
    return ["-I", "-c", program, *map(str, arguments)]


@dataclass
class Workspace:
    folder: Path
    seed: str
    _bundles: dict[tuple[str, int], list[Path]] = field(default_factory=dict)

    def command(
        self, program: str, *arguments: object, inside: Path | None = None, success: int = 0
    ) -> Usage:
        """Time `job` or `attest`, as installed."""
        executable = Path(sys.executable).with_name(program)
        return measure_command([executable, *arguments], inside or self.folder, success)[0]

    def helper(self, function: str, *arguments: object) -> tuple[Usage, str]:
        """Run `module.function` of this package in a process of its own."""
        command = module_command("benchmarks.call", function, json.dumps(arguments, default=str))
        return measure_command([sys.executable, *command], self.folder)

    def call(self, function: str, *arguments: object) -> Usage:
        """What such a function measured itself."""
        return Usage(**json.loads(self.helper(function, *arguments)[1].splitlines()[-1]))

    @cached_property
    def engine(self) -> Engine:
        """It needs the image's inputs too, so that no case downloads anything."""
        try:
            find_all(lock_of(ROOT).inputs, [])
        except SealrunError as error:
            raise Skipped("the image's inputs are not cached; run `make image`") from error
        try:
            return find_engine()
        except SealrunError as error:
            raise Skipped(error.problem) from error

    @cached_property
    def image(self) -> str:
        """The image, built if need be."""
        _ = self.engine
        return self.helper("inputs.image")[1].strip()

    def contained(self, usage: Usage) -> Usage:
        """Docker's containers belong to its daemon, so only their wall time can be seen."""
        return usage if self.engine.name == "podman" else replace(usage, cpu=None, memory=None)

    def fresh(self, name: str) -> Path:
        """A path at which nothing stands."""
        shutil.rmtree(self.folder / "out", ignore_errors=True)
        (self.folder / "out").mkdir()
        return self.folder / "out" / name

    def table(self, rows: int, suffix: str) -> Path:
        path = self.folder / f"table-{rows}.{suffix}"
        if not path.exists():
            if shutil.disk_usage(self.folder).free < 3 * rows * SCORES * 8:
                raise Skipped(f"too little space in {self.folder.parent}; set TMPDIR")
            self.helper("inputs.write_table", self.seed, rows, path)
        return path

    def repository(self, scale: int) -> Path:
        """A repository of the two built-in studies, at `scale` times their size."""
        path = self.folder / f"built-in-{scale}"
        if not path.exists():
            self.helper("inputs.write_repository", scale, path)
        return path

    def rehearse(self, runner: str, scale: int) -> Usage:
        """Its bundle is kept for the auditor's cases."""
        if runner == "container":
            _ = self.image
        kept = self._bundles.setdefault((runner, scale), [])
        out = self.folder / f"rehearsal-{runner}-{scale}-{len(kept)}"
        usage = self.command(
            "attest", "rehearse", "--out", out, "--runner", runner, inside=self.repository(scale)
        )
        kept.append(out / "bundle")
        return self.contained(usage) if runner == "container" else usage

    def bundle(self, runner: str, scale: int, number: int = 0) -> Path:
        while len(self._bundles.get((runner, scale), [])) <= number:
            self.rehearse(runner, scale)
        return self._bundles[runner, scale][number]
