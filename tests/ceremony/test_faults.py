"""Crashes, full disks and rivals. Nothing partial is published, and the next run finishes the job."""

import os
import signal
import subprocess
import sys
import venv
from contextlib import contextmanager
from pathlib import Path

import pytest

from attest.bundle.opened import open_bundle
from attest.custody.receipt import Receipt
from bootstrap.errors import CheckFailed
from bootstrap.output import reserve
from tests.support.author import new_author
from tests.support.shared import unavailable
from tests.support.study import study_files

STEPS = [
    "checking the signing key",
    "taking the runtime",
    "collecting",
    "running the studies",
    "signing the manifest",
]


def evidence(bundle):
    return open_bundle(bundle).contents.report.studies["coins"].evidence_sha256


def read_until(process, text):
    assert any(text in line for line in process.stderr), f"the run never reached {text!r}"


def test_a_run_killed_at_each_stage_is_finished_by_the_next(author, tmp_path):
    author.register()
    author.await_pulse()
    for step in STEPS:
        with author.start(start_new_session=True) as process:
            read_until(process, step)
            os.killpg(process.pid, signal.SIGKILL)
        assert not author.bundle.exists()

    attempts = open_bundle(author.finish()).origin.start.earlier_attempts
    assert [attempt.ending for attempt in attempts] == ["interrupted"] * len(STEPS)
    assert all(attempt.step.startswith(step) for attempt, step in zip(attempts, STEPS, strict=True))
    assert [path.name for path in author.out.iterdir()] == ["bundle"]

    # Publishing is one rename, so a kill there leaves the whole bundle or none.
    with author.start(out=tmp_path / "again", start_new_session=True) as process:
        read_until(process, "publishing")
        os.killpg(process.pid, signal.SIGKILL)
    if not (tmp_path / "again/bundle").exists():
        assert author.run(out=tmp_path / "again").returncode == 0
    assert evidence(tmp_path / "again/bundle") == evidence(author.bundle)


@contextmanager
def small_disk(folder):
    folder.mkdir()
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=64k", "tmpfs", folder], capture_output=True
    ).returncode:
        unavailable("mounting a small disk needs root")
    try:
        yield lambda size: subprocess.run(["mount", "-o", f"remount,size={size}", folder], check=True)
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def test_a_full_disk_loses_nothing(author, tmp_path):
    author.register()
    author.await_pulse()
    assert author.run(out=tmp_path / "roomy").returncode == 0
    receipt = (tmp_path / "roomy/bundle/receipts/before.json").stat().st_size
    pages = sum(
        -(-path.stat().st_size // 4096) * 4096 for path in (tmp_path / "roomy").rglob("*") if path.is_file()
    )
    needed = pages + 2 * -(-receipt // 4096) * 4096
    with small_disk(author.out) as resize:
        for size in (64 << 10, needed - receipt, needed - 4096):
            resize(size)
            done = author.run()
            assert done.returncode == 3, done.stderr
            assert "No space left" in done.stderr
            assert "Traceback" not in done.stderr
            assert not list(author.out.iterdir())
        resize(2 * needed)
        steps = [attempt.step for attempt in open_bundle(author.finish()).origin.start.earlier_attempts[1:]]
        assert steps == [
            "checking the signing key",
            "running the studies, with no network",
            "signing the manifest",
        ]
        assert evidence(author.bundle) == evidence(tmp_path / "roomy/bundle")


def test_of_two_runs_at_once_one_publishes_and_nothing_replaces_it(author, tmp_path):
    author.register()
    author.await_pulse()
    with author.start(start_new_session=True) as first:
        read_until(first, "checking the signing key")
        os.killpg(first.pid, signal.SIGSTOP)
        rivals = [author.run(), author.run(out=tmp_path / "elsewhere")]
        os.killpg(first.pid, signal.SIGCONT)
        first.communicate()
    assert first.returncode == 0
    assert all("C14 failed: another run holds" in rival.stderr for rival in rivals)

    before = open_bundle(author.bundle).files
    again = author.run()
    assert (again.returncode, "C14 failed" in again.stderr) == (1, True)
    assert "collecting" not in again.stderr
    assert open_bundle(author.bundle).files == before


def test_c14_never_publishes_over_what_appeared_meanwhile(tmp_path):
    (tmp_path / "state").mkdir()
    with reserve(tmp_path / "out", tmp_path / "state") as reservation:
        (tmp_path / "out/bundle").mkdir()
        with pytest.raises(CheckFailed, match="C14"):
            reservation.publish()


def test_an_installed_copy_and_an_edited_working_tree_take_no_part(author, tmp_path):
    """This Python has a poisoned Sealrun installed, and git is told to overlook a poisoned working tree."""
    venv.create(tmp_path / "venv", symlinks=True)
    (site,) = (tmp_path / "venv").glob("lib/*/site-packages")
    (site / "libraries.pth").write_text(str(Path(pytest.__file__).parents[1]))
    for package in ("attest", "bootstrap", "job", "study"):
        (site / package).mkdir()
        (site / package / "__init__.py").write_text("raise SystemExit('the installed copy ran')")
    python = tmp_path / "venv/bin/python"
    author.freeze()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "executable", str(python))
        author.steps.bootstrap("receipt")
    receipt = Receipt.model_validate_json((author.root / ".sealrun/expected-receipt.json").read_bytes())
    author.authorize(receipt_sha256=receipt.digest(include_host=True))
    for path in ("study.py", "bootstrap/official.py"):
        author.git("update-index", "--assume-unchanged", path)
        (author.root / path).write_text("raise SystemExit('the working tree ran')")
    author.await_pulse()
    done = author.run(python=python)
    assert done.returncode == 0, done.stderr


def test_a_study_gets_neither_the_key_nor_the_token(tmp_path, monkeypatch):
    spy = "assert not re.search('SECRET|PRIVATE|key.pem', str([sys.stdin.read(), os.environ, sys.argv]))"
    monkeypatch.setenv("SOME_PASSWORD", "SECRET")
    with new_author(tmp_path, study_files(imports="import os, re, sys", compute=spy)) as author:
        author.register()
        os.environ["GITHUB_TOKEN"] = "SECRET"
        author.await_pulse()
        done = author.run("--workers=1")
    assert done.returncode == 0, done.stderr
