"""Makes `.venv` for the repository in the current folder, with the versions that its image has."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from bootstrap.errors import CannotTell, SealrunError

OLDEST_PYTHON = (3, 11)
VENV = Path(".venv")
PYTHON = str(VENV / "bin/python")


def succeeds(*command: str, quietly: bool = False) -> bool:
    output = subprocess.DEVNULL if quietly else sys.stderr
    return subprocess.run(command, stdout=output, stderr=output).returncode == 0


def install(*arguments: str, quietly: bool = False) -> bool:
    options = ["--quiet", "--disable-pip-version-check", "--only-binary=:all:"]
    return succeeds(PYTHON, "-m", "pip", "install", *options, *arguments, quietly=quietly)


def create() -> None:
    if Path(PYTHON).exists() and succeeds(PYTHON, "-m", "pip", "--version", quietly=True):
        return
    if succeeds(sys.executable, "-m", "venv", str(VENV), quietly=True):
        return
    # Debian's Python comes without ensurepip, but any pip can fill an empty environment.
    if not (
        succeeds(sys.executable, "-m", "venv", "--without-pip", str(VENV))
        and succeeds(sys.executable, "-m", "pip", f"--python={PYTHON}", "install", "--quiet", "pip")
    ):
        raise CannotTell(
            f"{sys.executable} could not make {VENV} with pip in it",
            advice="On Debian and Ubuntu, run: sudo apt install python3-venv",
        )


def install_cpu_build(requirement: str, index: str) -> None:
    """PyPI has no `+cpu` versions. Take it from pip's own find-links, or else from PyTorch's index."""
    if not (
        install("--no-deps", "--no-index", requirement, quietly=True)
        or install("--no-deps", f"--index-url={index}", requirement)
    ):
        raise CannotTell(
            f"pip could not install {requirement}",
            advice="Check the network, or name a folder that holds the wheel in PIP_FIND_LINKS.",
        )


def install_within(constraints: list[str], requirements: list[str]) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        listing = Path(folder, "constraints.txt")
        listing.write_text("\n".join(constraints))
        return install(f"--constraint={listing}", *requirements)


def set_up(dev: bool) -> None:
    # These need Python 3.11, which `main` has checked by now.
    from bootstrap.image.lock import lock_of
    from bootstrap.image.wheels import protocol_wheels, torch_guard

    wheels = protocol_wheels(Path.cwd())
    pins = [f"{name}=={version}" for name, version in lock_of(Path.cwd()).wheels().items()]
    guard = torch_guard(wheels)
    if sys.platform != "linux":  # There the plain version of torch is the CPU build.
        wheels, pins = ([text.replace("+cpu", "") for text in texts] for texts in (wheels, pins))
    extras = ["retention"] if Path("job/studies/retention").is_dir() else []
    extras += ["dev"] if dev else []
    requirements = [f"--editable=.[{','.join(extras)}]" if extras else "--editable=.", "--", *wheels]

    # An edit to a study's plan changes none of this, and so needs neither pip nor the network.
    wanted = repr([requirements, pins, Path("pyproject.toml").read_bytes(), Path.cwd()])
    mark = VENV / ("installed-to-develop" if dev else "installed")
    if not (mark.exists() and mark.read_text() == wanted):
        install_all(requirements, wheels, guard, pins)
        mark.write_text(wanted)


def install_all(requirements: list[str], wheels: list[str], guard: list[str], pins: list[str]) -> None:
    from bootstrap.image.wheels import is_cpu_build, torch_index

    print(f"Installing into {VENV}; the first time takes a minute or two.", file=sys.stderr, flush=True)
    create()
    for requirement in filter(is_cpu_build, wheels):
        install_cpu_build(requirement, torch_index())
    if install_within([*guard, *pins], requirements):
        return
    # `make lock` needs this environment, so a lock that is out of date must not block it.
    print("Trying again without the versions of the image's lock.", file=sys.stderr, flush=True)
    if not install_within(guard, requirements):
        raise CannotTell(
            "pip could not install the project",
            advice="See above. If a package needs torch, list a +cpu version under [image] wheels.",
        )
    print(f"{VENV} differs from the image. If you changed its wheels, run `make lock`.", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m bootstrap.environment", description=__doc__)
    parser.add_argument("--dev", action="store_true", help="add the tools that test and lint Sealrun")
    arguments = parser.parse_args()
    try:
        if sys.version_info < OLDEST_PYTHON:
            raise CannotTell(
                f"Sealrun needs Python 3.11 or later, and this is {sys.version.split()[0]}",
                advice="Name a newer one: make PYTHON=python3.11",
            )
        set_up(arguments.dev)
    except SealrunError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_code)


if __name__ == "__main__":
    main()
