"""C2 and C3: the anchor, the source commit and the authorization commit form one exact chain."""

from collections.abc import Mapping
from dataclasses import dataclass

from attest.custody.authorization import Authorization, verify_authorization
from attest.custody.branch import START_AGAIN
from attest.custody.pushes import Chain
from attest.protocol import Protocol, protocol_in
from bootstrap import names
from bootstrap.errors import CheckFailed
from bootstrap.objects import Entry, Objects


@dataclass(frozen=True)
class FrozenSource:
    """A source commit that passed C2."""

    commit: str
    anchor: str
    protocol: Protocol


@dataclass(frozen=True)
class Registration:
    """An authorization commit that passed C2 to C4: all that was public before the pulse."""

    chain: Chain
    protocol: Protocol
    authorization: Authorization
    objects: Objects

    @property
    def commit(self) -> str:
        return self.chain.authorization


def changed_paths(before: Mapping[str, Entry], after: Mapping[str, Entry]) -> list[str]:
    return sorted(path for path in before.keys() | after.keys() if before.get(path) != after.get(path))


def verify_source(objects: Objects, commit: str) -> FrozenSource:
    """C2."""
    protocol = protocol_in(objects.files(commit))
    if protocol.freeze is None:
        raise CheckFailed("C2", f"commit {commit} was not frozen", advice="Run `make freeze`.")
    anchor, entries = protocol.freeze.anchor, objects.entries(commit)
    if (parents := objects.parents(commit)) != [anchor]:
        raise CheckFailed(
            "C2",
            "the anchor is not the source commit's only parent",
            expected=[anchor],
            found=parents,
            advice=START_AGAIN,
        )
    if names.AUTHORIZATION in entries:
        raise CheckFailed("C2", f"the source commit holds {names.AUTHORIZATION}", advice=START_AGAIN)
    if (changed := changed_paths(objects.entries(anchor), entries)) != sorted(protocol.freeze.paths):
        raise CheckFailed(
            "C2",
            "the source commit does not change exactly the frozen paths",
            expected=sorted(protocol.freeze.paths),
            found=changed,
            advice=START_AGAIN,
        )
    return FrozenSource(commit, anchor, protocol)


def verify_registration(objects: Objects, commit: str) -> Registration:
    """C3, then C2 on the parent and C4 on the file."""
    if len(parents := objects.parents(commit)) != 1:
        raise CheckFailed(
            "C3",
            "the authorization commit does not have exactly one parent",
            found=parents,
            advice=START_AGAIN,
        )
    entries = objects.entries(commit)
    changed = changed_paths(objects.entries(parents[0]), entries)
    if changed != [names.AUTHORIZATION] or names.AUTHORIZATION not in entries:
        raise CheckFailed(
            "C3",
            f"the authorization commit does not just add {names.AUTHORIZATION}",
            expected=[names.AUTHORIZATION],
            found=changed,
            advice=START_AGAIN,
        )
    source = verify_source(objects, parents[0])
    authorization = verify_authorization(objects.read("blob", entries[names.AUTHORIZATION].id), source.commit)
    chain = Chain(source.protocol.repository, source.protocol.branch, source.anchor, source.commit, commit)
    return Registration(chain, source.protocol, authorization, objects)
