import dataclasses
import subprocess
import sys

import pytest

from bootstrap.engine import Engine
from bootstrap.errors import BadInput, CannotTell, CheckFailed
from bootstrap.image.build import ensure_image
from bootstrap.image.lock import LOCK_PATH, lock_of
from bootstrap.image.recipe import SCRIPT_PATH, offline_instructions
from bootstrap.image.store import archive_inputs, cache_store, place
from tests.image.sources import PYTHON, fill_store, write_lock
from tests.support.engine import run_python
from tests.support.shared import ROOT

CONTENTS = {PYTHON: b"python", "one-1.0-py3-none-any.whl": b"wheel"}
NO_ENGINE = Engine("no-such-engine", rootless=False)


def append(path, text):
    path.write_text(path.read_text() + text)


def attest(*arguments, cwd):
    return subprocess.run(
        [sys.executable, "-m", "attest", *arguments], cwd=cwd, capture_output=True, text=True
    )


def test_the_image_command_prints_the_committed_id(image):
    done = attest("image", cwd=ROOT)
    assert (done.returncode, done.stdout) == (0, lock_of(ROOT).image_id + "\n")


def test_the_image_command_notices_a_wheel_that_is_not_locked(source):
    (source / "protocol.toml").write_text('[image]\nwheels = ["numpy", "scikit-learn"]')
    done = attest("image", cwd=source)
    assert done.returncode == 2
    assert "lacks scikit-learn\n  next: Run `make lock`" in done.stderr


def test_the_image_runs_the_command_line_of_the_job(engine, image, capfd):
    program = "import getpass, numpy.testing, zoneinfo; zoneinfo.ZoneInfo('UTC'); getpass.getuser()\n"
    program += "sys.argv[1:] = ['--help']; from job.__main__ import main; main()"
    assert run_python(engine, image, program) == 0
    assert "qfcr" in capfd.readouterr().out


def test_reuse_needs_no_inputs_and_ignores_line_ends_and_comments(engine, image, source, empty_cache):
    append(source / "Dockerfile", "# A remark.\n")
    for name in ("Dockerfile", SCRIPT_PATH, LOCK_PATH):
        (source / name).write_bytes((source / name).read_bytes().replace(b"\n", b"\r\n"))
    assert ensure_image(engine, source) == image
    with pytest.raises(CannotTell, match="cannot rebuild"):
        ensure_image(engine, source, rebuild=True)


def drop_an_input(source):
    lock = lock_of(source)
    (source / LOCK_PATH).write_bytes(dataclasses.replace(lock, inputs=lock.inputs[:-1]).dump())


@pytest.mark.parametrize(
    "change",
    [
        lambda source: append(source / "Dockerfile", "ENV A=b\n"),
        lambda source: append(source / SCRIPT_PATH, "pass\n"),
        drop_an_input,
    ],
    ids=["Dockerfile", "script", "lock"],
)
def test_a_loaded_image_is_not_reused_for_another_recipe(engine, image, source, empty_cache, change):
    change(source)
    with pytest.raises(CannotTell, match="cannot rebuild"):
        ensure_image(engine, source)


@pytest.mark.parametrize("damaged", [b"whale", b"", b"wheels"])
def test_a_changed_input_is_refused_by_name(source, empty_cache, damaged):
    _, wheel = write_lock(source, CONTENTS)
    fill_store(cache_store(), CONTENTS)
    place(cache_store(), wheel).write_bytes(damaged)
    with pytest.raises(CheckFailed, match=r"one-1\.0-py3-none-any\.whl is not the file"):
        ensure_image(NO_ENGINE, source)


def test_missing_inputs_are_named_and_are_no_mismatch(source, empty_cache):
    write_lock(source, CONTENTS)
    with pytest.raises(CannotTell, match=r"(?s)cannot rebuild.*python-3.11.9-0.conda, one-1.0"):
        ensure_image(NO_ENGINE, source)


def test_an_archive_outlives_damage_to_the_cache_and_is_searched_first(source, empty_cache, tmp_path):
    inputs = write_lock(source, CONTENTS)
    fill_store(cache_store(), CONTENTS)
    archive_inputs(source, tmp_path / "archive")
    for item in inputs:
        place(cache_store(), item).write_bytes(b"damaged")
    archive_inputs(source, tmp_path / "copy", [tmp_path / "archive"])
    assert {item.file: place(tmp_path / "copy", item).read_bytes() for item in inputs} == CONTENTS
    with pytest.raises(CheckFailed):
        archive_inputs(source, tmp_path / "bad")
    assert not [path for path in (tmp_path / "bad").rglob("*") if path.is_file()]


@pytest.mark.parametrize(
    "instruction",
    [
        "FROM localhost/other",
        "from localhost/other",
        "FROM \\\n  localhost/other",
        "FROM $BASE",
        "ARG BASE",
        "ADD http://localhost/file /file",
        "ADD git@localhost:repository.git /code",
        "ADD ./$ADDRESS /file",
        'ADD ["http://localhost/file", "/file"]',
        "COPY --from=localhost/other ./file /file",
        "ONBUILD ADD http://localhost/file /file",
        'RUN --network=host ["python"]',
        'RUN --mount=type=bind,from=localhost/other ["python"]',
        "RUN <<END",
        'RUN ["python\rFROM localhost/other"]',
        "ENV A=b\rFROM localhost/other",
    ],
)
def test_a_dockerfile_that_could_fetch_is_refused(source, instruction):
    append(source / "Dockerfile", instruction + "\n")
    with pytest.raises(CheckFailed, match="beyond the locked inputs"):
        ensure_image(NO_ENGINE, source)


def test_the_engine_never_sees_a_directive():
    dockerfile = '# syntax=localhost/other\n# escape=`\n\nFROM scratch\nRUN ["a", \\\n # remark\n  "b"]'
    assert offline_instructions(dockerfile) == 'FROM scratch\nRUN ["a", "b"]\n'


def test_a_recipe_cannot_read_a_file_outside_its_source(source, tmp_path):
    (source / SCRIPT_PATH).rename(tmp_path / "private")
    (source / SCRIPT_PATH).symlink_to(tmp_path / "private")
    with pytest.raises(BadInput, match=f"has no {SCRIPT_PATH}"):
        ensure_image(NO_ENGINE, source)
