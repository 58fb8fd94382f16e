"""Sealrun as a package, in clean environments outside the checkout."""

import os
import shutil
import subprocess
import sys
import venv

import pytest

from tests.support.shared import ROOT

pytestmark = pytest.mark.slow

EVENTS = ROOT / "examples/retention/events.csv"


def run(*command, cwd, expect=0):
    done = subprocess.run(
        command, cwd=cwd, env=os.environ | {"PYTHONPATH": ""}, capture_output=True, text=True
    )
    assert done.returncode == expect, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_a_plain_install_verifies_and_the_extra_rehearses_the_main_job(tmp_path, rehearsal_bundle, origin):
    if origin == "wheel":
        run(sys.executable, "-m", "pip", "wheel", "--no-deps", ROOT, cwd=tmp_path)
        (wheel,) = tmp_path.glob("sealrun-*.whl")
        address = wheel.as_uri()
    else:
        address = "git+" + ROOT.as_uri().replace("file://", "file://localhost")  # Older pips want a host.
    venv.create(tmp_path / "venv", with_pip=True, symlinks=True)
    pip, attest, job = (tmp_path / "venv/bin" / name for name in ("pip", "attest", "job"))

    run(pip, "install", f"sealrun @ {address}", cwd=tmp_path)
    assert "torch" not in run(pip, "list", cwd=tmp_path)
    run(attest, "verify", rehearsal_bundle, "--rehearsal", cwd=tmp_path)
    assert "`studies` extra" in run(attest, "rehearse", cwd=tmp_path, expect=2)
    assert "`studies` extra" in run(job, "qfcr", "--seed", "x", "--out", "x", cwd=tmp_path, expect=2)
    assert "`retention` extra" in run(
        job, "retention", "estimate", EVENTS, "--label", "bin", cwd=tmp_path, expect=2
    )
    run(attest, "init", "study", cwd=tmp_path)
    assert "trimming_wins" in run(attest, "rehearse", cwd=tmp_path / "study")

    # The CPU build of torch must be where pip finds it, such as PIP_EXTRA_INDEX_URL.
    run(pip, "install", f"sealrun[studies] @ {address}", cwd=tmp_path)
    assert "qfcr: " in run(attest, "rehearse", "--out", "demo", cwd=tmp_path)
    run(attest, "verify", "demo/bundle", "--rehearsal", cwd=tmp_path)
    shutil.rmtree(tmp_path / "venv")
