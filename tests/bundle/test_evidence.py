"""C13, the evidence hash, and the study's files."""

import io
import json
import zipfile
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from attest.bundle.comparison import compare_arrays
from attest.bundle.results import parse_outcome, write_outcome
from attest.bundle.signature import Envelope, pre_authentication_encoding
from bootstrap.errors import BadInput, CheckFailed, SealrunError
from job.execution import on_processes, run_study
from job.study import Evidence, Findings, Layout, Measure, Plan, Seed, Study
from tests.support.shared import shared_data

LAYOUT = Layout(
    axes={"row": ["a", "b", "c"], "arm": ["x", "y"]}, measures={"value": Measure(axes=["row", "arm"])}
)
VALUES = np.arange(6.0).reshape(3, 2)


class Counting(Study[Plan]):
    shard_size = 2

    def layout(self):
        return LAYOUT

    def compute(self, rows):
        return {"value": VALUES[rows.start : rows.stop]}

    def decide(self, evidence):
        return Findings(decision=f"sum {evidence['value'].sum()}")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outcome")
    write_outcome(run_study(Counting(Plan(), Seed("1")), on_processes(1)), folder)
    return (folder / "result.json").read_bytes(), (folder / "evidence.npz").read_bytes()


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({}, "missing or extra"),
        ({"value": VALUES, "bonus": VALUES}, "missing or extra"),
        ({"value": VALUES[:2]}, "wrong shape"),
        ({"value": np.vstack([VALUES, VALUES[:1]])}, "wrong shape"),
        ({"value": VALUES.astype("float32")}, "wrong shape or type"),
        ({"value": np.where(VALUES == 3, np.inf, VALUES)}, "not finite at row=b, arm=y"),
    ],
)
def test_c13_refuses_arrays(arrays, message):
    with pytest.raises(CheckFailed, match=f"C13 failed: .*{message}"):
        Evidence(LAYOUT, arrays)


@pytest.mark.parametrize(("labels", "message"), [(["a", "b", "a"], "repeats 'a'"), ([], "is empty")])
def test_c13_refuses_identities(labels, message):
    layout = LAYOUT.model_copy(update={"axes": {**LAYOUT.axes, "row": labels}})
    with pytest.raises(CheckFailed, match=message):
        Evidence(layout, {"value": VALUES[: len(labels)]})


def test_c13_refuses_a_shard_that_would_broadcast():
    class Lazy(Counting):
        def compute(self, rows):
            return {"value": VALUES[:1]}

    with pytest.raises(CheckFailed, match="C13"):
        run_study(Lazy(Plan(), Seed("1")), on_processes(2))


def test_the_hash_sees_values_signs_and_labels_but_not_memory_order():
    original = Evidence(LAYOUT, {"value": VALUES}).sha256()
    assert Evidence(LAYOUT, {"value": np.asfortranarray(VALUES)}).sha256() == original
    signed = {"value": np.where(VALUES == 0, -0.0, VALUES)}
    assert Evidence(LAYOUT, signed).sha256() != original
    assert "0.0 against -0.0" in next(compare_arrays(LAYOUT, {"value": VALUES}, signed))
    relabelled = LAYOUT.model_copy(update={"axes": {**LAYOUT.axes, "arm": ["y", "x"]}})
    assert Evidence(relabelled, {"value": VALUES}).sha256() != original


def test_an_outcome_reads_back(files):
    outcome = parse_outcome(*files)
    assert (outcome.evidence["value"] == VALUES).all()
    assert outcome.result.findings.decision == "sum 15.0"


def test_the_labels_in_the_archive_must_be_the_declared_ones(files):
    archive = io.BytesIO()
    np.savez(archive, value=VALUES, **{"axis.row": ["a", "c", "b"], "axis.arm": ["x", "y"]})
    with pytest.raises(CheckFailed, match="labels of the axis row"):
        parse_outcome(files[0], archive.getvalue())


def test_an_archive_cannot_claim_memory_or_run_code(files):
    compressed, pickled, boastful = io.BytesIO(), io.BytesIO(), io.BytesIO()
    np.savez_compressed(compressed, value=VALUES)
    np.savez(pickled, value=np.array([{}]))
    with zipfile.ZipFile(boastful, "w") as archive, archive.open("value.npy", "w") as member:
        np.lib.format.write_array_header_1_0(
            member, {"descr": "<f8", "fortran_order": False, "shape": (10**12,)}
        )
    for archive in (compressed, pickled, boastful):
        with pytest.raises(BadInput, match="cannot be read"):
            parse_outcome(files[0], archive.getvalue())


@given(st.integers(0, 1), st.floats(0, 1), st.integers(0, 8), st.binary(max_size=8))
def test_a_damaged_outcome_gives_the_same_evidence_or_a_clear_error(files, which, where, cut, inserted):
    damaged, at = list(files), int(where * len(files[which]))
    damaged[which] = files[which][:at] + inserted + files[which][at + cut :]
    with suppress(SealrunError):
        assert (parse_outcome(*damaged).evidence["value"] == VALUES).all()


@given(st.text(), st.text(), st.text())
def test_any_envelope_is_exact_or_refused(payload, key_id, signature):
    data = json.dumps(
        {"dsseEnvelope": {"payload": payload, "signatures": [{"keyid": key_id, "sig": signature}]}}
    )
    with pytest.raises(BadInput):
        Envelope.parse(data.encode(), "it")
    envelope = Envelope(payload.encode(), key_id, signature.encode())
    assert Envelope.parse(envelope.to_bytes(), "it") == envelope


def test_the_signed_bytes_are_those_of_the_dsse_specification():
    vector = json.loads(shared_data("public/dsse-spec-vector.json").read_text())
    assert (
        pre_authentication_encoding(vector["envelope"]["payloadType"], b"hello world")
        == vector["pae"].encode()
    )
