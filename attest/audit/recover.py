"""Computes an authorization's outcome from public data alone, so that no author can bury a result."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from attest.audit.online import confirm_history
from attest.audit.replay import Rerun, rerun
from attest.custody.commits import Registration, verify_registration
from attest.custody.pulse import VerifiedPulse, unknown_signers, verify_pulse
from attest.custody.seed import derive_seeds
from attest.protocol import RepositoryName
from attest.records import CommitId, Record, validate
from attest.sources.beacon import confirm_signers, fetch_pulse
from attest.sources.endpoints import Endpoints
from bootstrap.errors import BadInput, SealrunError
from bootstrap.objects import Objects
from bootstrap.repository import Repository, public_url
from bootstrap.source import Source, is_authorization


class _Request(Record):
    repository: RepositoryName
    commit: CommitId


@dataclass(frozen=True)
class Recovered:
    pulse: VerifiedPulse
    rerun: Rerun
    history_problem: str | None
    """Why the pushes would not have passed, or could not be checked. The outcome is the same either way."""


def recover(
    repository: str, commit: str, stores: Sequence[Path] = (), workers: int | None = None
) -> Recovered:
    request = validate(_Request, {"repository": repository, "commit": commit.lower()}, "the request")
    objects = _fetch_objects(request)
    if not is_authorization(objects, request.commit):
        raise BadInput(
            f"{commit} is not an authorization commit", advice="Name the commit that adds authorization.json."
        )
    registration = verify_registration(objects, request.commit)
    endpoints, pins, target = (
        Endpoints.from_environment(),
        registration.protocol.beacon,
        registration.authorization.pulse,
    )
    pulse = verify_pulse(pins, target, fetch_pulse(endpoints, pins, target))
    if unknown_signers(pins, pulse):
        confirm_signers(endpoints, pins, pulse)
    problem = _history_problem(registration, pulse)
    again = rerun(
        Source.read(objects, request.commit), derive_seeds(registration, pulse), stores, workers=workers
    )
    return Recovered(pulse, again, problem)


def _fetch_objects(request: _Request) -> Objects:
    with TemporaryDirectory(prefix="sealrun-") as folder:
        scratch = Repository(Path(folder))
        scratch.git("init", "--quiet", "--bare")
        scratch.ask_forge(
            "fetch", "--quiet", "--no-tags", "--depth=3", "--", public_url(request.repository), request.commit
        )
        return scratch.objects(request.commit)


def _history_problem(registration: Registration, pulse: VerifiedPulse) -> str | None:
    try:
        confirm_history(registration, pulse.time)
    except SealrunError as error:
        return error.headline()
    return None
