"""Fills the cache with the inputs that a lock names."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from attest.console import note, progress
from bootstrap.errors import BadInput, CannotTell, CheckFailed
from bootstrap.image.lock import LOCK_PATH, Input, lock_of
from bootstrap.image.store import cache_folder, cache_store, copy_checked, find, place


def fetch_inputs(source: Path, stores: Sequence[Path] = ()) -> None:
    """Fetch what neither `stores` nor the cache has. The lock may be a stranger's."""
    fetch_missing(lock_of(source).inputs, stores)


def fetch_missing(inputs: Sequence[Input], stores: Sequence[Path] = ()) -> None:
    missing = [item for item in inputs if not find(item, stores)]
    if not missing:
        return
    from attest.image import registries

    packages = [item for item in missing if item.kind != "wheel"]
    wheels = [item for item in missing if item.kind == "wheel"]
    cpu_builds = [item for item in wheels if item.version.endswith("+cpu")]
    others = [item for item in wheels if item not in cpu_builds]
    python = python_version(inputs)
    note(f"Fetching {len(missing)} inputs of the image ({sum(item.size for item in missing) / 1e6:.0f} MB).")
    with download_folder() as folder, progress("fetching", sum(item.size for item in missing)) as advance:

        def keep(items: Iterable[Input]) -> None:
            for item in items:
                add_to_cache(item, folder)
                advance(item.size)

        for item in packages:
            registries.download_conda(item, folder)
            keep([item])
        registries.download_wheels(_pinned(others), python, folder, "--no-deps")
        keep(others)
        registries.download_cpu_builds(_pinned(cpu_builds), python, folder)
        keep(cpu_builds)


def python_version(inputs: Iterable[Input]) -> str:
    for item in inputs:
        if (item.kind, item.name) == ("conda", "python"):
            return item.version
    raise BadInput(f"{LOCK_PATH} names no Python", advice="Run `attest lock --upgrade`.")


@contextmanager
def download_folder() -> Iterator[Path]:
    cache_folder().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="download-", dir=cache_folder()) as folder:
        yield Path(folder)


def add_to_cache(item: Input, folder: Path) -> None:
    try:
        copy_checked(item, folder / item.file_name, place(cache_store(), item))
    except (CheckFailed, FileNotFoundError) as error:
        # A registry's fault says nothing against the lock.
        raise CannotTell(
            f"cannot rebuild the image: the registry's {item.file_name} is not the file that the lock names",
            advice="Try again or use another mirror, or use the archive of inputs that came with the bundle.",
        ) from error


def _pinned(wheels: Iterable[Input]) -> list[str]:
    """With a hash, pip picks that very file among the wheels of one version."""
    return [f"{item.name}=={item.version} --hash=sha256:{item.sha256}" for item in wheels]
