"""A study's folder: `result.json` and `evidence.npz`."""

import io
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import JsonValue

from attest.bundle.evidence import Array, Evidence, Layout
from attest.bundle.findings import Findings, Gate
from attest.records import Record, Sha256, parse_record, readable
from bootstrap.errors import BadInput, CheckFailed

RESULT_FILE = "result.json"
EVIDENCE_FILE = "evidence.npz"
AXIS_PREFIX = "axis."


class Result(Record):
    version: Literal[1] = 1
    seed: str
    plan: dict[str, JsonValue]
    preconditions: Sequence[Gate]
    bindings: dict[str, JsonValue]
    layout: Layout
    evidence_sha256: Sha256
    findings: Findings


@dataclass(frozen=True)
class Outcome:
    result: Result
    evidence: Evidence


def write_outcome(outcome: Outcome, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    members = dict(outcome.evidence.arrays) | _axis_arrays(outcome.evidence.layout)
    with zipfile.ZipFile(folder / EVIDENCE_FILE, "w") as archive:
        for name in sorted(members):
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, members[name], allow_pickle=False)
    (folder / RESULT_FILE).write_bytes(readable(outcome.result))


def parse_outcome(result_json: bytes, evidence_npz: bytes) -> Outcome:
    """Read a study's two files, and check the evidence against its layout and its hash (C13)."""
    result = parse_record(Result, result_json, RESULT_FILE)
    arrays = _parse_npz(evidence_npz)
    for name, labels in result.layout.axes.items():
        stored = arrays.pop(AXIS_PREFIX + name, None)
        if stored is None or stored.shape != (len(labels),) or stored.tolist() != list(labels):
            raise CheckFailed(
                "C13", f"the labels of the axis {name} are not those that {RESULT_FILE} declares"
            )
    evidence = Evidence(result.layout, arrays)
    if (found := evidence.sha256()) != result.evidence_sha256:
        raise CheckFailed(
            "C13", "the evidence has another hash", expected=result.evidence_sha256, found=found
        )
    return Outcome(result, evidence)


def _axis_arrays(layout: Layout) -> dict[str, Array]:
    return {AXIS_PREFIX + name: np.array(labels, dtype=str) for name, labels in layout.axes.items()}


def _parse_npz(data: bytes) -> dict[str, Array]:
    """Unlike `numpy.load`, this takes no more memory than the file has bytes, whatever its headers claim."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = archive.infolist()
            if any(member.compress_type != zipfile.ZIP_STORED for member in members):
                raise ValueError("a member is compressed")
            if sum(member.file_size for member in members) > len(data):
                raise ValueError("its members overlap")
            arrays = {
                member.filename.removesuffix(".npy"): _parse_npy(archive.read(member)) for member in members
            }
            if len(arrays) != len(members):
                raise ValueError("a member is repeated")
    except Exception as error:  # zipfile and numpy raise a dozen kinds on damaged bytes
        raise BadInput(f"{EVIDENCE_FILE} cannot be read: {error}") from error
    return arrays


def _parse_npy(data: bytes) -> Array:
    stream = io.BytesIO(data)
    np.lib.format.read_magic(stream)
    shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(stream)
    values = np.frombuffer(data, dtype, offset=stream.tell())
    if values.size != prod(shape):
        raise ValueError("an array's header does not match its size")
    return values.reshape(shape, order="F" if fortran_order else "C")
