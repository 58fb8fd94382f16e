"""Compares two evidence files, either of which may be damaged or doctored."""

import io
import zipfile
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from attest.audit.diff.documents import first_difference, only_in
from attest.bundle.comparison import compare_arrays
from attest.bundle.evidence import Array, Layout
from attest.bundle.files import MAX_TOTAL_BYTES
from attest.bundle.results import AXIS_PREFIX, EVIDENCE_FILE
from bootstrap.errors import BadInput


def compare_evidence(left: bytes, right: bytes, layouts: Sequence[Layout]) -> list[str]:
    """At least one line, unless the bytes are the same. `layouts` are those that the two results declare."""
    if left == right:
        return []
    try:
        lines = list(_compare(_salvage(left, "A"), _salvage(right, "B"), layouts))
    except BadInput as error:
        return [f"{EVIDENCE_FILE}: {first_difference(left, right)} ({error.problem})"]
    return lines or [f"{EVIDENCE_FILE}: {first_difference(left, right)} (the values are the same)"]


def _compare(
    left: Mapping[str, Array], right: Mapping[str, Array], layouts: Sequence[Layout]
) -> Iterator[str]:
    for name in sorted(left.keys() | right.keys(), key=lambda name: (not name.startswith(AXIS_PREFIX), name)):
        if name not in left or name not in right:
            yield only_in(name, left.get(name))
            continue
        a, b = left[name], right[name]
        if a.dtype.kind == b.dtype.kind == "U" and a.ndim == b.ndim == 1:
            yield from _first_label(name, a, b)
        elif (a.dtype, a.shape) != (b.dtype, b.shape):
            yield f"{name}: {a.dtype} {a.shape} != {b.dtype} {b.shape}"
        elif a.tobytes() != b.tobytes():
            yield from _first_record(name, a, b, layouts)


def _first_label(name: str, left: Array, right: Array) -> Iterator[str]:
    if len(left) != len(right):
        yield f"{name}: {len(left):,} labels != {len(right):,} labels"
    shared = min(len(left), len(right))
    for at in np.flatnonzero(left[:shared] != right[:shared])[:1]:
        yield f"{name}: label {at + 1:,} is the first to differ: {left[at].item()!r} != {right[at].item()!r}"


def _first_record(name: str, left: Array, right: Array, layouts: Sequence[Layout]) -> list[str]:
    for layout in layouts:
        measure = layout.measures.get(name)
        if measure and (measure.dtype, layout.shape(name)) == (str(left.dtype), left.shape):
            alone = layout.model_copy(update={"measures": {name: measure}})
            with np.errstate(invalid="ignore"):
                return list(compare_arrays(alone, {name: left}, {name: right}))
    return [f"{name}: the values differ, and fit no declared layout"]


def _salvage(data: bytes, side: str) -> dict[str, Array]:
    """Unlike the verifier, this reads arrays that fail their checksum or were saved compressed."""
    arrays = {}
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = archive.infolist()
            if sum(member.file_size for member in members) > MAX_TOTAL_BYTES:
                raise ValueError(f"its arrays are over the limit of {MAX_TOTAL_BYTES >> 30} GiB")
            for member in members:
                if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    raise ValueError("numpy does not compress in that way")
                del member.CRC
                with archive.open(member) as stream:
                    array = np.lib.format.read_array(stream, allow_pickle=False)
                if array.size > member.file_size:
                    raise ValueError("an array's header does not match its size")
                arrays[member.filename.removesuffix(".npy")] = array
    except Exception as error:  # zipfile and numpy raise a dozen kinds on damaged bytes
        raise BadInput(f"{side} cannot be read: {error}") from error
    return arrays
