"""`freeze`, `authorize` and `status` catch each slip before it is pushed."""

import os
import subprocess
import time
from dataclasses import replace
from datetime import timedelta

import pytest

from attest.author.authorize import authorize
from attest.author.freeze import freeze
from attest.bundle.opened import open_bundle
from attest.custody.commits import verify_source
from attest.rehearsal.services import Answer
from bootstrap.errors import BadInput, CannotTell, CheckFailed, SealrunError, TooEarly
from tests.support.author import attest, new_author
from tests.support.bundles import edit_json
from tests.support.study import study_files


def refusal(author, step, error, message):
    """The step fails, and leaves the public branch and the clone as they were."""

    def snapshot():
        return (
            len(author.forge.happenings),
            author.git("rev-parse", "HEAD"),
            author.git("status", "--porcelain"),
        )

    before = snapshot()
    with pytest.raises(error, match=message):
        step()
    assert snapshot() == before


def status(author):
    done = attest("status", cwd=author.root)
    return done.stdout + done.stderr


def test_two_studies_in_a_row_with_status_at_each_step(author, capfd):
    assert "not frozen" in status(author)
    (author.root / "new file é.txt").write_text("frozen too")
    (author.root / "README.md").unlink()
    source = author.steps.freeze()
    frozen = verify_source(author.steps.repository.objects(source), source)
    assert frozen.anchor == author.anchor
    assert frozen.protocol.freeze.paths == ["README.md", "new file é.txt", "protocol.toml"]
    assert "# A comment that a freeze must keep." in (author.root / "protocol.toml").read_text()
    assert "new file é.txt" in capfd.readouterr().err
    assert "make receipt" in status(author)
    refusal(author, author.steps.authorize, BadInput, "make receipt")

    author.receipt()
    assert "make authorize" in status(author)
    first, due = author.steps.authorize()
    said = capfd.readouterr().err
    assert "throwaway seed" not in said
    assert "hooks of its own" not in said
    waiting = status(author)
    assert f"due {due:%Y-%m-%d %H:%M}" in waiting
    assert (
        f"run before  {author.forge.push_of(author.anchor).time + timedelta(days=30):%Y-%m-%d %H:%M}"
        in waiting
    )
    assert "WAIT=1" in waiting

    author.commit()
    refusal(author, lambda: author.git("push", "origin", "main"), BadInput, "would spoil the authorized run")
    author.git("push", "origin", "main:side")
    author.git("reset", "--hard", first)
    refusal(author, author.steps.freeze, BadInput, "ABANDON=1")
    refusal(author, author.steps.authorize, BadInput, "authorized already")

    author.steps.await_pulse(due)
    assert status(author).endswith("make official-run\n")
    author.steps.bootstrap("official-run")
    assert not author.git("status", "--porcelain")
    assert "published" in status(author)

    author.steps.freeze()
    assert first in status(author)
    author.receipt()
    second, due = author.steps.authorize()
    author.steps.await_pulse(due)
    author.steps.bootstrap("official-run")
    assert open_bundle(
        author.root / "results" / second[:12] / "bundle"
    ).origin.start.earlier_authorizations == [first]


def test_status_notices_a_spoiled_authorization_and_a_new_freeze_replaces_it(author):
    author.register()
    author.commit()
    author.push()
    author.git("switch", "--detach", author.authorization)
    assert "C6 failed" in status(author)
    author.commit("A new anchor")
    author.push()
    author.steps.freeze()
    assert not (author.root / "authorization.json").exists()


def test_an_authorization_can_be_abandoned(author):
    author.register()
    source = freeze(author.steps.clone, abandon=True)
    assert author.steps.repository.earlier_authorizations(source) == [author.authorization]


def test_a_signed_failure_does_not_end_an_attempt_that_can_be_mended(author):
    author.register()
    author.await_pulse()
    author.commit()
    author.push()
    author.git("switch", "--detach", author.authorization)
    author.commit("Forced")
    author.push()
    author.git("switch", "--detach", author.authorization)
    assert "signed record of the failure" in author.run().stderr
    assert "make official-run again" in status(author)
    author.push()
    refusal(author, author.steps.freeze, BadInput, "ABANDON=1")
    assert author.run().returncode == 0


def test_status_warns_of_a_push_that_came_too_late_for_its_pulse(author):
    author.freeze()
    author.authorize(lead=timedelta(hours=6))
    assert "C10 will fail" in status(author)


def test_a_slow_push_is_stopped_and_a_hook_of_the_authors_own_is_named(author, monkeypatch, capfd):
    author.steps.freeze()
    author.receipt()
    with monkeypatch.context() as patch:
        patch.setattr("attest.author.authorize.TIME_TO_PUSH", timedelta(seconds=1))
        patch.setattr(
            author.services.forge,
            "intercept",
            lambda request: time.sleep(2) if "receive-pack" in str(request.query) else None,
        )
        refusal(author, author.steps.authorize, CannotTell, "took too long")
    author.git("config", "core.hooksPath", "elsewhere")
    author.steps.authorize()
    assert "nothing will stop a push to main" in capfd.readouterr().err


def test_freeze_checks_the_clone_and_the_key(author, tmp_path):
    step = author.steps.freeze
    (author.root / "backup.txt").write_bytes(author.key.read_bytes())
    refusal(author, step, BadInput, "backup.txt holds a private key")
    inside = replace(author.steps.clone, key=author.root / "backup.txt")
    refusal(author, lambda: freeze(inside), BadInput, "inside the repository")
    (author.root / "backup.txt").unlink()

    author.edit_protocol(signer=attest("keygen", "--key", tmp_path / "other.pem").stdout)
    refusal(author, step, CheckFailed, "not the key of the protocol's signer")
    author.edit_protocol(signer="", repository="someone/else")
    refusal(author, step, BadInput, "`origin` is not the repository")
    author.edit_protocol(repository="", rehearsal=False, image={"wheels": ["no-such-wheel"]})
    refusal(author, step, BadInput, "lock lacks no-such-wheel")
    author.commit()
    refusal(author, step, CheckFailed, "not the tip of the public branch")


def test_freeze_checks_the_services(author):
    step, services = author.steps.freeze, author.services
    services.forge.latency = timedelta(hours=1)
    refusal(author, step, TooEarly, "not among GitHub's events yet")
    services.forge.latency = timedelta(0)
    services.nist.stall()
    author.clock.advance(timedelta(hours=42))
    refusal(author, step, CannotTell, "latest pulse")
    services.nist.stall(False)
    services.nist.rotate(services.nist.latest_index() - 5)
    refusal(author, step, CheckFailed, "C8")


def test_a_no_pushes_nothing_and_so_does_a_rejected_push(author):
    def decline(question):
        raise CannotTell("no")

    refusal(author, lambda: freeze(replace(author.steps.clone, confirm=decline)), CannotTell, "no")
    author.services.forge.intercept = lambda request: (
        Answer(403) if "receive-pack" in str(request.query) else None
    )
    refusal(author, author.steps.freeze, CannotTell, "Nothing has changed")
    unattended = attest("freeze", cwd=author.root, stdin=subprocess.DEVNULL)
    assert (unattended.returncode, "--yes" in unattended.stderr) == (2, True)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"compute": "draws += np.random.default_rng().random()"}, "draw first differs at coin=a"),
        ({"compute": "import late_module"}, "C12 failed: a project module was loaded late"),
        (
            {
                "imports": "import contextlib, socket",
                "compute": "with contextlib.suppress(Exception): socket.create_connection(('127.0.0.1', 9))",
            },
            "tried to reach 127.0.0.1",
        ),
        ({"imports": "import no_such_package"}, "needs the module no_such_package"),
        ({"extra": "[studies.coins.plan]\ntypo = 1"}, "typo"),
    ],
    ids=["unseeded", "late module", "network", "missing package", "unknown parameter"],
)
def test_freeze_tries_the_study(tmp_path, change, message):
    with new_author(tmp_path, study_files(**change) | {"late_module.py": b""}) as author:
        refusal(author, author.steps.freeze, SealrunError, message)


def test_authorize_checks_the_receipt_the_window_and_the_time(author):
    step, clone = author.steps.authorize, author.steps.clone
    author.freeze()
    author.receipt()
    edit_json(
        author.root / ".sealrun/expected-receipt.json", lambda receipt: receipt["host"].update(machine="arm")
    )
    refusal(author, step, CheckFailed, "host.machine")
    author.receipt()
    refusal(author, lambda: authorize(clone, timedelta(hours=5)), BadInput, "at least 6 hours")
    refusal(
        author, lambda: authorize(clone, timedelta(days=29, hours=1)), CheckFailed, "too close to leaving"
    )

    slow = replace(clone, confirm=lambda question: author.clock.advance(timedelta(minutes=11)))
    refusal(author, lambda: authorize(slow), CannotTell, "too near by now")
    author.services.tsa.intercept = lambda request: Answer(404)
    refusal(author, step, CannotTell, "NO_TIMESTAMP=1")
    author.commit()
    author.push()
    refusal(author, step, CheckFailed, "HEAD is not the source commit")


def test_inputs_are_pinned_at_the_freeze_and_archived(tmp_path):
    files = study_files(
        compute='draws += float(self.inputs["offset"].read_text())',
        extra='[studies.coins.inputs.offset]\npath = "data/offset.txt"',
    )
    with new_author(tmp_path, files | {".gitignore": b"/data/\n"}) as author:
        (author.root / "data").mkdir()
        (author.root / "data/offset.txt").write_text("10")
        author.steps.freeze()
        author.authorize()
        author.await_pulse()
        (author.root / "data/offset.txt").write_text("11")
        assert "data/offset.txt has changed" in author.run().stderr
        (author.root / "data/offset.txt").unlink()
        assert author.run().returncode == 3
        (author.root / "data/offset.txt").write_text("10")
        draws = open_bundle(author.finish()).contents.outcomes["coins"].evidence["draw"]
    assert ((draws > 10) & (draws < 11)).all()
    assert [path.read_text() for path in author.out.glob("archive/*/offset.txt")] == ["10"]


def test_keys_are_private_stay_outside_the_repository_and_may_have_a_passphrase(author):
    assert "inside the repository" in attest("keygen", "--key", author.root / "deep/key.pem").stderr
    before = author.key.read_bytes()
    assert attest("keygen").returncode == 2
    assert author.key.read_bytes() == before

    author.key.unlink()
    os.environ["SEALRUN_KEY_PASSPHRASE"] = "correct horse"
    assert attest("keygen", "--passphrase", umask=0).stdout.startswith("ssh-ed25519 ")
    assert author.key.stat().st_mode & 0o777 == 0o600
    assert b"ENCRYPTED" in author.key.read_bytes()
    author.register()
    author.await_pulse()
    assert (
        "does not open with this passphrase"
        in author.run(env=os.environ | {"SEALRUN_KEY_PASSPHRASE": "no"}).stderr
    )
    silent = {name: value for name, value in os.environ.items() if name != "SEALRUN_KEY_PASSPHRASE"}
    assert "no terminal" in author.run(env=silent, start_new_session=True).stderr
    assert not author.pulse_was_read()
    author.finish()
