"""`attest init` and `attest rehearse`, as a user types them."""

from attest.author.scaffold import create_repository
from attest.bundle.opened import open_bundle
from bootstrap.objects import write_files
from tests.support.author import attest
from tests.support.study import study_files


def test_the_starter_study_rehearses_at_once_on_drand(tmp_path):
    folder = tmp_path / "my study"
    assert attest("init", folder).returncode == 0
    done = attest("rehearse", cwd=folder)
    assert done.returncode == 0, done.stderr
    assert "trimming: trimming_wins" in done.stdout
    assert "REHEARSAL" in done.stdout
    bundle = folder / "results/demo/bundle"
    assert open_bundle(bundle).contents.custody.pulse.target.beacon == "drand"
    assert "trimming_wins" in (folder / "results/demo/report.html").read_text()
    assert attest("verify", bundle, "--rehearsal").returncode == 0
    assert attest("verify", bundle).returncode == 1
    assert attest("init", folder).returncode == 2


def test_a_rehearsal_on_nist_reads_ignored_inputs_and_replaces_only_a_rehearsal(tmp_path, bundle):
    """Also: the order of a set is the same in the run and in its replay."""
    files = study_files(
        compute='draws += float(self.inputs["offset"].read_text() + "." + "".join(set("0123456789")))',
        extra='[studies.coins.inputs.offset]\npath = "data/offset.txt"',
    )
    root = tmp_path / "a download with no history"
    write_files(files | {".gitignore": b"/data/\n", "data/offset.txt": b"10"}, root)
    done = attest("rehearse", "--out", bundle.parent, cwd=root / "data")
    assert done.returncode == 0, done.stderr
    opened = open_bundle(bundle)
    assert opened.contents.outcomes["coins"].evidence["draw"].min() > 10
    assert "data/offset.txt" not in opened.origin.objects.entries(opened.origin.start.commit)

    start = bundle / "start.json"
    start.write_text(start.read_text().replace('"rehearsal": true', '"rehearsal": false'))
    assert "is not a rehearsal, so it stays" in attest("rehearse", "--out", bundle.parent, cwd=root).stderr


def test_a_rehearsal_leaves_someone_elses_report_alone(tmp_path):
    (tmp_path / "report.html").write_text("mine")
    done = attest(
        "rehearse", "--out", tmp_path, cwd=create_repository(tmp_path / "study", study_files()).root
    )
    assert (done.returncode, (tmp_path / "report.html").read_text()) == (2, "mine")


def test_a_rehearsal_names_the_evidence_that_differs_between_two_runs(tmp_path):
    files = study_files(imports="import time", compute="draws += (time.time() % 1) * (rows[0] == 2)")
    done = attest("rehearse", cwd=create_repository(tmp_path, files).root)
    assert done.returncode == 1
    assert "draw first differs at coin=c" in done.stderr
