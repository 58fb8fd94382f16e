"""`attest rehearse`: the ceremony from freeze to replay, on the studies of the folder that it is run in."""

import os
import shutil
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from attest.audit.replay import replay_bundle
from attest.author.scaffold import built_in_files
from attest.bundle.comparison import REPEAT_ADVICE
from attest.bundle.opened import Bundle, open_bundle
from attest.bundle.run import Start
from attest.console import EXTRAS, missing_extra, note
from attest.protocol import Protocol, find_root, protocol_in
from attest.records import parse_record
from attest.rehearsal.ceremony import as_rehearsal, ceremony
from attest.rehearsal.services import Services
from attest.times import show_time
from bootstrap import names
from bootstrap.errors import BadInput, CheckFailed
from bootstrap.repository import Repository
from bootstrap.stages import PROCESS


def rehearse(folder: Path, out: Path, runner: str, workers: int | None = None) -> Bundle:
    """Leaves `out/bundle`, in place of an earlier rehearsal's if there is one."""
    root = find_root(folder)
    files = _repository_files(root, out) if root else built_in_files()
    protocol = protocol_in(files)
    if runner == PROCESS:
        _check_installed(protocol)
    _check_replaceable(out / names.BUNDLE)
    with (
        TemporaryDirectory(prefix="sealrun-") as scratch,
        Services(Path(scratch, "services")) as services,
        ceremony(as_rehearsal(files, services), services, Path(scratch), runner, workers) as author,
    ):
        if root:
            _link_inputs(protocol, root, author.repository)
        note("[1/5] Freeze")
        author.freeze()
        note("[2/5] Receipt")
        author.bootstrap("receipt")
        note("[3/5] Authorize")
        _, due = author.authorize()
        author.await_pulse(due)
        note(f"[4/5] Official run, with the simulated clock moved on to {show_time(services.clock.now())}")
        shutil.rmtree(out / names.BUNDLE, ignore_errors=True)
        author.bootstrap("official-run", f"--out={out}")
    note("[5/5] Verify and replay")
    bundle = open_bundle(out / names.BUNDLE)
    for comparison in replay_bundle(bundle, runner=runner, workers=workers).comparisons:
        if not comparison.matches:
            lines = [f"two runs on one seed differ in {comparison.subject}", *comparison.details]
            raise CheckFailed("repeat", "\n    ".join(lines), advice=REPEAT_ADVICE)
    return bundle


def _repository_files(root: Path, out: Path) -> dict[str, bytes]:
    """What `make freeze` would commit, as it stands on disk."""
    with TemporaryDirectory() as scratch:
        # A download with no history of its own still has its ignore rules.
        borrowed = {} if (root / ".git").exists() else {"GIT_DIR": scratch, "GIT_WORK_TREE": str(root)}
        if borrowed:
            Repository(Path(scratch)).git("init", "--quiet", "--bare")
        listing = Repository(root).text(
            "ls-files", "-z", "--cached", "--others", "--exclude-standard", environment=borrowed
        )
    paths = [root / name for name in listing.split("\0") if name]
    return {
        path.relative_to(root).as_posix(): os.fsencode(path.readlink())
        if path.is_symlink()
        else path.read_bytes()
        for path in paths
        if (path.is_symlink() or path.is_file())
        and not any(path.is_relative_to(out / name) for name in (names.BUNDLE, names.ARCHIVE))
    }


def _link_inputs(protocol: Protocol, root: Path, repository: Repository) -> None:
    """Inputs that git ignores or holds as links have not come along with the other files."""
    for path in {file.path for study in protocol.studies.values() for file in study.inputs.values()}:
        link = repository.root / path
        if (root / path).is_symlink() or not link.exists():
            link.parent.mkdir(parents=True, exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(root / path)


def _check_installed(protocol: Protocol) -> None:
    for module in EXTRAS:
        if any(wheel.partition("=")[0] == module for wheel in protocol.image.wheels) and not find_spec(
            module
        ):
            raise missing_extra(module)


def _check_replaceable(bundle: Path) -> None:
    start = bundle / names.START
    if os.path.lexists(bundle) and not (
        start.is_file() and parse_record(Start, start.read_bytes(), names.START).rehearsal
    ):
        raise BadInput(
            f"{bundle} exists and is not a rehearsal, so it stays", advice="Name another folder with --out."
        )
