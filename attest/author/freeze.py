"""`make freeze`: records the anchor and the changed paths, and pushes the source commit."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import tomlkit

from attest.author.clone import Clone
from attest.author.preflight import preflight
from attest.bundle.signature import signer_line
from attest.console import note
from attest.custody.commits import changed_paths, verify_source
from attest.custody.pushes import check_authorizable
from attest.image.requirements import uncovered
from attest.protocol import Protocol, parse_protocol, read_protocol
from bootstrap import names
from bootstrap.errors import BadInput
from bootstrap.image.lock import LOCK_PATH, read_lock
from bootstrap.image.store import file_sha256
from bootstrap.output import Attempts
from bootstrap.source import Source, is_authorization

PRIVATE_KEY = re.compile(rb"^-----BEGIN [A-Z ]*PRIVATE KEY-----\r?$", re.MULTILINE)


def freeze(clone: Clone, *, abandon: bool = False) -> str:
    """Returns the source commit."""
    repository = clone.repository
    protocol = read_protocol(repository.root)
    name = clone.origin(protocol)
    signer = signer_line(clone.public_key(protocol.signer))
    anchor = clone.public_tip(name, protocol.branch)
    if not abandon:
        _check_none_waiting(clone, anchor)

    commit, text = _draft(clone, protocol, name, signer, anchor)
    objects = repository.objects(commit)
    frozen = verify_source(objects, commit).protocol
    paths = changed_paths(objects.entries(anchor), objects.entries(commit))
    _check_files(objects.files(commit), paths, frozen)
    with preflight(clone, Source.read(objects, commit), frozen) as checks:
        check_authorizable(checks.probe(), name, protocol.branch, anchor)
        checks.trial()

    note(f"  The source commit {commit[:12]} follows the anchor {anchor[:12]} and changes:")
    for path in paths:
        note(f"    {path}")
    clone.confirm(f"Push it to {name}, branch {protocol.branch}?")
    for outdated in (names.PUSH_HOLD, names.EXPECTED_RECEIPT):
        (repository.state() / outdated).unlink(missing_ok=True)
    untouched = read_protocol(repository.root) == protocol
    clone.push(commit, name, protocol.branch, {names.PROTOCOL: text} if untouched else {})
    (repository.root / names.AUTHORIZATION).unlink(missing_ok=True)
    return commit


def _check_none_waiting(clone: Clone, head: str) -> None:
    waiting = is_authorization(clone.repository.objects(head), head)
    if waiting and not Attempts(clone.repository.state(), head).published:
        raise BadInput(
            f"the authorization {head[:12]} has no result from this clone; a freeze could spoil it",
            advice="Run `make official-run`, or give it up with `make freeze ABANDON=1`. It stays on record.",
        )


def _draft(clone: Clone, protocol: Protocol, name: str, signer: str, anchor: str) -> tuple[str, bytes]:
    """The source commit and its `protocol.toml`, which keeps the author's comments."""
    repository = clone.repository
    document = tomlkit.parse((repository.root / names.PROTOCOL).read_text("utf-8-sig"))
    document.update(repository=name, signer=signer)
    for study, entry in protocol.studies.items():
        for key, file in entry.inputs.items():
            if not file.sha256:
                document["studies"][study]["inputs"][key]["sha256"] = _pin(repository.root, file.path)

    tree = clone.draft_tree({names.PROTOCOL: b""}, with_changes=True)
    changed = repository.text("diff-tree", "-r", "-z", "--name-only", "--no-renames", anchor, tree)
    paths = tomlkit.array()
    paths.extend(sorted(filter(None, changed.split("\0"))))
    document["freeze"] = {"anchor": anchor, "paths": paths.multiline(True)}
    text = tomlkit.dumps(document).encode()
    parse_protocol(text)
    tree = clone.draft_tree({names.PROTOCOL: text}, with_changes=True)
    return clone.draft_commit(tree, anchor, "Freeze the source"), text


def _pin(root: Path, path: str) -> str:
    if not (root / path).is_file():
        raise BadInput(f"the input {path} is not a file", advice=f"Correct its path in {names.PROTOCOL}.")
    return file_sha256(root / path)


def _check_files(files: Mapping[str, bytes], changed: Sequence[str], protocol: Protocol) -> None:
    for path in changed:
        if PRIVATE_KEY.search(files.get(path, b"")):
            raise BadInput(
                f"{path} holds a private key, and would be published", advice="Move it out of the repository."
            )
    if LOCK_PATH not in files:
        raise BadInput(
            f"the source has no {LOCK_PATH}",
            advice="Start from `attest init`, and commit all that it writes.",
        )
    if not protocol.rehearsal and (missing := uncovered(read_lock(files[LOCK_PATH]), protocol.image.wheels)):
        raise BadInput(f"the image's lock lacks {', '.join(missing)}", advice="Run `make lock`.")
