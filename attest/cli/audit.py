"""The auditor's commands: verify, replay and audit."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from attest.cli.options import (
    BundlePath,
    Json,
    Key,
    Online,
    Rehearsal,
    Roots,
    Signers,
    Witnessed,
    Workers,
    read_trust,
)
from attest.console import note, say
from bootstrap.errors import BadInput, CheckFailed, SealrunError

Stores = Annotated[
    list[Path] | None,
    Option("--inputs", metavar="DIR", help="Another archive, or a folder with the study's data."),
]


def verify(
    bundle: BundlePath,
    online: Online = False,
    witnessed: Witnessed = None,
    rehearsal: Rehearsal = False,
    signers: Signers = None,
    roots: Roots = None,
    as_json: Json = False,
) -> None:
    """Check a bundle, without running any of its code."""
    from attest.audit import display, verify
    from attest.bundle.opened import open_bundle

    try:
        verification = verify.verify(
            open_bundle(bundle), read_trust(online, witnessed, rehearsal, signers, roots)
        )
    except SealrunError as error:
        if as_json:
            verdict = "failed" if isinstance(error, CheckFailed) else None
            print(
                json.dumps(
                    {"version": 1, "verdict": verdict, "reasons": [str(error)], "error": vars(error)},
                    indent=1,
                )
            )
        raise
    if as_json:
        print(json.dumps(verification.model_dump(mode="json"), indent=1))
    else:
        display.show_checks(verification)
        display.show_verdict(verification)
    raise Exit(verification.exit_code)


def replay(
    bundle: Annotated[Path | None, Argument(metavar="[BUNDLE]", help="A bundle's folder.")] = None,
    repository: Annotated[
        str | None, Option(metavar="OWNER/NAME", help="With no bundle: the public repository.")
    ] = None,
    commit: Annotated[
        str | None, Option(help="With no bundle: the authorization commit, all 40 digits.")
    ] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="With no bundle: keep the results here.")] = None,
    stores: Stores = None,
    workers: Workers = None,
) -> None:
    """Rerun a bundle in a container and compare, or compute an authorization's outcome from public data."""
    if repository and commit and not bundle:
        return _recover(repository, commit, out, stores or [], workers)
    if not bundle or repository or commit or out:
        raise BadInput("give either a bundle, or --repository and --commit")
    from attest.audit import display
    from attest.audit.replay import replay_bundle
    from attest.bundle.opened import open_bundle

    opened = open_bundle(bundle)
    replayed = replay_bundle(opened, stores or [], workers=workers)
    display.show_replay(replayed)
    if opened.origin.start.rehearsal:
        say(display.REHEARSAL)
    raise Exit(0 if replayed.matches else CheckFailed.exit_code)


def audit(
    bundle: BundlePath,
    online: Online = False,
    witnessed: Witnessed = None,
    rehearsal: Rehearsal = False,
    signers: Signers = None,
    roots: Roots = None,
    stores: Stores = None,
    sign: Annotated[
        bool, Option("--sign", help="Sign the outcome with your key, beside the bundle.")
    ] = False,
    key: Key = None,
    workers: Workers = None,
    as_json: Json = False,
) -> None:
    """Verify a bundle, rebuild its image, replay it, and compare its harness with yours."""
    from attest.audit import audit, display
    from attest.bundle.opened import open_bundle
    from attest.bundle.signature import unlock
    from bootstrap.key import KeyFile, key_path

    signing_key = unlock(KeyFile.read(key_path(key))) if sign else None
    opened = open_bundle(bundle)
    outcome = audit.audit(
        opened, read_trust(online, witnessed, rehearsal, signers, roots), stores or [], workers
    )
    if as_json:
        print(json.dumps({"matches": outcome.replay.matches, **outcome.model_dump(mode="json")}, indent=1))
    else:
        display.show_audit(outcome)
    if signing_key:
        note(f"Your attestation: {audit.sign_audit(outcome, opened, signing_key)}")
    raise Exit(outcome.exit_code)


def _recover(repository: str, commit: str, out: Path | None, stores: list[Path], workers: int | None) -> None:
    from attest.audit import display
    from attest.audit.recover import recover
    from attest.bundle.results import write_outcome

    if out and any(out.glob("*")):
        raise BadInput(f"{out} is not empty", advice="Name a new folder.")
    recovered = recover(repository, commit, stores, workers)
    display.show_outcomes(recovered.rerun.outcomes)
    say()
    for name, outcome in recovered.rerun.outcomes.items():
        say(f"{name} evidence: {outcome.result.evidence_sha256}")
        if out:
            write_outcome(outcome, out / name)
    if recovered.history_problem:
        say(f"The push history is not confirmed: {recovered.history_problem}")
    else:
        say("GitHub confirms that the authorization was pushed before its pulse.")
