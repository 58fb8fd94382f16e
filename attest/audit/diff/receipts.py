"""Compares two runtime receipts, field by field."""

from collections.abc import Iterator, Mapping, Set
from pathlib import Path

from pydantic import JsonValue

from attest.audit.diff.documents import read_json
from attest.audit.diff.topics import Topic
from attest.bundle.files import MAX_JSON_BYTES
from attest.differences import differences
from bootstrap.errors import BadInput

Fields = Mapping[str, JsonValue]


def read_receipt(path: Path) -> Fields:
    """Read loosely, so that a receipt with a missing or an added field can be compared too."""
    with path.open("rb") as file:
        document = read_json(file.read(MAX_JSON_BYTES + 1), str(path))
    if not isinstance(document, dict) or not any(
        isinstance(document.get(part), dict) for part in ("image", "host")
    ):
        raise BadInput(
            f"{path} is JSON, but not a runtime receipt",
            advice="A bundle has its receipts in receipts/. To compare its other files, name the bundle.",
        )
    return document


def compare_receipts(left: Fields, right: Fields) -> list[Topic]:
    def under(keys: Set[str]) -> Iterator[str]:
        a, b = ({key: value for key, value in side.items() if key in keys} for side in (left, right))
        return map(str, differences(a, b))

    return [
        Topic("software", under({*left, *right} - {"host", "recorded"})),
        Topic("host", under({"host"})),
        Topic("kernel and microcode (recorded only)", under({"recorded"})),
    ]
