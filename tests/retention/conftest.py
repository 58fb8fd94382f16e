import json
from dataclasses import dataclass

import numpy as np
import pytest

from attest.console import reporting_errors
from job.cli.retention import app
from tests.retention import oracle


@dataclass
class Done:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)

    def refused(self, *words):
        assert (self.code, self.out) == (2, "")
        assert all(word in self.err for word in words), self.err


@pytest.fixture
def retention(capsys, tmp_path, monkeypatch):
    """Runs `job retention …` in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        with pytest.raises(SystemExit) as stop, reporting_errors():
            app([str(argument) for argument in arguments], prog_name="job retention")
        return Done(stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def sample():
    """300 rows of three scores, in five cells."""
    return oracle.draw("hermite3", np.random.default_rng(3), 300)
