"""Where a report may be written: never into its bundle, and never unasked over another file."""

from pathlib import Path

from bootstrap.errors import BadInput

FILE_NAME = "report.html"
GENERATOR = b'<meta name="generator" content="Sealrun'
ADVICE = "Name another file with --out."


def beside(bundle: Path) -> Path:
    """The default place, unless something other than an earlier report stands there."""
    path = bundle.resolve().parent / FILE_NAME
    if path.is_file():
        with path.open("rb") as file:
            if GENERATOR not in file.read(1024):
                raise BadInput(
                    f"{path} exists and is not a Sealrun report, so it stays",
                    advice="Move it, or choose another place with --out.",
                )
    return path


def check_destination(path: Path, bundle: Path) -> None:
    if path.is_symlink() or (path.exists() and not path.is_file()):
        raise BadInput(f"{path} is a folder, a link or a device", advice=ADVICE)
    if not path.parent.is_dir():
        raise BadInput(f"the folder {path.parent} does not exist", advice="Make it, or choose another path.")
    if any(folder.samefile(bundle) for folder in path.resolve().parents):
        raise BadInput(f"{path} is inside the bundle, which would then no longer verify", advice=ADVICE)
