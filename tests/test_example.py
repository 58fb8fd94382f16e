"""The tutorial of docs/authors.md on the example study, with an environment and an image of its own."""

import json
import shutil
import subprocess

import pytest

from tests.support.author import attest
from tests.support.shared import ROOT

pytestmark = pytest.mark.slow


def test_from_an_empty_folder_to_an_audited_rehearsal(tmp_path, image):
    folder = tmp_path / "my-study"

    def run(command):
        done = subprocess.run(command.split(), cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    assert attest("init", folder).returncode == 0
    assert "trimming: trimming_wins" in run("make demo")
    for name in ("study.py", "protocol.toml"):
        shutil.copy(ROOT / "examples/models" / name, folder)
    assert "Mean accuracy" in run("make demo")
    assert "logistic_wins" in run(".venv/bin/job power --boards 4")
    run("make lock")
    run("make demo RUNNER=container")
    audit = run("make audit BUNDLE=results/demo/bundle REHEARSAL=1")

    own_image = json.loads((folder / "results/demo/bundle/start.json").read_text())["image"]
    assert own_image != image.identity
    for line in (own_image, "own code: study.py", "REPLAYED"):
        assert line in audit
    stranger = attest("audit", folder / "results/demo/bundle", "--rehearsal")
    assert stranger.returncode == 0, stranger.stderr
    assert "changed: bootstrap/image/lock.json" in stranger.stdout
    assert "scikit_learn-" in stranger.stdout
    assert "torch" not in (folder / "results/demo/bundle/image.cdx.json").read_text()
    shutil.rmtree(folder / ".venv")
