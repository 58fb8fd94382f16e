import json
import os
import signal
from collections import Counter
from xml.etree import ElementTree

import pytest

from job.study import Seed
from tests.power.dice import calls, finish, has_ended, held, job, start_job, wait_until

pytestmark = pytest.mark.xdist_group("power")


def test_counts_are_those_of_the_dice(one_process):
    seeds = [Seed(f"power/{number}") for number in range(1, 41)]
    faces = [seed.generator(1).integers(1, 7) for seed in seeds if seed.generator(0).integers(1, 7) > 1]
    expected = Counter("high" if face >= 4 else "low" for face in faces) | Counter({None: 40 - len(faces)})
    odds = json.loads(one_process.json)

    assert len(expected) == 3
    assert {row["decision"]: row["count"] for row in odds["decisions"]} == expected
    assert [(row["count"], row["of"]) for row in odds["preconditions"]] == [(len(faces), 40)]
    (gate,) = odds["gates"]
    assert (gate["count"], gate["of"], gate["bound"]) == (expected["high"], len(faces), 4)
    assert (gate["least"], gate["greatest"]) == (min(faces), max(faces))
    assert gate["mean"] == pytest.approx(sum(faces) / len(faces))
    assert odds["unseen_upper"] == pytest.approx(1 - 0.025 ** (1 / 40))


def test_a_plot_stands_beside_the_boards(one_process):
    labels = set(ElementTree.parse(one_process.state / "power.svg").getroot().itertext())
    assert {"high", "low", "(precondition failed)", "first roll", "second roll"} <= labels


def test_a_killed_run_leaves_no_worker_and_resumes(repository, one_process):
    arguments = ["power", "--boards=40", "--workers=2", "--out=state", "--json"]
    journal = repository / "state" / "boards.jsonl"
    (repository / "hold").touch()
    with start_job(repository, *arguments) as first:
        try:
            wait_until(lambda: len(held(repository)) == 2 and journal.read_bytes().count(b"\n") > 10)
            rival = job(repository, *arguments)
            os.kill(first.pid, signal.SIGKILL)
            wait_until(lambda: all(map(has_ended, held(repository))))
        finally:
            first.kill()
            (repository / "hold").unlink()
    assert (rival.returncode, "another `job power`" in rival.stderr) == (3, True)

    (repository / "calls").unlink()
    assert job(repository, *arguments).stdout == one_process.json
    assert journal.read_bytes() == one_process.journal
    assert len([number for number, _ in calls(repository) if number <= 10]) == 1


def test_a_named_study_from_a_subfolder_as_a_table(repository):
    (repository / "notes").mkdir()
    done = job(repository / "notes", "power", "--boards=3", "--study=generous", "--plot=odds.png")
    assert "Decisions of generous on 3 throwaway seeds" in done.stdout
    assert ">= 1" in done.stdout
    assert "chatter" not in done.stdout
    assert (repository / "notes" / "odds.png").read_bytes().startswith(b"\x89PNG")


def test_outside_a_repository_the_built_in_study_names_its_extra(tmp_path):
    done = job(tmp_path, "power", "--boards=1", without=["torch"])
    assert (done.returncode, "`studies` extra" in done.stderr) == (2, True)


def test_a_cluster_names_its_extra(repository):
    missing = ["dask", "distributed", "cloudpickle"]
    done = job(repository, "power", "--boards=1", "--scheduler=tcp://127.0.0.1:0", without=missing)
    assert (done.returncode, "`cluster` extra" in done.stderr) == (2, True)


@pytest.mark.slow
def test_a_board_is_the_development_run_of_its_seed(tmp_path):
    single = start_job(tmp_path, "qfcr", "--seed=trial/1", "--out=single")
    assert job(tmp_path, "power", "--boards=1", "--seed=trial", "--out=many").returncode == 0
    assert finish(single).returncode == 0
    board = json.loads((tmp_path / "many" / "boards.jsonl").read_text().splitlines()[1])
    summary = json.loads((tmp_path / "single" / "summary.json").read_text())
    assert board["evidence_sha256"] == summary["evidence_sha256"]
