"""The commands that fetch, build and lock the image of the repository in the current folder."""

from pathlib import Path
from typing import Annotated

import typer

from attest.console import note, say


def fetch() -> None:
    """Download the image's inputs into the cache."""
    from attest.image.fetch import fetch_inputs
    from bootstrap.image.store import cache_store

    fetch_inputs(Path.cwd())
    note(f"Every input of the image is in {cache_store()}")


def image(
    rebuild: Annotated[
        bool, typer.Option("--rebuild", help="Build even if the engine holds the image.")
    ] = False,
) -> None:
    """Build the pinned image, or reuse it, and print its ID."""
    from attest.image.fetch import fetch_inputs
    from attest.image.requirements import uncovered
    from bootstrap.engine import find_engine
    from bootstrap.errors import BadInput
    from bootstrap.image.build import ensure_image
    from bootstrap.image.lock import lock_of
    from bootstrap.image.wheels import protocol_wheels

    source = Path.cwd()
    if lacking := uncovered(lock_of(source), protocol_wheels(source)):
        raise BadInput(f"the image's lock lacks {', '.join(lacking)}", advice="Run `make lock`.")
    engine = find_engine()
    fetch_inputs(source)
    say(ensure_image(engine, source, rebuild=rebuild).identity)


def lock(
    upgrade: Annotated[bool, typer.Option("--upgrade", help="Move every pin to its newest version.")] = False,
) -> None:
    """Pin the wheels that protocol.toml lists, build the image, and record its ID."""
    from attest.image.locking import update_lock
    from bootstrap.engine import find_engine
    from bootstrap.image.lock import LOCK_PATH
    from bootstrap.image.wheels import protocol_wheels

    source = Path.cwd()
    written = update_lock(find_engine(), source, protocol_wheels(source), upgrade=upgrade)
    note(f"{LOCK_PATH} pins {len(written.inputs)} inputs. Commit it.")
    say(written.image_id)
