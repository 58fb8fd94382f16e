"""Bundles for tests: one real rehearsal, and ways to doctor a copy of it."""

import json
import shutil
import tempfile
from pathlib import Path

import pytest

from attest.bundle import manifest
from attest.bundle.contents import Origin
from attest.bundle.files import read_folder
from attest.bundle.signature import Envelope, unlock
from bootstrap.key import KeyFile
from tests.support.author import new_author

_keys = {}


def keep_key(author):
    """Remember an author's key, so that `resign` can play a dishonest author."""
    _keys[author.authorization] = unlock(KeyFile.read(author.key))


def key_of(bundle):
    return _keys[json.loads((bundle / "start.json").read_bytes())["commit"]]


def resign(bundle, key=None):
    """Sign whatever is in the folder now, with none of the signing stage's checks."""
    files = read_folder(bundle)
    origin = Origin.read(files)
    payload = manifest._provenance(manifest._digests(files), origin)
    envelope = Envelope.sign(payload, key or key_of(bundle))
    (bundle / "manifest.sigstore.json").write_bytes(envelope.to_bytes())


def edit_json(path, change):
    document = json.loads(path.read_bytes())
    change(document)
    path.write_text(json.dumps(document))


@pytest.fixture(scope="session")
def rehearsal_bundle(tmp_path_factory):
    """Shared by many tests: take `bundle` for a copy to change."""
    folder = tmp_path_factory.mktemp("rehearsal")
    with tempfile.TemporaryDirectory() as scratch, new_author(Path(scratch)) as author:
        author.freeze()
        author.receipt()
        author.authorization, due = author.steps.authorize()
        author.steps.await_pulse(due)
        author.steps.bootstrap("official-run", f"--out={folder}")
        keep_key(author)
        (folder / "timestamp-root.pem").write_bytes(author.services.tsa.root_pem)
    return folder / "bundle"


@pytest.fixture
def bundle(rehearsal_bundle, tmp_path):
    return shutil.copytree(rehearsal_bundle, tmp_path / "copy" / "bundle")
