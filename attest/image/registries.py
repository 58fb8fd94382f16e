"""Downloads from PyPI, PyTorch's CPU index and conda-forge. Nothing from there is trusted or run."""

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import requests

from bootstrap.errors import CannotTell
from bootstrap.image.lock import Input
from bootstrap.image.wheels import torch_index

GLIBC_MINOR = 34
PLATFORMS = (
    *(f"manylinux_2_{minor}_x86_64" for minor in range(GLIBC_MINOR, 4, -1)),
    *(f"manylinux{year}_x86_64" for year in (2014, 2010, 1)),
)
TIMEOUT_SECONDS = 120


def conda_channel() -> str:
    return os.environ.get("SEALRUN_CONDA_CHANNEL") or "conda-forge"


def download_conda(item: Input, folder: Path) -> None:
    from rattler import Channel

    address = f"{Channel(conda_channel()).base_url.rstrip('/')}/{item.file}"
    try:
        with (
            requests.get(address, stream=True, timeout=TIMEOUT_SECONDS) as reply,
            (folder / item.file_name).open("wb") as target,
        ):
            reply.raise_for_status()
            for block in reply.iter_content(1 << 20):
                target.write(block)
                if target.tell() > item.size:
                    break
    except requests.RequestException as error:
        # The library's own message holds the address, and a mirror's address can hold a password.
        cause = type(error).__name__ if error.response is None else f"HTTP {error.response.status_code}"
        raise CannotTell(
            f"cannot rebuild the image: {item.file_name} could not be fetched ({cause})",
            advice="Check the network, or name a mirror of conda-forge in SEALRUN_CONDA_CHANNEL.",
        ) from error


def download_wheels(lines: Sequence[str], python: str, folder: Path, *options: str) -> None:
    """Download the lines of a requirements file for the image's Python. Only wheels, so nothing is built."""
    if not lines:
        return
    listing = folder / "requirements.txt"
    listing.write_text("\n".join(lines))
    command = [sys.executable, "-I", "-m", "pip", "download", "--disable-pip-version-check", "--no-input"]
    command += ["--only-binary=:all:", "--implementation=cp", f"--python-version={python}"]
    command += [f"--platform={platform}" for platform in PLATFORMS]
    command += [f"--requirement={listing}", f"--dest={folder}", *options]
    done = subprocess.run(command, cwd=folder, capture_output=True, errors="replace")
    if done.returncode:
        _, conflict, causes = done.stdout.partition("The conflict is caused by:")
        said = done.stderr.strip().splitlines()[-6:] + (conflict + causes).split("\n\n")[0].splitlines()
        raise CannotTell(
            "cannot rebuild the image: pip could not fetch its wheels",
            found="\n    ".join(line[:300] for line in said),
            advice="Check the network and pip's configuration.",
        )


def download_cpu_builds(lines: Sequence[str], python: str, folder: Path) -> None:
    """PyPI has no `+cpu` versions. Take them from pip's own find-links, or else from PyTorch's index."""
    try:
        download_wheels(lines, python, folder, "--no-deps", "--no-index")
    except CannotTell:
        download_wheels(lines, python, folder, "--no-deps", f"--index-url={torch_index()}")
