"""Resolves the image's inputs, builds it, and records its ID."""

import asyncio
from collections.abc import Mapping, Sequence
from pathlib import Path

from packaging.requirements import Requirement

from attest.console import note
from attest.image.fetch import add_to_cache, fetch_missing, python_version
from attest.image.registries import GLIBC_MINOR, conda_channel, download_cpu_builds, download_wheels
from attest.image.requirements import applies, dependencies, is_met, parse_requirement
from bootstrap.engine import Engine
from bootstrap.errors import BadInput, CannotTell
from bootstrap.image.build import build_image, find_image
from bootstrap.image.lock import LOCK_PATH, Input, Lock, lock_of, normalized
from bootstrap.image.recipe import read_recipe
from bootstrap.image.store import file_sha256, scratch_folder
from bootstrap.image.wheels import BASE_WHEELS, is_cpu_build, torch_guard

CONDA_SPECS = ("python 3.11.*", "openssl", "libstdcxx", f"sysroot_linux-64 2.{GLIBC_MINOR}.*")
# Assembly tools, and headers, which nothing in the image reads.
NOT_RUNTIME = frozenset({"kernel-headers_linux-64", "ld_impl_linux-64", "tk"})
# An engine unpacks only .tar.bz2, which conda-forge has all but stopped making, so these never move.
BUILDER = (
    Input(
        "builder",
        "linux-64/micromamba-2.9.0-0.tar.bz2",
        "8761c382127e6363bd9e0a2451aa3ef90d071a79133f736e2f759a3bf13040dd",
        6988090,
    ),
    Input(
        "builder",
        "noarch/sysroot_linux-64-2.17-h4a8ded7_11.tar.bz2",
        "e49801bcc9afcab4437f33f8329114146faa7af4b0bf130d1a96980f099b56ca",
        34100285,
    ),
)


def update_lock(engine: Engine, source: Path, wheels: Sequence[str], *, upgrade: bool) -> Lock:
    """Write the lock for the harness's wheels and `wheels`. Pins stay as they are, unless `upgrade`."""
    previous = lock_of(source) if (source / LOCK_PATH).exists() and not upgrade else None
    inputs = resolve(wheels, previous.inputs if previous else ())
    recipe = read_recipe(source, inputs)
    image = previous and find_image(engine, recipe, previous.image_id)
    if not image:
        fetch_missing(inputs)
        with scratch_folder("build") as folder:
            image = build_image(engine, recipe, folder, (), expected=None)
    lock = Lock(image.identity, recipe.inputs)
    draft = (source / LOCK_PATH).with_suffix(".draft")
    draft.write_bytes(lock.dump())
    draft.replace(source / LOCK_PATH)
    return lock


def resolve(wheels: Sequence[str], pinned: Sequence[Input]) -> list[Input]:
    requirements = [parse_requirement(text) for text in (*BASE_WHEELS, *wheels)]
    note("Resolving the image's packages.")
    packages = [item for item in pinned if item.kind != "wheel"] or [*BUILDER, *solve_conda()]
    pins = {item.name: item for item in pinned if item.kind == "wheel"}
    return [*packages, *resolve_wheels(requirements, python_version(packages), pins)]


def solve_conda() -> list[Input]:
    import rattler
    from rattler.exceptions import GatewayError, SolverError
    from rattler.package import BuildString

    machine = {"__unix": "0", "__linux": "5.14", "__glibc": f"2.{GLIBC_MINOR}"}
    virtual = [
        rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), BuildString("0"))
        for name, version in machine.items()
    ]
    solving = rattler.solve(
        [conda_channel()], CONDA_SPECS, platforms=["linux-64", "noarch"], virtual_packages=virtual
    )
    try:
        records = asyncio.run(solving)
    except (GatewayError, SolverError) as error:
        raise CannotTell(f"conda-forge gave no Python: {error}", advice="Check the network.") from error
    return [
        Input("conda", f"{record.subdir}/{record.file_name}", (record.sha256 or b"").hex(), record.size or 0)
        for record in records
        if record.name.normalized not in NOT_RUNTIME
    ]


def resolve_wheels(
    requirements: Sequence[Requirement], python: str, pins: Mapping[str, Input]
) -> list[Input]:
    """The wheels that the image needs, added to the cache."""
    wanted = [needed for needed in requirements if applies(needed, python)]
    versions = {name: item.version for name, item in pins.items()}
    moved = {normalized(needed.name) for needed in wanted if not is_met(needed, versions)}
    constraints = [f"{name}=={version}" for name, version in versions.items() if name not in moved]
    constraints += torch_guard(map(str, wanted))
    with scratch_folder("download") as folder:
        found = _download(wanted, constraints, python, folder)
        chosen = [pins[name] if versions.get(name) == item.version else item for name, item in found.items()]
        for item in set(chosen) & set(found.values()):
            add_to_cache(item, folder)
    return chosen


def _download(
    wanted: list[Requirement], constraints: list[str], python: str, folder: Path
) -> dict[str, Input]:
    """pip reads markers for the host, so ask again for what only the image needs, and drop the rest."""
    (folder / "constraints.txt").write_text("\n".join(constraints))
    lines = [_without_marker(needed) for needed in wanted]
    download_cpu_builds(list(filter(is_cpu_build, lines)), python, folder)
    while True:
        try:
            download_wheels(lines, python, folder, f"--find-links={folder}", "--constraint=constraints.txt")
        except CannotTell as error:
            raise CannotTell(
                "the image's wheels could not be resolved",
                found=error.found,
                advice="Check the network and the names under [image] wheels. If a package needs torch, list "
                "its +cpu version there. If an existing pin is in the way, run `attest lock --upgrade`.",
            ) from error
        found, unmet = _reachable(wanted, python, folder)
        if not unmet:
            return found
        if set(unmet) <= set(lines):
            raise BadInput(f"no set of wheels satisfies {', '.join(unmet)}", advice="Change [image] wheels.")
        lines += unmet


def _reachable(wanted: list[Requirement], python: str, folder: Path) -> tuple[dict[str, Input], list[str]]:
    """The wheels in `folder` that `wanted` leads to, and the requirements that none of them meets."""
    paths = sorted(folder.glob("*.whl"), key=lambda path: path.stat().st_ctime_ns)
    wheels = [Input("wheel", path.name, file_sha256(path), path.stat().st_size) for path in paths]
    newest = {item.name: item for item in wheels}
    versions = {name: item.version for name, item in newest.items()}
    found, unmet, seen, pending = {}, [], set(), list(wanted)
    while pending:
        needed = pending.pop()
        if not is_met(needed, versions):
            unmet.append(_without_marker(needed))
        elif (key := (normalized(needed.name), frozenset(needed.extras))) not in seen:
            seen.add(key)
            found[key[0]] = item = newest[key[0]]
            pending += dependencies(folder / item.file, python, needed.extras)
    return found, unmet


def _without_marker(requirement: Requirement) -> str:
    return str(requirement).partition(";")[0].strip()
