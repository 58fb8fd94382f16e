"""`attest verify`: how far an opened bundle can be believed, check by check."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Literal

from cryptography import x509

from attest.bundle.opened import Bundle
from attest.bundle.run import StudyReceipt
from attest.bundle.signature import fingerprint, parse_signer
from attest.custody.pulse import unknown_signers
from attest.custody.timestamp import verify_timestamp
from attest.records import Record
from attest.times import show_time
from bootstrap import names
from bootstrap.errors import CannotTell, CheckFailed


class Standing(StrEnum):
    PROVED = "proved"
    RECORDED = "recorded"
    NOT_CHECKED = "not checked"


class Check(Record):
    check: str
    standing: Standing
    claim: str


class Verification(Record):
    version: Literal[1] = 1
    verdict: Literal["verified", "rehearsal", "undecided"]
    reasons: Sequence[str]
    repository: str
    branch: str
    authorization: str
    signer: str
    image: str | None
    pulse_time: datetime
    online: bool
    """Whether GitHub confirmed the history. If not, the list below is the author's word."""
    other_authorizations: Sequence[str]
    earlier_attempts: int
    studies: dict[str, StudyReceipt]
    checks: Sequence[Check]

    @property
    def exit_code(self) -> int:
        return CannotTell.exit_code if self.verdict == "undecided" else 0


@dataclass(frozen=True)
class Trust:
    """What the auditor brings. Nothing in a bundle can stand in for any of it."""

    online: bool = False
    witnessed: str | None = None
    rehearsal: bool = False
    signers: Sequence[str] = ()
    timestamp_roots: Sequence[x509.Certificate] = ()


UNWITNESSED = (
    "Nothing here proves that the authorization was public before the pulse: GitHub's replies are unsigned. "
    "Use --online, or --witnessed COMMIT if you saw that commit on the branch before the pulse."
)
UNKNOWN_BEACON = (
    "The pulse is signed by {signer}, which this release does not know as the real beacon's. "
    "Use --online, or --trust-signer with that value once you have checked it yourself."
)


def verify(bundle: Bundle, trust: Trust) -> Verification:
    start, protocol, custody = bundle.origin.start, bundle.origin.protocol, bundle.contents.custody
    if start.rehearsal and not trust.rehearsal:
        raise CheckFailed(
            "rehearsal",
            "this bundle is a rehearsal: its forge, beacon and clock were simulated, so it proves nothing",
            advice="To check it as a rehearsal, add --rehearsal (with make: REHEARSAL=1).",
        )
    if trust.witnessed is not None and trust.witnessed.strip().lower() != start.commit:
        raise CheckFailed(
            "witness",
            "the commit that you saw is not this bundle's authorization",
            expected=trust.witnessed,
            found=start.commit,
            advice="Give all 40 digits. If they differ, this is not the run that was announced.",
        )
    trusted = {signer.lower() for signer in trust.signers}
    unknown = [
        signer for signer in unknown_signers(protocol.beacon, custody.pulse) if signer.lower() not in trusted
    ]
    others, reasons = list(start.earlier_authorizations), []
    confirmed = seen_public = False
    if trust.online and not start.rehearsal:
        from attest.audit.online import confirm_beacon, confirm_history  # Only this path opens a socket.

        try:
            if unknown:
                confirm_beacon(custody)
                unknown = []
            history = confirm_history(custody.registration, custody.pulse.time)
            others = list(dict.fromkeys([*others, *history.other_authorizations()]))
            confirmed, seen_public = True, history.seen_public
        except CannotTell as error:
            reasons.append(f"The online check could not be made: {error.problem}. {error.advice}")
    elif trust.witnessed is None:
        reasons.append(UNWITNESSED)
    reasons += [UNKNOWN_BEACON.format(signer=signer) for signer in unknown]

    return Verification(
        verdict="rehearsal" if start.rehearsal else "undecided" if reasons else "verified",
        reasons=[] if start.rehearsal else reasons,
        repository=protocol.repository,
        branch=protocol.branch,
        authorization=start.commit,
        signer=fingerprint(parse_signer(protocol.signer)),
        image=start.image,
        pulse_time=custody.pulse.time,
        online=confirmed,
        other_authorizations=others,
        earlier_attempts=len(start.earlier_attempts),
        studies=bundle.contents.report.studies,
        checks=[*_checks(bundle, confirmed, seen_public, genuine=not unknown), _timestamp(bundle, trust)],
    )


def _checks(bundle: Bundle, confirmed: bool, seen_public: bool, genuine: bool) -> list[Check]:
    proved, recorded, unchecked = Standing
    public = proved if confirmed else recorded
    signed = proved if genuine else recorded
    chained = bundle.contents.custody.pulse.previous_output is not None
    rows = [
        ("files", proved, "every file is the one that the manifest lists"),
        ("signature", proved, "the manifest is signed by the key in the frozen source"),
        ("C1", recorded, "the run started from a clean clone of the public commit"),
        ("C2", proved, "the source commit follows the anchor and changes the frozen paths"),
        ("C3", proved, "the authorization commit follows it and adds one file"),
        ("C4", proved, "that file names the source, the pulse, the delay and the receipt"),
        ("C5", recorded, "the three pushes were public; GitHub confirms each, but their events have expired")
        if confirmed and not seen_public
        else ("C5", public, "each of the three commits had its own public push"),
        ("C6", public, "nothing else touched the branch before the pulse"),
        ("C7", recorded, "the history was read six hours or more after the authorization"),
        ("C8", signed, "the pulse is the authorized one, and the beacon signed it"),
        ("C9", signed, "the pulse continues its predecessor")
        if chained
        else ("C9", unchecked, "this beacon has no chain"),
        ("C10", public, "the pulse came the full delay after the authorization's push"),
        ("C11", recorded, "the runtime was the authorized one, before and after"),
        ("C12", recorded, "all loaded code was the committed code"),
        ("C13", proved, "the evidence has exactly its declared identities, all finite"),
        ("C14", recorded, "the output was reserved before the pulse was read"),
        ("seeds", proved, "each seed follows from the authorization commit and the pulse"),
        ("outcomes", unchecked, "the numbers are the author's word until `attest replay` gives them too"),
    ]
    return [Check(check=check, standing=standing, claim=claim) for check, standing, claim in rows]


def _timestamp(bundle: Bundle, trust: Trust) -> Check:
    time = bundle.contents.timestamp
    if time is None:
        return Check(check="timestamp", standing=Standing.NOT_CHECKED, claim="the bundle has no timestamp")
    claim = f"the authorization commit existed at {show_time(time)}"
    if not trust.timestamp_roots:
        return Check(
            check="timestamp", standing=Standing.RECORDED, claim=f"{claim}; --timestamp-root proves it"
        )
    commit = bundle.origin.objects.read("commit", bundle.origin.start.commit)
    if (
        verify_timestamp(bundle.files[names.TIMESTAMP], commit, trust.timestamp_roots)
        >= bundle.contents.custody.pulse.time
    ):
        raise CheckFailed(
            "timestamp", f"the authorization was timestamped at {show_time(time)}, not before the pulse"
        )
    return Check(check="timestamp", standing=Standing.PROVED, claim=f"{claim}, before the pulse")
