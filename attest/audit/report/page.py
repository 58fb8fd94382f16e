"""Fills in the page's template."""

import base64
import hashlib
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from attest.audit.report.destination import check_destination
from attest.audit.report.studies import MAX_LISTED, show_studies
from attest.audit.report.timeline import timeline
from attest.audit.verify import Verification
from attest.bundle.opened import Bundle
from attest.console import plain
from attest.custody.pulse import unknown_signers
from attest.records import sha256
from attest.times import show_time
from bootstrap import names
from bootstrap.repository import write_whole

MAX_TEXT = 2_000


def write_report(bundle: Bundle, verification: Verification, path: Path) -> None:
    check_destination(path, bundle.path)
    write_whole(path, _render(bundle, verification).encode())


def _render(bundle: Bundle, verification: Verification) -> str:
    environment = Environment(
        loader=PackageLoader(__package__, "templates"),
        autoescape=True,
        finalize=_as_text,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["moment"] = show_time
    # A browser hashes the style with its line ends as \n, which is how `read_text` gives them.
    style = (files(__package__) / "templates/page.css").read_text(encoding="utf-8")
    custody = bundle.contents.custody
    return environment.get_template("page.html").render(
        style=Markup(style),
        style_hash=base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
        verification=verification,
        rehearsal=verification.verdict == "rehearsal",
        unlisted_beacon=bool(unknown_signers(bundle.origin.protocol.beacon, custody.pulse)),
        report=bundle.contents.report,
        attempts=bundle.origin.start.earlier_attempts,
        studies=show_studies(bundle.contents.outcomes),
        timeline=timeline(bundle.contents),
        manifest_sha256=sha256(bundle.files[names.MANIFEST]),
        most=MAX_LISTED,
    )


def _as_text(value: object) -> object:
    """Every value passes through here on its way to being escaped."""
    if isinstance(value, Markup) or not isinstance(value, str):
        return value
    return plain(value if len(value) <= MAX_TEXT else f"{value[:MAX_TEXT]}… (cut short)")
