"""The bootstrap's two commands: `receipt` and `official-run`."""

import argparse
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from bootstrap import names
from bootstrap.errors import BadInput, CheckFailed, SealrunError, interrupted_by
from bootstrap.key import KeyFile, check_outside, key_path
from bootstrap.official import OfficialRun
from bootstrap.output import PUBLISHED, Attempts, reserve
from bootstrap.repository import Repository, ignored_folder, write_whole
from bootstrap.source import Source, is_authorization
from bootstrap.stages import CONTAINER, PROCESS, Stages


def main(commit: str, arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(prog="bootstrap")
    parser.add_argument("command", choices=["receipt", "official-run"])
    parser.add_argument("--runner", choices=[CONTAINER, PROCESS], default=CONTAINER)
    parser.add_argument("--out", type=Path, help="the folder that gets bundle/ and archive/")
    parser.add_argument("--key", type=Path, help="the private key")
    parser.add_argument("--workers", type=int, help="processes for the studies; by default one for each core")
    parser.add_argument("--wait", action="store_true", help="wait for the pulse if it is not out")
    options = parser.parse_args(arguments)
    try:
        repository = Repository.around(Path.cwd())
        source = Source.read(repository.objects(commit), commit)
        repository.check_clean()
        repository.check_public(commit, source.repository, source.branch)
        with tempfile.TemporaryDirectory(prefix="sealrun-") as scratch:
            command = receipt if options.command == "receipt" else official_run
            print(command(repository, source, Path(scratch), options))
    except (SealrunError, OSError) as error:
        stop = error if isinstance(error, SealrunError) else interrupted_by(error)
        print(f"error: {stop}", file=sys.stderr)
        return stop.exit_code
    except KeyboardInterrupt:
        print("Interrupted. Nothing is lost: run it again.", file=sys.stderr)
        return 130
    return 0


def receipt(repository: Repository, source: Source, scratch: Path, options: argparse.Namespace) -> Path:
    if source.is_authorized:
        raise BadInput(
            "this commit is authorized, so its expected receipt is fixed", advice="Run `make official-run`."
        )
    stages = Stages.prepare(source, scratch, options.runner, [repository.root])
    stages.run("job.stages.receipt", scratch / "work")
    expected = repository.state() / names.EXPECTED_RECEIPT
    write_whole(expected, (scratch / "work" / names.RECEIPT).read_bytes())
    return expected


def official_run(repository: Repository, source: Source, scratch: Path, options: argparse.Namespace) -> Path:
    if not source.is_authorized:
        raise BadInput(
            "this commit is not authorized", advice="Run `make receipt` and `make authorize` first."
        )
    if not is_authorization(source.objects, source.commit):
        raise BadInput(
            "this commit comes after the authorization",
            advice="Go back to it with `git switch --detach COMMIT`; `attest status` names it.",
        )
    check_outside(key_path(options.key), repository.root)
    key = KeyFile.read(key_path(options.key)).to_bytes()
    out = (options.out or repository.output(source.commit)).expanduser().resolve()
    if out.is_relative_to(repository.root) and not any(out.glob("*")):
        # Or the output of an interrupted run would make the tree unclean for the next.
        ignored_folder(out)
    with reserve(out, repository.state()) as reservation:
        attempts = Attempts(repository.state(), source.commit)
        attempts.reach("building the image")
        try:
            stores = [out / names.ARCHIVE, repository.root]
            stages = Stages.prepare(source, scratch, options.runner, stores, workers=options.workers)
            bundle = OfficialRun(repository, stages, reservation, attempts, key, options.wait).perform()
        except SealrunError as error:
            # The message stays out of the log: it may hold local paths, and the log gets published.
            attempts.end(
                f"{error.check} failed" if isinstance(error, CheckFailed) else f"exit {error.exit_code}"
            )
            raise
        attempts.end(PUBLISHED)
        (repository.state() / names.PUSH_HOLD).unlink(missing_ok=True)
        return bundle
