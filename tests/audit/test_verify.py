"""`attest verify` on a real bundle, and on copies that someone has doctored."""

import base64
import json
import os
import random
import shutil
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from attest.audit.verify import Trust, verify
from attest.bundle.opened import open_bundle
from attest.bundle.signature import Envelope, signer_pem
from attest.rehearsal.services import Services
from attest.sources.timestamps import request_timestamp
from bootstrap.errors import BadInput, CheckFailed, SealrunError
from tests.support import bundles
from tests.support.author import attest
from tests.support.bundles import edit_json, resign
from tests.support.shared import unavailable

MANIFEST = "manifest.sigstore.json"


def failure(bundle):
    with pytest.raises(CheckFailed) as caught:
        open_bundle(bundle)
    return caught.value


def edit_statement(bundle, change):
    statement = json.loads(Envelope.parse((bundle / MANIFEST).read_bytes(), MANIFEST).payload)
    change(statement)
    key = bundles.key_of(bundle)
    (bundle / MANIFEST).write_bytes(Envelope.sign(json.dumps(statement).encode(), key).to_bytes())


def test_it_lists_every_check_and_needs_no_torch_engine_home_or_socket(rehearsal_bundle):
    script = """
import sys
sys.modules.update(torch=None, scipy=None, job=None, requests=None)
def forbid(event, arguments):
    assert not event.startswith(("socket.", "subprocess.")), event
sys.addaudithook(forbid)
from attest.cli.main import main
main()
"""
    command = [sys.executable, "-c", script, "verify", rehearsal_bundle, "--rehearsal", "--json"]
    done = subprocess.run(command, env={"HOME": "/nonexistent", "PATH": ""}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    standings = {check["check"]: check["standing"] for check in json.loads(done.stdout)["checks"]}
    assert {f"C{number}" for number in range(1, 15)} <= standings.keys()
    assert (standings["C2"], standings["C5"], standings["outcomes"]) == ("proved", "recorded", "not checked")


def test_a_rehearsal_passes_only_as_a_rehearsal(rehearsal_bundle):
    commit = open_bundle(rehearsal_bundle).origin.start.commit
    done = attest("verify", rehearsal_bundle, "--witnessed", commit, "--json")
    assert (done.returncode, json.loads(done.stdout)["verdict"]) == (1, "failed")
    assert "--rehearsal" in done.stderr
    with pytest.raises(CheckFailed, match="the commit that you saw"):
        verify(open_bundle(rehearsal_bundle), Trust(rehearsal=True, witnessed=commit[:12]))


def test_a_change_to_any_byte_of_any_file_fails(bundle):
    choose = random.Random(1)
    for path in sorted(path for path in bundle.rglob("*") if path.is_file()):
        original = path.read_bytes()
        positions = {0, len(original) - 1, choose.randrange(len(original))}
        if path.name == MANIFEST:
            # Its frame is the only part that no signature covers.
            positions |= {
                *range(130),
                *range(len(original) - 360, len(original)),
                *choose.sample(range(len(original)), 60),
            }
        edits = [original[:at] + bytes([original[at] ^ 1]) + original[at + 1 :] for at in positions]
        for edited in [*edits, original + b"\n", b""]:
            path.write_bytes(edited)
            with pytest.raises(SealrunError):
                open_bundle(bundle)
        path.write_bytes(original)
    open_bundle(bundle)


def test_it_names_all_missing_extra_and_changed_files_at_once(bundle):
    (bundle / "report.json").unlink()
    (bundle / "source/objects").unlink()
    (bundle / "studies/.hidden\x1b[2J").write_text("")
    (bundle / "beacon/pulse.json").write_text("{}")
    done = attest("verify", bundle, "--rehearsal")
    assert done.returncode == 1
    for line in (
        "missing: report.json",
        "missing: source/objects",
        "extra: studies/.hidden",
        "changed: beacon/pulse.json",
    ):
        assert line in done.stderr
    assert "\x1b" not in done.stderr


def test_another_key_is_refused_even_with_its_own_public_half(bundle):
    forger = Ed25519PrivateKey.generate()
    (bundle / "signer.pem").write_bytes(signer_pem(forger.public_key()))
    resign(bundle, forger)
    assert "not signed by the frozen signer" in str(failure(bundle))
    resign(bundle)
    assert "signer.pem is not" in str(failure(bundle))


def test_a_forged_signature_under_the_right_key_id_is_refused(bundle):
    genuine = Envelope.parse((bundle / MANIFEST).read_bytes(), MANIFEST)
    forged = Envelope.sign(genuine.payload, Ed25519PrivateKey.generate())
    (bundle / MANIFEST).write_bytes(Envelope(genuine.payload, genuine.key_id, forged.signature).to_bytes())
    assert failure(bundle).check == "signature"


def test_both_base64_alphabets_are_accepted(bundle):
    envelope = Envelope.parse((bundle / MANIFEST).read_bytes(), MANIFEST)
    (bundle / MANIFEST).write_bytes(envelope.to_bytes(base64.urlsafe_b64encode))
    assert open_bundle(bundle).origin.start.rehearsal


@pytest.mark.parametrize(
    ("file", "change", "check"),
    [
        ("start.json", lambda start: start.update(rehearsal=False), "rehearsal"),
        ("start.json", lambda start: start.update(image="sha256:" + "0" * 64), "C11"),
        ("start.json", lambda start: start.update(unknown=1), "format"),
        ("receipts/before.json", lambda receipt: receipt["host"].update(machine="arm"), "C11"),
        ("receipts/after.json", lambda receipt: receipt["recorded"].update(kernel="other"), "C11"),
        ("report.json", lambda report: report["closure"].update({"study.py": "0" * 40}), "C12"),
        ("report.json", lambda report: report["closure"].pop("bootstrap/__main__.py"), "C12"),
        ("report.json", lambda report: report["studies"]["coins"].update(decision="edge"), "report"),
        ("studies/coins/result.json", lambda result: result.update(seed="chosen"), "seed"),
        ("studies/coins/result.json", lambda result: result.update(evidence_sha256="0" * 64), "C13"),
        ("studies/coins/result.json", lambda result: result["layout"]["axes"]["coin"].pop(), "C13"),
        ("studies/coins/result.json", lambda result: result["preconditions"][0].update(figure=0), "format"),
        (
            "studies/coins/result.json",
            lambda result: result["preconditions"][0].update(figure=0, passed=False),
            "precondition",
        ),
        ("studies/coins/result.json", lambda result: result["findings"].update(meaning="More"), "report"),
        ("github/history.json", lambda index: index.update(server_time="2001-01-01T00:00:00Z"), "custody"),
        ("beacon/pulse.json", lambda reply: reply["pulse"].update(outputValue="AB" * 64), "C8"),
    ],
)
def test_the_author_cannot_sign_away_a_failed_check(bundle, file, change, check):
    edit_json(bundle / file, change)
    try:
        resign(bundle)
    except SealrunError as refused:
        found = getattr(refused, "check", "format")
    else:
        found = failure(bundle).check
    assert found == check


def places(value):
    """Each container in a JSON value, with each of its first keys."""
    keys = list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else []
    for key in keys[:20]:
        yield value, key
        yield from places(value[key])


def test_any_signed_value_gives_a_bundle_or_a_failed_check(bundle):
    choose = random.Random(2)
    odd = [
        None,
        True,
        -1,
        2**70,
        1e308,
        "",
        "\ud800",
        "0" * 40,
        "1970-01-01T00:00:00Z",
        "9999-12-31T23:59:59Z",
        [],
        {},
    ]
    refused = 0
    for path in sorted(set(bundle.rglob("*.json")) - {bundle / MANIFEST}):
        original = path.read_bytes()
        for _ in range(6):
            document = json.loads(original)
            container, key = choose.choice(list(places(document)))
            container[key] = choose.choice(odd)
            path.write_text(json.dumps(document))
            with suppress(SealrunError):  # Unless start.json is now past signing.
                resign(bundle)
            try:
                open_bundle(bundle)
            except CheckFailed:
                refused += 1
        path.write_bytes(original)
    assert refused > 30


def test_two_equal_receipts_must_still_be_the_authorized_one(bundle):
    for name in ("before", "after"):
        edit_json(bundle / f"receipts/{name}.json", lambda receipt: receipt["host"].update(machine="arm"))
    resign(bundle)
    assert "C11 failed: the runtime is not the authorized one" in str(failure(bundle))


def test_the_author_cannot_drop_or_add_a_study(bundle):
    (bundle / "studies/coins").rename(bundle / "studies/other")
    resign(bundle)
    assert failure(bundle).check == "C13"


def test_the_statement_must_describe_the_run_and_stay_inside_the_bundle(bundle):
    edit_statement(
        bundle, lambda statement: statement["predicate"]["buildDefinition"].pop("externalParameters")
    )
    assert failure(bundle).check == "manifest"
    edit_statement(
        bundle,
        lambda statement: statement["predicate"]["buildDefinition"].update(buildType="urn:sealrun:bundle:2"),
    )
    with pytest.raises(BadInput, match="newer Sealrun"):
        open_bundle(bundle)
    done = attest("verify", bundle, "--json")
    assert (done.returncode, json.loads(done.stdout)["verdict"]) == (2, None)
    edit_statement(bundle, lambda statement: statement["subject"][0].update(name="../outside"))
    assert "outside the bundle" in str(failure(bundle))


def sparse(path, size):
    with path.open("wb") as file:
        file.truncate(size)


@pytest.mark.parametrize(
    ("plant", "message"),
    [
        (lambda bundle: (bundle / "link").symlink_to("report.json"), "link"),
        (lambda bundle: (bundle / "link").symlink_to(bundle), "link"),
        (lambda bundle: os.mkfifo(bundle / "pipe"), "only plain files"),
        (lambda bundle: sparse(bundle / "report.json", 65 << 20), "64 MiB"),
        (lambda bundle: sparse(bundle / "huge", 3 << 30), "2 GiB"),
        (lambda bundle: (bundle / "a/b/c/d/e/f/g/h/i").mkdir(parents=True), "levels"),
        (lambda bundle: (bundle / MANIFEST).write_text('{"a": 1, "a": 2}'), "repeated"),
        (lambda bundle: (bundle / MANIFEST).write_text("[" * 100_000), "not valid JSON"),
        (lambda bundle: (bundle / MANIFEST).unlink(), "is missing"),
    ],
)
def test_hostile_folders_get_a_clear_refusal(bundle, plant, message):
    plant(bundle)
    assert message in str(failure(bundle))


def test_a_folder_that_is_no_bundle_is_bad_usage(bundle):
    assert attest("verify", bundle / "nothing").returncode == 2
    done = attest("verify", bundle.parent)
    assert (done.returncode, f"Name {bundle}" in done.stderr) == (2, True)


def test_the_timestamp_is_proved_only_under_a_root_that_the_auditor_trusts(rehearsal_bundle, tmp_path):
    def standing(*options):
        done = attest("verify", rehearsal_bundle, "--rehearsal", "--json", *options)
        return json.loads(done.stdout)["checks"][-1]["standing"] if done.returncode == 0 else done.returncode

    with Services(tmp_path) as strangers:
        (tmp_path / "other.pem").write_bytes(strangers.tsa.root_pem)
    assert standing() == "recorded"
    assert standing("--timestamp-root", rehearsal_bundle.parent / "timestamp-root.pem") == "proved"
    assert standing("--timestamp-root", tmp_path / "other.pem") == 1


def test_a_timestamp_from_after_the_pulse_proves_nothing(bundle, tmp_path):
    opened = open_bundle(bundle)
    with Services(tmp_path, start=opened.contents.custody.pulse.time) as services:
        commit = opened.origin.objects.read("commit", opened.origin.start.commit)
        (bundle / "timestamp.tsr").write_bytes(request_timestamp(services.endpoints, commit))
        roots = x509.load_pem_x509_certificates(services.tsa.root_pem)
    resign(bundle)
    with pytest.raises(CheckFailed, match="not before the pulse"):
        verify(open_bundle(bundle), Trust(rehearsal=True, timestamp_roots=roots))


def test_sign_checks_what_it_signs(bundle, tmp_path, monkeypatch):
    key = bundles.key_of(bundle).private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    (tmp_path / "key.pem").write_bytes(key)
    monkeypatch.setenv("SEALRUN_KEY", str(tmp_path / "key.pem"))
    signed = (bundle / MANIFEST).read_bytes()
    assert "signed already" in attest("sign", bundle).stderr
    (bundle / MANIFEST).unlink()
    assert attest("sign", bundle).returncode == 0
    assert (bundle / MANIFEST).read_bytes() == signed
    (bundle / MANIFEST).unlink()
    edit_json(bundle / "studies/coins/result.json", lambda result: result.update(seed="chosen"))
    assert "seed failed" in attest("sign", bundle).stderr


def test_cosign_verifies_the_manifest(bundle):
    if not shutil.which("cosign"):
        unavailable("cosign is not installed")
    command = (
        "cosign verify-blob-attestation --key signer.pem --insecure-ignore-tlog --type slsaprovenance1 "
        "--bundle manifest.sigstore.json report.json"
    )
    # Should cosign want the network, it finds only a closed port here.
    closed = dict.fromkeys(["HTTPS_PROXY", "HTTP_PROXY"], "http://127.0.0.1:9")
    environment = {"PATH": os.environ["PATH"], "HOME": str(bundle.parent), **closed}
    done = subprocess.run(command.split(), cwd=bundle, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    (bundle / "report.json").write_text("{}")
    assert subprocess.run(command.split(), cwd=bundle, env=environment, capture_output=True).returncode


def test_the_evidence_opens_with_numpy_alone(rehearsal_bundle):
    with np.load(rehearsal_bundle / "studies/coins/evidence.npz", allow_pickle=False) as evidence:
        assert evidence["axis.coin"].tolist() == ["a", "b", "c", "d"]
        assert (
            evidence["draw"] == open_bundle(rehearsal_bundle).contents.outcomes["coins"].evidence["draw"]
        ).all()
