"""`--online`: asks the services that the auditor's own settings name, never an address from the bundle."""

from dataclasses import dataclass
from datetime import datetime

from attest.custody.commits import Registration
from attest.custody.history import NO_COMMIT, WINDOW, History, parse_history
from attest.custody.pushes import Chain, confirm_online, displaced_heads
from attest.custody.verified import Custody
from attest.sources.beacon import confirm_signers
from attest.sources.endpoints import Endpoints
from attest.sources.github import fetch_history, list_authorizations
from bootstrap import names


@dataclass(frozen=True)
class ConfirmedHistory:
    """C5, C6 and C10 hold on GitHub's own word."""

    chain: Chain
    live: History
    seen_public: bool

    def other_authorizations(self) -> list[str]:
        """Those before this one and after it, even if they were force-pushed away."""
        endpoints, chain = Endpoints.from_environment(), self.chain
        tip = self.live.moves(chain.branch)[-1].after
        return [
            commit
            for head in dict.fromkeys([chain.anchor, *displaced_heads(self.live, chain.branch), tip])
            if head != NO_COMMIT
            for commit in list_authorizations(endpoints, chain.repository, head, names.AUTHORIZATION)
            if commit != chain.authorization
        ]


def confirm_beacon(custody: Custody) -> None:
    confirm_signers(Endpoints.from_environment(), custody.registration.protocol.beacon, custody.pulse)


def confirm_history(registration: Registration, pulse_time: datetime) -> ConfirmedHistory:
    endpoints, chain = Endpoints.from_environment(), registration.chain
    live = parse_history(fetch_history(endpoints, chain.repository, chain.branch, pulse_time - WINDOW))
    return ConfirmedHistory(
        chain, live, confirm_online(live, chain, pulse_time, registration.authorization.delay)
    )
