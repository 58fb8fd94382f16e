"""`make audit`: verify, rebuild, replay, compare the harness, and optionally sign the outcome."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from attest.audit.replay import Replay, replay_bundle
from attest.audit.verify import Trust, Verification, verify
from attest.bundle.manifest import statement
from attest.bundle.opened import Bundle
from attest.bundle.signature import Envelope, signer_pem
from attest.harness import harness_files, is_harness
from attest.records import Record, sha256
from bootstrap import names
from bootstrap.errors import CheckFailed
from bootstrap.image.lock import LOCK_PATH, read_lock
from bootstrap.repository import write_whole

AUDIT_PREDICATE = "urn:sealrun:audit:1"
MODULE_SUFFIXES = (".py", ".pyc", ".so")


class Audit(Record):
    version: Literal[1] = 1
    verification: Verification
    replay: Replay
    harness_differences: Sequence[str]
    """A doctored harness replays perfectly too, so these files need reading."""
    other_inputs: Sequence[str]
    """The image's inputs that this release does not pin. An author's archive can supply any file."""
    study_code: Sequence[str]
    """The files outside the harness that the run loaded, on the author's word."""
    other_code: Sequence[str]
    """The commit's remaining modules, so that an author cannot hide one by leaving it off that list."""

    @property
    def exit_code(self) -> int:
        return self.verification.exit_code if self.replay.matches else CheckFailed.exit_code


def audit(bundle: Bundle, trust: Trust, stores: Sequence[Path] = (), workers: int | None = None) -> Audit:
    loaded = bundle.contents.report.closure
    unloaded = bundle.origin.objects.entries(bundle.origin.start.commit).keys() - loaded.keys()
    return Audit(
        verification=verify(bundle, trust),
        replay=replay_bundle(bundle, stores, rebuild=True, workers=workers),
        harness_differences=harness_differences(bundle),
        other_inputs=other_inputs(bundle),
        study_code=[path for path in loaded if not is_harness(path)],
        other_code=sorted(
            path for path in unloaded if path.endswith(MODULE_SUFFIXES) and not is_harness(path)
        ),
    )


def harness_differences(bundle: Bundle) -> list[str]:
    source = bundle.origin.objects.files(bundle.origin.start.commit)
    ours, theirs = harness_files(), {path: content for path, content in source.items() if is_harness(path)}
    return [
        f"{'added' if path not in ours else 'removed' if path not in theirs else 'changed'}: {path}"
        for path in sorted(ours.keys() | theirs.keys())
        if ours.get(path) != theirs.get(path)
    ]


def other_inputs(bundle: Bundle) -> list[str]:
    theirs = read_lock(bundle.origin.objects.files(bundle.origin.start.commit)[LOCK_PATH])
    return sorted(
        item.file_name for item in set(theirs.inputs) - set(read_lock(harness_files()[LOCK_PATH]).inputs)
    )


def sign_audit(outcome: Audit, bundle: Bundle, key: Ed25519PrivateKey) -> Path:
    """Write the auditor's attestation of the bundle's manifest, and their public key, beside the bundle."""
    predicate = {"matches": outcome.replay.matches, **outcome.model_dump(mode="json")}
    payload = statement({names.MANIFEST: sha256(bundle.files[names.MANIFEST])}, AUDIT_PREDICATE, predicate)
    envelope = Envelope.sign(payload, key).to_bytes()
    stem = bundle.path.resolve().parent / f"audit-{sha256(envelope)[:12]}"
    write_whole(stem.with_suffix(".pem"), signer_pem(key.public_key()))
    write_whole(stem.with_suffix(".sigstore.json"), envelope)
    return stem.with_suffix(".sigstore.json")
