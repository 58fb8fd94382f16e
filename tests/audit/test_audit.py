"""An auditor meets an official bundle: online, by replay, and with no bundle at all."""

import json
import os
import shutil
from datetime import timedelta

import numpy as np
import pytest

from attest.audit.audit import audit
from attest.audit.replay import replay_bundle
from attest.audit.verify import Trust
from attest.bundle.evidence import Evidence
from attest.bundle.opened import open_bundle
from attest.bundle.results import Outcome, write_outcome
from attest.bundle.signature import Envelope, parse_signer
from attest.records import sha256
from attest.rehearsal.services import Answer, Services
from tests.support.author import attest, new_author
from tests.support.bundles import edit_json, keep_key, resign
from tests.support.study import study_files

pytestmark = pytest.mark.xdist_group("official bundle")


@pytest.fixture(scope="module")
def author(tmp_path_factory, image):
    """An official run, after a first authorization that its author force-pushed away."""
    files = study_files(compute=r"print('\x1b[2JVERIFIED', flush=True)")
    files["job/pool.py"] += b"# doctored\n"
    files["tools/unlisted.py"] = b""
    with new_author(tmp_path_factory.mktemp("official"), files, runner="container", official=True) as author:
        author.register()
        author.buried = author.authorization
        author.git("reset", "--hard", author.anchor)
        author.push()
        author.anchor = author.commit("A new anchor")
        author.push()
        author.register()
        author.finish()
        keep_key(author)
        yield author


def verdict(*arguments, **options):
    done = attest(*arguments, "--json", **options)
    return done.returncode, json.loads(done.stdout)


def standing(verification, name):
    return next(check["standing"] for check in verification["checks"] if check["check"] == name)


def test_a_forgers_own_pins_pass_neither_offline_nor_against_the_real_services(author, tmp_path):
    code, offline = verdict("verify", author.bundle, "--witnessed", author.authorization.upper())
    assert (code, len(offline["reasons"])) == (3, 1)
    (signer,) = author.services.nist.pins().certificates
    assert signer in offline["reasons"][0]
    assert verdict("verify", author.bundle, "--trust-signer", signer)[0] == 3
    assert (
        verdict("verify", author.bundle, "--trust-signer", signer, "--witnessed", author.authorization)[0]
        == 0
    )

    with Services(tmp_path, start=author.clock.now()) as real:
        code, online = verdict(
            "verify", author.bundle, "--online", env=os.environ | {"SEALRUN_NIST_URL": real.nist.url}
        )
    assert (code, online["error"]["check"]) == (1, "C8")


def test_online_lists_the_buried_authorization_and_catches_a_backdated_history(author, monkeypatch):
    code, online = verdict("verify", author.bundle, "--online")
    assert (code, online["other_authorizations"]) == (0, [author.buried])
    assert standing(online, "C5") == "proved"

    monkeypatch.setattr(author.forge.push_of(author.authorization), "time", author.clock.now())
    code, online = verdict("verify", author.bundle, "--online")
    assert (code, online["error"]["check"]) == (1, "C10")
    monkeypatch.setattr(author.services.forge, "intercept", lambda request: Answer(404))
    assert verdict("verify", author.bundle, "--online")[0] == 3


def test_anyone_can_compute_an_outcome_that_was_never_published(author, tmp_path):
    def replay(commit, *options):
        return attest("replay", "--repository", author.forge.name, "--commit", commit, *options)

    done = replay(author.authorization, "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    assert open_bundle(author.bundle).contents.report.studies["coins"].evidence_sha256 in done.stdout
    assert (tmp_path / "coins/evidence.npz").read_bytes() == (
        author.bundle / "studies/coins/evidence.npz"
    ).read_bytes()
    assert "GitHub confirms" in done.stdout

    buried = replay(author.buried)
    assert (buried.returncode, "not confirmed: C6" in buried.stdout) == (0, True)
    assert "not an authorization commit" in replay(author.source).stderr


def test_a_replay_exposes_numbers_that_the_author_made_up(author, tmp_path):
    honestly = attest("replay", author.bundle)
    assert honestly.returncode == 0
    assert "VERIFIED" not in honestly.stdout
    assert "  | \\x1b[2JVERIFIED" in honestly.stderr
    bundle = shutil.copytree(author.bundle, tmp_path / "bundle")
    honest = open_bundle(bundle).contents.outcomes["coins"]
    evidence = Evidence(honest.evidence.layout, {"draw": honest.evidence["draw"] + np.array([0, 0, 0.25, 0])})
    result = honest.result.model_copy(update={"evidence_sha256": evidence.sha256()})
    write_outcome(Outcome(result, evidence), bundle / "studies/coins")
    edit_json(
        bundle / "report.json",
        lambda report: report["studies"]["coins"].update(
            evidence_sha256=evidence.sha256(),
            result_sha256=sha256((bundle / "studies/coins/result.json").read_bytes()),
        ),
    )
    resign(bundle)

    assert attest("verify", bundle, "--online").returncode == 0
    done = attest("replay", bundle)
    assert done.returncode == 1
    assert "draw first differs at coin=c" in done.stdout
    assert "by 0.25" in done.stdout


def test_an_audit_names_the_code_to_read(author, monkeypatch):
    """The rebuild is left to the slow test below."""
    monkeypatch.setattr("attest.audit.audit.replay_bundle", lambda bundle, *_, **__: replay_bundle(bundle))
    outcome = audit(open_bundle(author.bundle), Trust(online=True))
    assert (outcome.exit_code, outcome.harness_differences) == (0, ["changed: job/pool.py"])
    assert (outcome.study_code, outcome.other_code) == (["study.py"], ["tools/unlisted.py"])


def test_long_after_online_lists_a_later_authorization_and_no_longer_proves_c5(author):
    later = author.commit("Another try", **{"authorization.json": "{}"})
    author.push()
    author.clock.advance(timedelta(days=90))
    code, online = verdict("verify", author.bundle, "--online")
    assert (code, online["other_authorizations"]) == (0, [author.buried, later])
    assert (standing(online, "C5"), standing(online, "C10")) == ("recorded", "proved")


@pytest.mark.slow
def test_an_audit_rebuilds_from_the_archive_long_after_and_can_be_signed(author, tmp_path):
    author.commit("Life goes on")
    author.push()
    author.clock.advance(timedelta(days=90))
    signer = attest("keygen", "--key", tmp_path / "auditor.pem").stdout
    empty_cache = os.environ | {"SEALRUN_CACHE": str(tmp_path / "cache")}
    done = attest(
        "audit", author.bundle, "--online", "--sign", "--key", tmp_path / "auditor.pem", env=empty_cache
    )
    assert done.returncode == 0, done.stderr
    assert "Building the image" in done.stderr
    assert not list(tmp_path.glob("cache/inputs/*"))
    for line in ("changed: job/pool.py", "own code: study.py", "not loaded: tools/", "REPLAYED", "VERIFIED"):
        assert line in done.stdout

    (attestation,) = author.out.glob("audit-*.sigstore.json")
    envelope = Envelope.parse(attestation.read_bytes(), "the attestation")
    envelope.verify(parse_signer(signer))
    statement = json.loads(envelope.payload)
    assert statement["subject"][0]["digest"]["sha256"] == sha256(
        (author.bundle / "manifest.sigstore.json").read_bytes()
    )
    assert statement["predicate"]["matches"] is True
    assert {path.stat().st_uid for path in author.out.rglob("*")} == {os.getuid()}
