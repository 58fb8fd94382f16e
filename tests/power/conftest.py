from types import SimpleNamespace

import pytest

from tests.power.dice import job, make_repository


@pytest.fixture
def repository(tmp_path):
    return make_repository(tmp_path / "dice")


@pytest.fixture(scope="session")
def one_process(tmp_path_factory):
    """40 boards with no interruption, pool or cluster, and with none of the optional libraries."""
    folder = make_repository(tmp_path_factory.mktemp("one-process"))
    done = job(folder, "power", "--boards=40", "--workers=1", "--json", without=["scipy", "torch", "dask"])
    assert done.returncode == 0, done.stderr
    (state,) = (folder / ".sealrun" / "power").iterdir()
    return SimpleNamespace(json=done.stdout, state=state, journal=(state / "boards.jsonl").read_bytes())
