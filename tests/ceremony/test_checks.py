"""Whole runs. Each changes one thing, and expects that very check to fail with no result published."""

import hashlib
import json
import subprocess
import sys
from datetime import timedelta

import pytest

from attest.bundle.opened import open_bundle
from bootstrap.errors import CheckFailed
from tests.support.author import attest, new_author
from tests.support.study import study_files

HOUR = timedelta(hours=1)
STRAY_MODULE = "import sys; sys.modules['job.stray'] = np"


def assert_fails(author, check, *options, for_good=True):
    done = author.run(*options)
    assert f"error: {check} failed" in done.stderr, done.stderr
    assert "Traceback" not in done.stderr
    assert done.returncode == 1
    assert sorted(path.name for path in author.out.glob("*")) == (["failed-1"] if for_good else [])
    if for_good:
        assert not (author.out / "failed-1/studies").exists()
        with pytest.raises(CheckFailed, match="signed record of a failed attempt") as failure:
            open_bundle(author.out / "failed-1")
        assert failure.value.check == check
    return done.stderr


def extra_path(author):
    author.write_freeze()
    author.commit(extra="not among the frozen paths")
    author.push()
    author.authorize()


def merged_source(author):
    author.write_freeze()
    author.git("add", "--all")
    merge = author.git("commit-tree", "-m", "Merge", "-p", "HEAD", "-p", "HEAD^", author.git("write-tree"))
    author.git("reset", "--hard", merge)
    author.push()
    author.authorize()


def authorization_with_an_edit(author):
    author.freeze()
    author.write_authorization()
    author.commit(extra="slipped in")
    author.push()


def authorization_deleted_and_added_again(author):
    author.register()
    author.git("rm", "--quiet", "authorization.json")
    author.commit()
    author.push()
    author.authorize()


def authorization_names_a_certificate(author):
    author.freeze()
    author.authorize(certificate="0" * 128)


def two_commits_in_one_push(author):
    author.freeze()
    author.write_authorization()
    # The receipt needed a public source commit; now make the forge forget that push.
    author.forge.git("update-ref", "refs/heads/main", author.anchor)
    author.forge.happenings.pop()
    author.commit()
    author.push()


def anchor_too_old(author):
    author.clock.advance(timedelta(days=31))
    author.register()


def anchor_crowded_out(author):
    author.register()
    author.services.forge.add_noise(author.forge.name, 298)


def force_push_away_and_back(author):
    author.register()
    author.push(f"{author.source}:refs/heads/main")
    author.push()


def sibling_authorization(author):
    author.register()
    author.git("reset", "--hard", author.source)
    author.push()
    author.authorize()


def branch_deleted_and_made_again(author):
    author.register()
    author.push(":refs/heads/main")
    author.push()


def push_just_before_the_pulse(author):
    author.register()
    author.clock.set(author.pulse.due - timedelta(minutes=3))
    author.commit()
    author.push()
    author.git("switch", "--detach", author.authorization)


def unpinned_certificate(author):
    author.register()
    author.services.nist.rotate(author.pulse.target.index)


def expired_certificate(author):
    author.services.nist.rotate(author.services.nist.latest_index() + 60, end=author.clock.now() + 2 * HOUR)
    author.edit_protocol(beacon=author.services.nist.pins().model_dump(mode="json"))
    author.register()


def wrong_link(author):
    author.register()
    author.services.nist.tamper(author.pulse.target.index, signed=True, previous="AB" * 64)


def early_pulse(author):
    author.freeze()
    author.authorize(lead=5 * HOUR)
    author.clock.advance(7 * HOUR)


@pytest.mark.parametrize(
    ("slip", "check", "before_pulse"),
    [
        (extra_path, "C2", True),
        (merged_source, "C2", True),
        (authorization_deleted_and_added_again, "C2", True),
        (authorization_with_an_edit, "C3", True),
        (authorization_names_a_certificate, "C4", True),
        (two_commits_in_one_push, "C5", True),
        (anchor_too_old, "C5", True),
        (anchor_crowded_out, "C5", True),
        (force_push_away_and_back, "C6", True),
        (sibling_authorization, "C6", True),
        (branch_deleted_and_made_again, "C6", True),
        (push_just_before_the_pulse, "C6", False),
        (unpinned_certificate, "C8", False),
        (expired_certificate, "C8", False),
        (wrong_link, "C9", False),
        (early_pulse, "C10", False),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_a_spoiled_attempt_leaves_only_a_signed_record(author, slip, check, before_pulse):
    slip(author)
    author.clock.set(max(author.clock.now(), author.pulse.due + timedelta(minutes=2)))
    assert_fails(author, check)
    assert author.pulse_was_read() != before_pulse


@pytest.mark.parametrize(
    ("change", "check", "message"),
    [
        ({"compute": "import late_module"}, "C12", "late_module.py"),
        ({"compute": STRAY_MODULE}, "C12", "not loaded from the commit"),
        ({"compute": "import markupsafe"}, "C11", "markupsafe/_speedups"),
        ({"compute": "open(__file__, 'a').write('#')"}, "C12", "study.py is not the committed file"),
        ({"compute": "__import__('os').environ['MKL_VERBOSE'] = '1'"}, "C11", "MKL_VERBOSE"),
        ({"compute": "draws[0] = np.nan"}, "C13", "coin=a"),
        ({"coins": "0"}, "precondition", "coins in the purse"),
        ({"compute": "1 / 0"}, "study", "study.py, line"),
    ],
)
def test_a_study_that_misbehaves_publishes_no_result(tmp_path, change, check, message):
    with new_author(tmp_path, study_files(**change) | {"late_module.py": b""}) as author:
        author.register()
        author.await_pulse()
        workers = "--workers=1" if "environ" in change.get("compute", "") else "--workers=2"
        assert message in assert_fails(author, check, workers)


def test_c1_wants_a_clean_tree_on_the_public_branch(author):
    author.register()
    author.await_pulse()
    (author.root / "notes.txt").write_text("untracked")
    assert "notes.txt" in assert_fails(author, "C1", for_good=False)
    author.git("add", "--all")
    author.git("commit", "--amend", "--no-edit")
    assert "not on the public branch" in assert_fails(author, "C1", for_good=False)
    author.git("reset", "--hard", author.authorization)
    author.push(":refs/heads/main")
    assert "no public branch" in assert_fails(author, "C1", for_good=False)
    assert not author.pulse_was_read()


@pytest.mark.parametrize(
    ("arguments", "edit"),
    [(["-"], b""), (["-I", "bootstrap/__main__.py"], b""), (["-I", "-"], b"\nBLOB = BLOB\n")],
    ids=["not isolated", "not piped", "edited"],
)
def test_c1_wants_the_committed_blob_under_an_isolated_python(author, arguments, edit):
    blob = (author.root / "bootstrap/__main__.py").read_bytes() + edit
    done = subprocess.run(
        [sys.executable, *arguments, "official-run"], input=blob, cwd=author.root, capture_output=True
    )
    assert done.returncode == 1
    assert b"C1 failed" in done.stderr


def test_only_a_rehearsal_may_run_outside_the_image(tmp_path):
    with new_author(tmp_path, official=True) as author:
        author.freeze()
        author.authorize(receipt_sha256="0" * 64)
        done = author.run()
    assert done.returncode == 2
    assert "only a rehearsal can use the process runner" in done.stderr


def test_too_early_spends_nothing_and_says_how_long(author):
    author.register()
    author.clock.advance(4 * HOUR)
    done = author.run()
    assert done.returncode == 3
    assert "C7" in done.stderr
    assert "Try again in 2 h" in done.stderr
    assert not author.pulse_was_read()
    assert not list(author.out.iterdir())

    author.clock.set(author.forge.push_of(author.authorization).time + 6 * HOUR - timedelta(seconds=1))
    with author.start("--wait") as process:
        assert any("waiting" in line for line in process.stderr)
        author.await_pulse()
        assert process.communicate(timeout=200)[0].strip() == str(author.bundle)
    (attempt,) = open_bundle(author.bundle).origin.start.earlier_attempts
    assert attempt.ending == "exit 3"


def test_c11_names_the_fields_that_differ_and_spends_nothing(author):
    author.freeze()
    receipt = author.receipt()
    other = receipt.model_copy(update={"host": receipt.host.model_copy(update={"machine": "riscv64"})})
    author.authorize(receipt_sha256=other.digest(include_host=True))
    (author.root / ".sealrun/expected-receipt.json").write_text(other.model_dump_json())
    author.await_pulse()
    assert 'host.machine: "riscv64" != "x86_64"' in assert_fails(author, "C11", for_good=False)
    assert not author.pulse_was_read()


def test_the_wrong_key_is_caught_before_the_pulse(author, tmp_path):
    author.register()
    author.await_pulse()
    author.key.unlink()
    attest("keygen")
    assert_fails(author, "key", for_good=False)
    assert not author.pulse_was_read()


def test_a_push_after_the_pulse_cannot_bury_the_result_but_a_force_push_stops_the_run(author, tmp_path):
    author.register()
    author.await_pulse()
    author.commit()
    author.push()
    later = author.run()
    assert (later.returncode, "git switch --detach" in later.stderr, author.out.exists()) == (2, True, False)
    author.git("switch", "--detach", author.authorization)
    assert author.run(out=tmp_path / "first").returncode == 0

    author.commit("Another")
    author.push()
    author.git("switch", "--detach", author.authorization)
    assert "not by fast-forward" in assert_fails(author, "C1")


def test_the_services_quirks_change_nothing_and_the_seed_is_the_protocols(author, monkeypatch):
    forge, nist = author.services.forge, author.services.nist
    forge.shuffle, forge.repeat, forge.old_payloads = 7, 5, True
    monkeypatch.setenv("GITHUB_TOKEN", "ghp_secret")
    author.edit_protocol(receipt={"host": False})
    author.register()
    forge.add_noise(author.forge.name, 250)
    author.commit()
    author.push("HEAD:refs/heads/side")
    author.git("reset", "--hard", author.authorization)
    nist.gap(author.pulse.target.index, HOUR)
    author.clock.set(author.pulse.due + 2 * HOUR)

    done = author.run()
    assert done.returncode == 0, done.stderr
    output = json.loads((author.bundle / "beacon/pulse.json").read_text())["pulse"]["outputValue"]
    digest = hashlib.sha256(f"coins-v1\0{author.authorization}\0{output.upper()}".encode()).hexdigest()
    opened = open_bundle(author.bundle)
    assert opened.contents.outcomes["coins"].result.seed == f"coins-v1:{digest}"
    assert any("ghp_secret" in request.headers.get("authorization", "") for request in forge.requests)
    assert not any(b"ghp_secret" in content for content in [*opened.files.values(), done.stderr.encode()])
