import pytest
from hypothesis import settings

from tests.support.author import new_author
from tests.support.bundles import bundle, rehearsal_bundle  # noqa: F401
from tests.support.engine import engine, image  # noqa: F401

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture
def author(tmp_path):
    """A rehearsal repository whose anchor is public, with the environment pointed at its services."""
    with new_author(tmp_path) as author:
        yield author
