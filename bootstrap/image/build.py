"""Builds the pinned image offline, or reuses the one that the engine holds."""

import hashlib
import io
import json
import sys
import tarfile
import uuid
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bootstrap.engine import Engine, Mount
from bootstrap.errors import CannotTell, CheckFailed
from bootstrap.image.lock import LOCK_PATH, lock_of
from bootstrap.image.recipe import Recipe, read_recipe
from bootstrap.image.store import copy_checked, file_sha256, find_all, scratch_folder

BUILDER_SECONDS = 1800
BUILD_OPTIONS = {"podman": ("--layers=false", "--http-proxy=false"), "docker": ("--no-cache",)}


@dataclass(frozen=True)
class Image:
    identity: str
    """The digest of the image's configuration: the classic image ID."""
    reference: str
    """What the engine calls it. Docker's containerd store uses another digest."""


def ensure_image(
    engine: Engine,
    source: Path,
    stores: Sequence[Path] = (),
    *,
    rebuild: bool = False,
    output: int | None = None,
) -> Image:
    """The image that `source` commits to. `stores` are searched for its inputs before the cache."""
    lock = lock_of(source)
    recipe = read_recipe(source, lock.inputs)
    if not rebuild and (image := find_image(engine, recipe, lock.image_id)):
        return image
    with scratch_folder("build") as folder:
        # Another process may have built it while this one waited.
        if not rebuild and (image := find_image(engine, recipe, lock.image_id)):
            return image
        return build_image(engine, recipe, folder, stores, expected=lock.image_id, output=output)


def find_image(engine: Engine, recipe: Recipe, identity: str) -> Image | None:
    """The loaded image, if its layer and this very recipe give `identity`."""
    try:
        answer = engine.ask(
            "image", "inspect", "--format={{.Id}} {{range .RootFS.Layers}}{{.}} {{end}}", image_tag(identity)
        )
    except CannotTell:
        return None
    reference, *layers = answer.split()
    return Image(identity, reference) if _digest(_configuration(recipe, layers)) == identity else None


def build_image(
    engine: Engine,
    recipe: Recipe,
    folder: Path,
    stores: Sequence[Path],
    expected: str | None,
    output: int | None = None,
) -> Image:
    """Build in the empty `folder`. The image is loaded only if it is the `expected` one, where one is."""
    _lay_out(recipe, folder, stores)
    print(f"Building the image with {engine.name}; this takes about a minute.", file=sys.stderr, flush=True)
    layer = _assemble(engine, folder, output)
    configuration = _configuration(recipe, [f"sha256:{file_sha256(layer)}"])
    identity = _digest(configuration)
    if expected and identity != expected:
        raise CheckFailed(
            "image",
            f"the build does not give the image that {LOCK_PATH} names",
            expected=expected,
            found=identity,
            advice="If you changed the Dockerfile or bootstrap/image/, run `make lock` and commit the lock.",
        )
    _write_archive(folder / "image.tar", configuration, layer)
    layer.unlink()
    engine.ask("load", f"--input={folder / 'image.tar'}")
    if not (image := find_image(engine, recipe, identity)):
        raise CannotTell(f"{engine.name} does not hold the image that it just loaded")
    return image


def _lay_out(recipe: Recipe, folder: Path, stores: Sequence[Path]) -> None:
    context = folder / "context"
    homes = {"builder": context / "builder", "conda": context / "conda", "wheel": folder / "wheels"}
    for home in (*homes.values(), folder / "out"):
        home.mkdir(parents=True)
    for item, origin in find_all(recipe.inputs, stores).items():
        copy_checked(item, origin, homes[item.kind] / item.file_name)
    packages = [f"file:///tools/conda/{item.file_name}\n" for item in recipe.inputs if item.kind == "conda"]
    (context / "conda/explicit.txt").write_text("".join(["@EXPLICIT\n", *packages]))
    (context / "Dockerfile").write_text(recipe.dockerfile)
    (folder / "assemble.py").write_bytes(recipe.script)


def _assemble(engine: Engine, folder: Path, output: int | None) -> Path:
    builder = f"localhost/sealrun-builder:{uuid.uuid4().hex}"
    options = ["--network=none", "--force-rm", *BUILD_OPTIONS[engine.name], f"--tag={builder}"]
    engine.ask("build", *options, str(folder / "context"), timeout=BUILDER_SECONDS)
    mounts = [
        Mount(folder / "assemble.py", "/assemble.py"),
        Mount(folder / "wheels", "/wheels"),
        Mount(folder / "out", "/out", writable=True),
    ]
    try:
        code = engine.run(
            builder,
            ["python", "-I", "/assemble.py"],
            mounts=mounts,
            network=False,
            environment={},
            output=output,
        )
    finally:
        with suppress(CannotTell):
            engine.ask("rmi", builder)
    layer = folder / "out/layer.tar"
    if code or layer.is_symlink() or not layer.is_file():
        raise CannotTell(
            "cannot rebuild the image: its script wrote no layer",
            advice=f"See the message above. A build needs 3 GB in {folder.parent} and 2 GB of memory.",
        )
    return layer


def _configuration(recipe: Recipe, layers: list[str]) -> bytes:
    """Written here, so that a recipe cannot choose an entry point or a name. Part of the lock's version."""
    configuration = {
        "architecture": "amd64",
        "config": {"Env": ["PATH=/opt/runtime/bin"], "Labels": {"sealrun.recipe": recipe.sha256()}},
        "created": "1970-01-01T00:00:00Z",
        "history": [{"created": "1970-01-01T00:00:00Z", "created_by": "sealrun"}],
        "os": "linux",
        "rootfs": {"diff_ids": layers, "type": "layers"},
    }
    return json.dumps(configuration, separators=(",", ":")).encode()


def _write_archive(path: Path, configuration: bytes, layer: Path) -> None:
    manifest = [
        {"Config": "config.json", "RepoTags": [image_tag(_digest(configuration))], "Layers": [layer.name]}
    ]
    with tarfile.open(path, "w") as archive:
        for name, data in {
            "manifest.json": json.dumps(manifest).encode(),
            "config.json": configuration,
        }.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
        entry = tarfile.TarInfo(layer.name)
        entry.size = layer.stat().st_size
        with layer.open("rb") as content:
            archive.addfile(entry, content)


def _digest(configuration: bytes) -> str:
    return f"sha256:{hashlib.sha256(configuration).hexdigest()}"


def image_tag(identity: str) -> str:
    return f"localhost/sealrun:{identity.removeprefix('sha256:')}"
