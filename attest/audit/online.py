"""`--online`: asks the services that the auditor's own settings name, never an address from the bundle."""

from attest.custody.history import WINDOW
from attest.custody.pushes import confirm_online, displaced_heads, parse_history
from attest.custody.verified import Custody
from attest.sources.beacon import confirm_signers
from attest.sources.endpoints import Endpoints
from attest.sources.github import fetch_history, list_authorizations
from bootstrap import names


def confirm_beacon(custody: Custody) -> None:
    confirm_signers(Endpoints.from_environment(), custody.registration.protocol.beacon, custody.pulse)


def confirm_history(custody: Custody) -> list[str]:
    """C5, C6 and C10 on GitHub's own word. Returns the other authorizations, even force-pushed ones."""
    endpoints, chain = Endpoints.from_environment(), custody.registration.chain
    live = parse_history(
        fetch_history(endpoints, chain.repository, chain.branch, custody.pulse.time - WINDOW)
    )
    confirm_online(live, chain, custody.pulse.time, custody.registration.authorization.delay)
    return [
        commit
        for head in (chain.anchor, *displaced_heads(live, chain.branch))
        for commit in list_authorizations(endpoints, chain.repository, head, names.AUTHORIZATION)
        if commit != chain.authorization
    ]
