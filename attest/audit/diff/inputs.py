"""Tells what two arguments name, reads them, and hands them to the comparison for their kind."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from attest.audit.diff.archives import SavedImage, read_archive
from attest.audit.diff.bundles import compare_bundles
from attest.audit.diff.images import HeldImage, compare_images
from attest.audit.diff.receipts import compare_receipts, read_receipt
from attest.audit.diff.results import compare_results
from attest.audit.diff.topics import Topic, as_line
from attest.bundle.files import read_folder
from attest.bundle.results import EVIDENCE_FILE, RESULT_FILE
from attest.records import Files
from bootstrap import names
from bootstrap.errors import BadInput, SealrunError


class Kind(StrEnum):
    BUNDLE = "a bundle"
    STUDY = "a study's folder"
    STUDIES = "a folder of studies"
    RECEIPT = "a receipt"
    IMAGE = "an image"


@dataclass(frozen=True)
class _Input:
    kind: Kind
    path: Path
    held: HeldImage | None = None

    def files(self) -> Files:
        try:
            return read_folder(self.path)
        except SealrunError as error:
            raise BadInput(f"{self.path} cannot be read: {error.problem}") from error

    def image(self) -> SavedImage:
        return self.held.read() if self.held else read_archive(self.path, str(self.path))


def compare(left: str, right: str, everything: bool = False) -> list[Topic]:
    """The topics, with the weightiest first. What cannot be read or compared is BadInput."""
    try:
        return _compare(_identify(left), _identify(right), everything)
    except SealrunError as error:
        raise BadInput(as_line(error.problem), advice=as_line(error.advice)) from error


def _compare(a: _Input, b: _Input, everything: bool) -> list[Topic]:
    if a.kind != b.kind:
        inside = f" A bundle has its parts in {names.STUDIES}/ and receipts/." * (
            Kind.BUNDLE in (a.kind, b.kind)
        )
        raise BadInput(
            f"{a.path} is {a.kind}, but {b.path} is {b.kind}", advice=f"Name two of a kind.{inside}"
        )
    match a.kind:
        case Kind.BUNDLE:
            return compare_bundles(a.files(), b.files(), everything)
        case Kind.STUDY | Kind.STUDIES:
            return compare_results(a.files(), b.files())
        case Kind.RECEIPT:
            return compare_receipts(read_receipt(a.path), read_receipt(b.path))
        case Kind.IMAGE:
            first = a.image()
            return compare_images(first, first if (a.held or a.path) == (b.held or b.path) else b.image())


def _identify(name: str) -> _Input:
    path = Path(name)
    if name and path.is_dir():
        return _Input(_folder_kind(path), path)
    if not name or not path.exists():
        return _Input(Kind.IMAGE, path, HeldImage.find(name))
    if not path.is_file():
        raise BadInput(f"{path} is a pipe or a device", advice="Save it as a file first.")
    if path.name in (EVIDENCE_FILE, RESULT_FILE):
        raise BadInput(
            f"{path} is only a part of a study's results", advice=f"Name its folder, {path.parent}."
        )
    with path.open("rb") as file:
        is_json = path.suffix.lower() == ".json" or file.read(64).lstrip().startswith(b"{")
    return _Input(Kind.RECEIPT if is_json else Kind.IMAGE, path)


def _folder_kind(path: Path) -> Kind:
    if any((path / name).exists() for name in (names.MANIFEST, names.START, names.OBJECTS)):
        return Kind.BUNDLE
    if any((path / name).exists() for name in (RESULT_FILE, EVIDENCE_FILE)):
        return Kind.STUDY
    if any(path.glob(f"*/{RESULT_FILE}")):
        return Kind.STUDIES
    inside = path / names.BUNDLE
    raise BadInput(
        f"{path} is neither a bundle nor a study's folder",
        advice=f"Name {inside}."
        if inside.is_dir()
        else f"Name a folder with {names.START} or {RESULT_FILE}.",
    )
