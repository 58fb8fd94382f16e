import sys

import pytest

from attest.records import sha256
from bootstrap.errors import BadInput, CheckFailed
from job.power.subject import Subject
from job.power.survey import default_folder, locally, survey
from tests.power.dice import calls, edit


@pytest.fixture
def load(repository, monkeypatch):
    """Loads the study afresh, as a new command would."""

    def forget():
        for module in ("dice", "dice_helper"):
            sys.modules.pop(module, None)

    def load(name=None):
        forget()
        return Subject.named(name, repository)

    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr("job.power.subject._loaded_libraries", lambda: {"numpy"})
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    yield load
    forget()


@pytest.fixture
def run(load, tmp_path):
    return lambda boards, seed="power": survey(load(), seed, boards, tmp_path, locally(1))


@pytest.fixture
def journal(tmp_path):
    return tmp_path / "boards.jsonl"


def test_more_boards_extend_and_fewer_lose_nothing(run, journal, repository):
    five = run(5)
    twelve = run(12)
    saved = journal.read_bytes()
    assert len(calls(repository)) == twelve.gates[0].of + 1
    assert run(5) == five
    assert journal.read_bytes() == saved
    journal.unlink()
    assert run(12) == twelve


def test_a_journal_cut_anywhere_is_completed(run, journal):
    odds, whole = run(3), journal.read_bytes()
    heading = whole.index(b"\n")
    for length in (0, 9, heading, heading + 1, heading + 30, len(whole) - 1):
        journal.write_bytes(whole[:length])
        assert run(3) == odds
        assert journal.read_bytes() == whole


@pytest.mark.parametrize(
    ("file", "old", "new", "named"),
    [
        ("protocol.toml", "least = 4", "least = 5", "the plan's least is 5, not 4"),
        ("dice.py", '"low"', '"poor"', "dice.py"),
        ("note.txt", "fair", "loaded", "the input note"),
    ],
)
def test_boards_of_another_study_are_kept_apart(run, load, journal, repository, file, old, new, named):
    run(2)
    saved, folder = journal.read_bytes(), default_folder(load(), "power")
    edit(repository / file, old, new)
    with pytest.raises(BadInput, match=named):
        run(4)
    assert journal.read_bytes() == saved
    assert default_folder(load(), "power") != folder


def test_boards_of_another_seed_are_kept_apart(run, load):
    run(2)
    with pytest.raises(BadInput, match="the seed is 'other'"):
        run(2, "other")
    assert default_folder(load(), "other") != default_folder(load(), "power")


def test_a_changed_file_that_is_not_declared_is_noticed(run, repository):
    run(6)
    edit(repository / "undeclared.txt", "0", "0.5")
    with pytest.raises(CheckFailed, match="no longer gives"):
        run(8)


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ('"seed":"power/2"', '"seed":"power/7"', "line 3"),
        ('"seed":"power/2"', '"seed":', "line 3"),
        ('"version":1', '"version":2', "first line"),
    ],
)
def test_a_damaged_journal_is_named_and_kept(run, journal, old, new, named):
    run(3)
    edit(journal, old, new)
    damaged = journal.read_bytes()
    with pytest.raises(BadInput, match=named):
        run(4)
    assert journal.read_bytes() == damaged


def test_someone_elses_file_is_not_taken_for_a_cut_journal(run, journal):
    journal.write_text('{"mine": 1}')
    with pytest.raises(BadInput, match="first line"):
        run(1)
    assert journal.read_text() == '{"mine": 1}'


def test_a_pinned_input_is_checked(load, repository):
    edit(repository / "protocol.toml", '"note.txt"', f'"note.txt"\nsha256 = "{sha256(b"fair")}"')
    assert load().fingerprint.inputs == {"note": sha256(b"fair")}
    edit(repository / "note.txt", "fair", "loaded")
    with pytest.raises(CheckFailed, match=r"note\.txt has changed"):
        load()
    (repository / "note.txt").unlink()
    with pytest.raises(BadInput, match="is missing"):
        load()


def test_an_unknown_study_lists_the_known(load):
    with pytest.raises(BadInput, match="dice, generous"):
        load("Dice")


def test_a_fault_in_the_study_names_its_seed(run, repository):
    edit(repository / "dice.py", 'print("chatter")', 'assert not self.seed.text.endswith("/4")')
    with pytest.raises(CheckFailed, match="on the seed 'power/4', AssertionError"):
        run(5)


def test_a_module_loaded_late_is_refused(run, repository):
    (repository / "dice_helper.py").touch()
    edit(repository / "dice.py", 'print("chatter")', "import dice_helper")
    with pytest.raises(CheckFailed, match=r"dice_helper\.py"):
        run(5)


def test_an_edited_copy_of_a_built_in_study_is_not_passed_over(load, repository):
    edit(repository / "dice.py", "import os\n", "import os\nimport job.studies.qfcr\n")
    (repository / "job" / "studies" / "qfcr").mkdir(parents=True)
    (repository / "job" / "studies" / "qfcr" / "__init__.py").write_text("EDITED = True\n")
    with pytest.raises(BadInput, match="python -m job power"):
        load()
