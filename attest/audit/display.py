"""The auditor's results, as the terminal shows them."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from attest.audit.verify import Verification
from attest.bundle.results import Outcome
from attest.console import say, say_table
from attest.times import show_time

if TYPE_CHECKING:
    from attest.audit.audit import Audit
    from attest.audit.replay import Replay

REHEARSAL = "REHEARSAL: the forge, the beacon and the clock were simulated. This is not an official result."
VERDICTS = {
    "verified": "VERIFIED: the study was on GitHub before its pulse, and its author signed these files.",
    "undecided": "UNDECIDED: the bundle holds together, but that is not enough.",
    "rehearsal": f"The bundle holds together.\n{REHEARSAL}",
}


def show_checks(verification: Verification) -> None:
    say(f"repository     {verification.repository}, branch {verification.branch}")
    say(f"authorization  {verification.authorization}")
    say(f"pulse          {show_time(verification.pulse_time)}")
    say(f"image          {verification.image or 'none: the process runner'}")
    say(f"signer         {verification.signer}")
    if verification.earlier_attempts:
        say(f"earlier starts {verification.earlier_attempts}, of this same run")
    for commit in verification.other_authorizations:
        say(f"also tried     authorization {commit}")
    say()
    for check in verification.checks:
        say(f"  {check.check:<10} {check.standing:<12} {check.claim}")
    say()
    for name, study in verification.studies.items():
        say(f"{name}: {one_line(study.decision)} (evidence {study.evidence_sha256[:16]})")


def show_verdict(verification: Verification) -> None:
    say()
    say(VERDICTS[verification.verdict])
    for reason in verification.reasons:
        say(f"  {reason}")


def show_outcomes(outcomes: Mapping[str, Outcome]) -> None:
    for name, outcome in outcomes.items():
        findings = outcome.result.findings
        say()
        say(f"{name}: {one_line(findings.decision)}")
        for table in findings.tables[:1]:
            say_table(table)


def show_replay(replay: "Replay") -> None:
    say(f"Recorded on {one_line(replay.recorded_host)}; replayed on {one_line(replay.replayed_host)}.")
    width = max(len(comparison.subject) for comparison in replay.comparisons)
    for comparison in replay.comparisons:
        recorded, replayed = one_line(comparison.recorded), one_line(comparison.replayed)
        verdict = f"same     {recorded}" if comparison.matches else f"DIFFERS  {recorded} against {replayed}"
        say(f"  {comparison.subject:<{width}}  {verdict}")
        for detail in comparison.details:
            say(f"      {one_line(detail)}")
    say(
        "REPLAYED: the same results."
        if replay.matches
        else "MISMATCH: the replay does not give the bundle's results."
    )
    if not (replay.matches or replay.recorded_in_image):
        say("  This rehearsal ran outside the image, so its last bits can differ. Use RUNNER=container.")


def show_audit(audit: "Audit") -> None:
    show_checks(audit.verification)
    say()
    if audit.harness_differences:
        say("These harness files differ from your release. A doctored harness replays too, so read them:")
    else:
        say("The harness is the same as your release's.")
    for line in audit.harness_differences:
        say(f"  {one_line(line)}")
    if audit.other_inputs:
        say(f"The image has packages that your release does not pin: {', '.join(audit.other_inputs)}")
    if audit.study_code:
        say(f"The study's own code: {one_line(', '.join(audit.study_code))}")
    if unloaded := sorted({"".join(path.partition("/")[:2]) for path in audit.other_code}):
        say(f"Code that the author says was not loaded: {one_line(', '.join(unloaded))}")
    say()
    show_replay(audit.replay)
    if audit.replay.matches:
        show_verdict(audit.verification)


def one_line(text: str) -> str:
    """A stranger's text must not be able to add a line that looks like ours."""
    return text.replace("\n", "\\n")
