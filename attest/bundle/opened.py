"""Opens a bundle. Holding a `Bundle` means that its signature is good and that its files hold together."""

from dataclasses import dataclass
from pathlib import Path

from attest.bundle.contents import Contents, Origin, read_contents
from attest.bundle.files import read_folder
from attest.bundle.manifest import GET_ANOTHER, NewerFormat, verify_manifest
from attest.bundle.run import Failure
from attest.records import Files, parse_record
from bootstrap import names
from bootstrap.errors import BadInput, CheckFailed, TooEarly


@dataclass(frozen=True)
class Bundle:
    path: Path
    files: Files
    origin: Origin
    contents: Contents


def open_bundle(path: Path) -> Bundle:
    if path.is_dir() and not any((path / name).exists() for name in (names.MANIFEST, names.START)):
        inside = path / names.BUNDLE
        raise BadInput(
            f"{path} is not a bundle",
            advice=f"Name {inside}." if inside.is_dir() else "Name a bundle's folder.",
        )
    files = read_folder(path)
    try:
        origin = verify_manifest(files)
        if names.FAILURE in files:
            raise _failed_attempt(parse_record(Failure, files[names.FAILURE], names.FAILURE), origin)
        return Bundle(path, files, origin, read_contents(files, origin))
    except NewerFormat:
        raise
    except TooEarly as error:
        # A run can wait for better replies. Those in a bundle will never change.
        raise CheckFailed(
            "custody", f"the run began too early: {error.problem}", advice=GET_ANOTHER
        ) from error
    except BadInput as error:
        # Signed evidence that cannot be read is bad evidence.
        raise CheckFailed("format", error.problem, advice=GET_ANOTHER) from error


def _failed_attempt(failure: Failure, origin: Origin) -> CheckFailed:
    replay = f"attest replay --repository {origin.protocol.repository} --commit {origin.start.commit}"
    return CheckFailed(
        failure.check,
        f"this is the author's signed record of a failed attempt, with no result: {failure.problem}",
        expected=failure.expected,
        found=failure.found,
        advice=f"To see what the attempt would have given, run `{replay}`.",
    )
