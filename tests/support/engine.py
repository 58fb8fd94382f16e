"""A real container engine, and this repository's image in it."""

from functools import cache

import pytest

from attest.image.fetch import fetch_inputs
from bootstrap.engine import Mount, find_engine
from bootstrap.errors import CannotTell
from bootstrap.image.build import ensure_image
from tests.support.shared import ROOT, unavailable


def require_engine():
    try:
        return find_engine()
    except CannotTell as error:
        return unavailable(f"{error.problem} ({error.found})")


@cache
def require_image():
    """Test processes that ask at once wait for one download and one build."""
    engine = require_engine()
    fetch_inputs(ROOT)
    return ensure_image(engine, ROOT)


@pytest.fixture(scope="session")
def engine():
    return require_engine()


@pytest.fixture(scope="session")
def image():
    return require_image()


def run_python(engine, image, program, *, mounts=(), network=False, environment=None, stdin=b""):
    """Run a program in the image, with this repository importable, and return its exit code."""
    command = ["python", "-I", "-c", f"import sys; sys.path.insert(0, '/source')\n{program}"]
    return engine.run(
        image.reference,
        command,
        mounts=[Mount(ROOT, "/source"), *mounts],
        network=network,
        environment=environment or {},
        stdin=stdin,
    )
