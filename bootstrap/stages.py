"""Runs stages of an exported commit: in the pinned image or, for a rehearsal, in a second process."""

import os
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from bootstrap import names
from bootstrap.call import Call, collect_error
from bootstrap.engine import Engine, Mount, find_engine
from bootstrap.errors import BadInput
from bootstrap.image.build import Image, ensure_image
from bootstrap.objects import write_files
from bootstrap.source import Source

CONTAINER, PROCESS = "container", "process"
STANDARD_ERROR = 2

# One hash seed gives sets one order in every run. `-I` would ignore the variable, so these flags and an
# environment that is built from nothing isolate a stage instead.
PYTHON_FLAGS = ("-s", "-P", "-B")
PYTHON_VARIABLES = {"PYTHONHASHSEED": "0"}

# Only a stage with the network gets these, and no such stage loads a study.
NETWORK_VARIABLES = (
    *("SEALRUN_GITHUB_API", "SEALRUN_GITHUB_URL", "SEALRUN_NIST_URL", "SEALRUN_DRAND_URL", "GITHUB_TOKEN"),
    *("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"),
)


@dataclass(frozen=True)
class Launch:
    """One start of Python: its arguments, what it may reach, and where it reads and prints."""

    arguments: Sequence[str]
    mounts: Sequence[Mount]
    network: bool
    environment: Mapping[str, str]
    stdin: bytes
    output: int


@dataclass(frozen=True)
class ContainerRunner:
    engine: Engine
    image: Image

    @property
    def image_id(self) -> str:
        return self.image.identity

    def locate(self, mount: Mount) -> Path:
        return Path(mount.inside)

    def python(self, launch: Launch) -> int:
        return self.engine.run(
            self.image.reference,
            ["python", *launch.arguments],
            mounts=launch.mounts,
            network=launch.network,
            environment=launch.environment,
            stdin=launch.stdin,
            output=launch.output,
        )


class ProcessRunner:
    """This Python and its packages, with no isolation from the host."""

    image_id = None

    def locate(self, mount: Mount) -> Path:
        return mount.host

    def python(self, launch: Launch) -> int:
        return subprocess.run(
            [sys.executable, *launch.arguments],
            env={"LANG": "C.UTF-8", "PATH": os.defpath, "USER": "sealrun", **launch.environment},
            input=launch.stdin,
            stdout=launch.output,
            stderr=launch.output,
            cwd="/",
        ).returncode


@dataclass(frozen=True)
class Stages:
    """One commit, ready to run. `folder` holds its export and its inputs, which stages cannot change."""

    source: Source
    folder: Path
    runner: ContainerRunner | ProcessRunner
    workers: int | None = None

    @classmethod
    def prepare(
        cls,
        source: Source,
        folder: Path,
        runner: str,
        stores: Sequence[Path],
        *,
        workers: int | None = None,
        rebuild: bool = False,
        fetch: Callable[[Path, Sequence[Path]], None] | None = None,
        output: int = STANDARD_ERROR,
    ) -> Self:
        """Export the commit, gather the studies' inputs from it or from `stores`, and build the image."""
        if runner == PROCESS and not source.rehearsal:
            raise BadInput("only a rehearsal can use the process runner", advice="Install podman or Docker.")
        export, inputs = folder / "source", folder / "inputs"
        source.objects.export(source.commit, export)
        inputs.mkdir()
        for pinned in source.inputs:
            pinned.copy([export, *stores], inputs)
        if runner == PROCESS:
            return cls(source, folder, ProcessRunner(), workers)
        engine = find_engine()
        if fetch:
            fetch(export, stores)
        image = ensure_image(engine, export, stores, rebuild=rebuild, output=output)
        return cls(source, folder, ContainerRunner(engine, image), workers)

    @property
    def export(self) -> Path:
        return self.folder / "source"

    @property
    def inputs(self) -> Path:
        return self.folder / "inputs"

    def run(
        self,
        stage: str,
        work: Path,
        *,
        network: bool = False,
        key: bytes = b"",
        seeds: Mapping[str, str] = {},
        output: int = STANDARD_ERROR,
    ) -> None:
        """Run one stage on the folder `work`, and raise the error that stopped it, if any."""
        if not (work / names.BUNDLE / names.OBJECTS).exists():
            write_files({names.OBJECTS: self.source.objects.batch}, work / names.BUNDLE)
        mounts = [
            Mount(self.export, "/source"),
            Mount(self.inputs, "/inputs"),
            Mount(work, "/work", writable=True),
        ]
        source, inputs, work_inside = map(self.runner.locate, mounts)
        call = Call(
            stage, self.source.commit, self.runner.image_id, source, inputs, work_inside, self.workers, seeds
        )
        environment = {name: os.environ[name] for name in NETWORK_VARIABLES if network and name in os.environ}
        if network and (authorities := os.environ.get("SEALRUN_CA_BUNDLE")):
            mounts.append(Mount(Path(authorities).resolve(strict=True), "/authorities.pem"))
            environment["SEALRUN_CA_BUNDLE"] = str(self.runner.locate(mounts[-1]))
        environment |= PYTHON_VARIABLES
        arguments = [*PYTHON_FLAGS, str(source / "bootstrap/launch.py"), call.to_json()]
        if exit_code := self.runner.python(Launch(arguments, mounts, network, environment, key, output)):
            raise collect_error(stage, exit_code, work)
