"""The wheels that the harness and the studies ask for, and where the CPU build of torch comes from."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from bootstrap import names
from bootstrap.errors import BadInput
from bootstrap.source import parse_toml

CPU_INDEX = "https://download.pytorch.org/whl/cpu"
BASE_WHEELS = (
    "cryptography",
    "numpy",
    "py-arkworks-bls12381",
    "pydantic",
    "pyelftools",
    "requests",
    "rfc3161-client",
    "rfc8785",
    "typer",
)
"""What the harness itself needs in every image."""

_TORCH = re.compile(r"\s*torch(?![\w.-])", re.IGNORECASE)


def torch_index() -> str:
    return os.environ.get("SEALRUN_TORCH_INDEX") or CPU_INDEX


def protocol_wheels(source: Path) -> list[str]:
    """The requirements under `[image] wheels`. Set-up reads them before any library is installed."""
    try:
        image = parse_toml((source / names.PROTOCOL).read_bytes(), names.PROTOCOL).get("image", {})
    except FileNotFoundError as error:
        raise BadInput(
            f"{source} has no protocol.toml", advice="Run this in the top folder of a study's repository."
        ) from error
    wheels = image.get("wheels", []) if isinstance(image, dict) else None
    if not isinstance(wheels, list) or not all(isinstance(text, str) for text in wheels):
        raise BadInput("[image] wheels in protocol.toml is not a list of text", expected='wheels = ["scipy"]')
    for text in wheels:
        if _TORCH.match(text) and not is_cpu_build(text):
            raise BadInput(
                f"{text!r} under [image] wheels would be a CUDA build of several gigabytes",
                advice='Name a CPU build, such as "torch==2.13.0+cpu".',
            )
    return wheels


def is_cpu_build(requirement: str) -> bool:
    return "+cpu" in requirement.lower()


def torch_guard(wheels: Iterable[str]) -> list[str]:
    """Constraints for pip. Torch that comes only as another package's dependency would be a CUDA build."""
    return [] if any(map(_TORCH.match, wheels)) else ["torch<0"]
