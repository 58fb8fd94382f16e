"""Reference data that is kept beside the repository, not in it."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def unavailable(reason):
    """Skip for a user, but fail in CI, where everything must run."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def shared_data(relative):
    path = ROOT.parent / "shared" / "data" / relative
    if not path.exists():
        unavailable(f"the reference data ../shared/data/{relative} is absent")
    return path
