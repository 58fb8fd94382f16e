"""Fills the cache with the inputs that a lock names."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from attest.console import note, progress
from bootstrap.errors import BadInput, CannotTell, CheckFailed
from bootstrap.image.lock import LOCK_PATH, Input, lock_of
from bootstrap.image.store import cache_store, copy_checked, find, place, scratch_folder
from bootstrap.image.wheels import is_cpu_build


def fetch_inputs(source: Path, stores: Sequence[Path] = ()) -> None:
    """Fetch what neither `stores` nor the cache has. The lock may be a stranger's."""
    fetch_missing(lock_of(source).inputs, stores)


def fetch_missing(inputs: Sequence[Input], stores: Sequence[Path] = ()) -> None:
    if all(find(item, stores) for item in inputs):
        return
    with scratch_folder("download") as folder:
        # Another process may have fetched them while this one waited.
        if missing := [item for item in inputs if not find(item, stores)]:
            size = sum(item.size for item in missing)
            note(f"Fetching {len(missing)} inputs of the image ({size / 1e6:.0f} MB).")
            with progress("fetching", size) as advance:
                for item in _download(missing, python_version(inputs), folder):
                    add_to_cache(item, folder)
                    advance(item.size)


def _download(inputs: Sequence[Input], python: str, folder: Path) -> Iterator[Input]:
    """Yield each input once it is in `folder`."""
    from attest.image import registries

    for item in inputs:
        if item.kind != "wheel":
            registries.download_conda(item, folder)
            yield item
    wheels = [item for item in inputs if item.kind == "wheel" and not is_cpu_build(item.version)]
    registries.download_wheels(_pinned(wheels), python, folder, "--no-deps")
    yield from wheels
    cpu_builds = [item for item in inputs if item.kind == "wheel" and is_cpu_build(item.version)]
    registries.download_cpu_builds(_pinned(cpu_builds), python, folder)
    yield from cpu_builds


def python_version(inputs: Iterable[Input]) -> str:
    for item in inputs:
        if (item.kind, item.name) == ("conda", "python"):
            return item.version
    raise BadInput(f"{LOCK_PATH} names no Python", advice="Run `attest lock --upgrade`.")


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
