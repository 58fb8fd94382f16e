"""The manifest: an in-toto statement whose subjects are all the other files of a bundle."""

from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath

from pydantic import BaseModel, JsonValue

from attest.bundle.contents import Origin, read_contents
from attest.bundle.files import read_folder, required
from attest.bundle.signature import Envelope, parse_signer, signer_pem, unlock
from attest.image.sbom import bill_of_materials
from attest.records import Files, Sha256, canonical, parse_record, sha256
from bootstrap import names
from bootstrap.errors import BadInput, CheckFailed
from bootstrap.image.lock import LOCK_PATH, read_lock
from bootstrap.key import KeyFile
from bootstrap.objects import write_files

PROVENANCE = "https://slsa.dev/provenance/v1"
BUILD_TYPE = "urn:sealrun:bundle:"
BUNDLE_VERSION = "1"

GET_ANOTHER = "Do not rely on this copy. Get the bundle from its author again."


class NewerFormat(BadInput):
    """This release cannot read the bundle, so it says nothing for or against it."""


class _Digest(BaseModel):
    sha256: Sha256


class _Subject(BaseModel):
    name: str
    digest: _Digest


class _Definition(BaseModel):
    buildType: str  # noqa: N815


class _Predicate(BaseModel):
    buildDefinition: _Definition  # noqa: N815


class _Claims(BaseModel):
    """What is needed of a statement before its signer is known."""

    subject: Sequence[_Subject]
    predicate: _Predicate


def statement(digests: Mapping[str, str], predicate_type: str, predicate: JsonValue) -> bytes:
    return canonical(
        {
            "_type": "https://in-toto.io/Statement/v1",
            "subject": [{"name": name, "digest": {"sha256": digests[name]}} for name in sorted(digests)],
            "predicateType": predicate_type,
            "predicate": predicate,
        }
    )


def sign_bundle(folder: Path, key_file: KeyFile) -> None:
    """Check and re-hash a finished run, or the record of a failed one, and write its manifest."""
    files = read_folder(folder)
    if names.MANIFEST in files:
        raise BadInput(f"{folder} is signed already", advice="Check it with `attest verify`.")
    origin = Origin.read(files)
    key = unlock(key_file, origin.protocol.signer)
    added = {names.SIGNER: signer_pem(key.public_key())}
    if names.FAILURE not in files:
        read_contents(files, origin)
    if origin.start.image:
        added[names.BILL_OF_MATERIALS] = bill_of_materials(
            read_lock(origin.objects.files(origin.start.commit)[LOCK_PATH])
        )
    payload = _provenance(_digests(files | added), origin)
    write_files(added | {names.MANIFEST: Envelope.sign(payload, key).to_bytes()}, folder)


def verify_manifest(files: Files) -> Origin:
    """The files are exactly those that the frozen source's signer signed."""
    envelope = Envelope.parse(required(files, names.MANIFEST), names.MANIFEST)
    claims = parse_record(_Claims, envelope.payload, "the manifest's statement")
    digests = _digests(files)
    _check_subjects({subject.name: subject.digest.sha256 for subject in claims.subject}, digests)
    _check_version(claims.predicate.buildDefinition.buildType)
    origin = Origin.read(files)
    signer = parse_signer(origin.protocol.signer)
    envelope.verify(signer)
    if required(files, names.SIGNER) != signer_pem(signer):
        raise CheckFailed("signature", f"{names.SIGNER} is not the frozen signer's key", advice=GET_ANOTHER)
    if envelope.payload != _provenance(digests, origin):
        raise CheckFailed(
            "manifest", "the manifest's statement does not describe this run", advice=GET_ANOTHER
        )
    return origin


def _digests(files: Files) -> dict[str, str]:
    return {name: sha256(content) for name, content in files.items() if name != names.MANIFEST}


def _provenance(digests: Mapping[str, str], origin: Origin) -> bytes:
    start, protocol = origin.start, origin.protocol
    dependencies: list[JsonValue] = [{"name": "authorization", "digest": {"gitCommit": start.commit}}]
    if start.image:
        dependencies.append({"name": "image", "digest": {"sha256": start.image.removeprefix("sha256:")}})
    predicate: JsonValue = {
        "buildDefinition": {
            "buildType": BUILD_TYPE + BUNDLE_VERSION,
            "externalParameters": {
                "repository": protocol.repository,
                "branch": protocol.branch,
                "rehearsal": start.rehearsal,
            },
            "resolvedDependencies": dependencies,
        },
        "runDetails": {
            "builder": {"id": "urn:sealrun:bootstrap"},
            "metadata": {"invocationId": start.reservation},
        },
    }
    return statement(digests, PROVENANCE, predicate)


def _check_subjects(signed: Mapping[str, str], found: Mapping[str, str]) -> None:
    for name in signed:
        if name.startswith("/") or ".." in PurePosixPath(name).parts:
            raise CheckFailed(
                "files", f"the manifest names {name}, which is outside the bundle", advice=GET_ANOTHER
            )
    problems = [
        *(f"missing: {name}" for name in sorted(signed.keys() - found.keys())),
        *(f"extra: {name}" for name in sorted(found.keys() - signed.keys())),
        *(f"changed: {name}" for name in sorted(signed.keys() & found.keys()) if signed[name] != found[name]),
    ]
    if problems:
        raise CheckFailed(
            "files", "\n    ".join(["the files are not those of the manifest", *problems]), advice=GET_ANOTHER
        )


def _check_version(build_type: str) -> None:
    version = build_type.removeprefix(BUILD_TYPE)
    if version.isdecimal() and version != BUNDLE_VERSION:
        raise NewerFormat(
            f"this bundle has format version {version}", advice="Check it with a newer Sealrun."
        )
