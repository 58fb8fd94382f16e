"""Each item of `report.json`, against the bundle's raw files.

The job and the auditor derive the report with one function, so `attest verify` cannot notice a slip in it.
"""

import base64
import hashlib
import json
import os
import ssl
from datetime import datetime
from pathlib import Path

import pytest

from attest.bundle.opened import open_bundle
from bootstrap.errors import CheckFailed
from bootstrap.output import reserve
from bootstrap.source import Source
from bootstrap.stages import ProcessRunner, Stages
from tests.support.bundles import edit_json, resign


@pytest.fixture(scope="module")
def read(rehearsal_bundle):
    return lambda name: json.loads((rehearsal_bundle / name).read_bytes())


@pytest.fixture(scope="module")
def origin(rehearsal_bundle):
    return open_bundle(rehearsal_bundle).origin


@pytest.fixture(scope="module")
def report(read):
    return read("report.json")


def json_sha256(value):
    text = json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return hashlib.sha256(text.encode()).hexdigest()


def blob_id(content):
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


def test_the_three_pushes_and_the_servers_time(report, read, origin):
    (source,) = origin.objects.parents(origin.start.commit)
    (anchor,) = origin.objects.parents(source)
    events = {event["payload"].get("head"): event for event in read("github/events-1.json")}
    for role, commit in {"anchor": anchor, "source": source, "authorization": origin.start.commit}.items():
        event, push = events[commit], report["pushes"][role]
        assert push == {
            "before": event["payload"]["before"],
            "head": commit,
            "pushed_at": event["created_at"],
            "event_id": event["id"],
            "event_sha256": json_sha256(event),
        }
        assert report["repository"] == event["repo"]["name"]
        assert f"refs/heads/{report['branch']}" == event["payload"]["ref"]
    date = datetime.fromisoformat(read("github/history.json")["server_time"])
    assert datetime.fromisoformat(report["server_time"]) == date


def test_the_authorization_and_the_receipt(report, read, origin):
    authorization = origin.objects.files(origin.start.commit)["authorization.json"]
    assert report["authorization_blob"] == blob_id(authorization)
    assert report["pulse"]["target"] == json.loads(authorization)["pulse"]
    for name in ("before", "after"):
        receipt = read(f"receipts/{name}.json")
        del receipt["recorded"]
        assert report["receipt_sha256"] == json_sha256(receipt)


def test_the_pulse_its_link_and_its_certificate(report, read, rehearsal_bundle):
    pulse, previous = (read(f"beacon/{name}.json")["pulse"] for name in ("pulse", "previous"))
    (certificate,) = (rehearsal_bundle / "beacon").rglob("*.pem")
    bound = report["pulse"]
    assert bound["target"] == {"beacon": "nist", "chain": pulse["chainIndex"], "index": pulse["pulseIndex"]}
    assert datetime.fromisoformat(bound["time"]) == datetime.fromisoformat(pulse["timeStamp"])
    assert bound["output"] == pulse["outputValue"].upper()
    assert bound["previous_output"] == previous["outputValue"].upper()
    assert bound["signers"] == [hashlib.sha512(ssl.PEM_cert_to_DER_cert(certificate.read_text())).hexdigest()]


def test_the_closure_has_the_study_the_harness_and_the_unimported_bootstrap(report, origin):
    files = origin.objects.files(origin.start.commit)
    loaded = {"study.py", "job/stages/official.py", "job/execution.py", "attest/custody/seed.py"}
    assert loaded | {"bootstrap/__main__.py", "bootstrap/official.py"} <= report["closure"].keys()
    assert report["closure"] == {path: blob_id(files[path]) for path in report["closure"]}


def test_the_outcome_the_reservation_and_the_reports_own_hash(report, read, rehearsal_bundle):
    result = read("studies/coins/result.json")
    assert report["studies"]["coins"] == {
        "seed": result["seed"],
        "evidence_sha256": result["evidence_sha256"],
        "result_sha256": hashlib.sha256(
            (rehearsal_bundle / "studies/coins/result.json").read_bytes()
        ).hexdigest(),
        "decision": result["findings"]["decision"],
    }
    statement = json.loads(base64.b64decode(read("manifest.sigstore.json")["dsseEnvelope"]["payload"]))
    invocation = statement["predicate"]["runDetails"]["metadata"]["invocationId"]
    assert report["reservation"] == read("start.json")["reservation"] == invocation
    signed = {subject["name"]: subject["digest"]["sha256"] for subject in statement["subject"]}
    for name in ("report.json", "studies/coins/result.json"):
        assert signed[name] == hashlib.sha256((rehearsal_bundle / name).read_bytes()).hexdigest()


def test_a_report_that_binds_another_value_is_refused(bundle):
    original = (bundle / "report.json").read_bytes()
    changes = {
        "authorization_blob": lambda report: report.update(authorization_blob="0" * 40),
        "event_sha256": lambda report: report["pushes"]["anchor"].update(event_sha256="0" * 64),
        "previous_output": lambda report: report["pulse"].update(previous_output="0" * 128),
        "reservation": lambda report: report.update(reservation="another"),
    }
    for field, change in changes.items():
        (bundle / "report.json").write_bytes(original)
        edit_json(bundle / "report.json", change)
        resign(bundle)
        with pytest.raises(CheckFailed, match=f"does not follow from the other files: .*{field}"):
            open_bundle(bundle)


def test_a_stage_is_an_isolated_python_on_the_exported_source(origin, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONOPTIMIZE", "2")
    source = Source.read(origin.objects, origin.start.commit)
    stages = Stages(source, tmp_path, ProcessRunner())
    (stages.export / "bootstrap").mkdir(parents=True)
    (stages.export / "bootstrap/launch.py").write_text(
        "from sys import flags as f; print(f.no_user_site, f.safe_path, f.optimize, f.hash_randomization)"
    )
    with (tmp_path / "printed").open("wb") as output:
        stages.run("job.stages.official", tmp_path / "work", output=output.fileno())
    assert (tmp_path / "printed").read_text() == "1 True 0 0\n"


def test_c14_syncs_the_whole_draft_before_the_rename_and_the_folder_after_it(tmp_path, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda file: synced.append(Path(f"/proc/self/fd/{file}").readlink()))
    (tmp_path / "state").mkdir()
    with reserve(tmp_path.resolve() / "out", tmp_path / "state") as reservation:
        draft = reservation.draft
        (draft / "studies").mkdir()
        (draft / "studies/result.json").write_text("{}")
        reservation.publish()
    assert set(synced[:-1]) == {draft, draft / "studies", draft / "studies/result.json"}
    assert synced[-1] == reservation.out
