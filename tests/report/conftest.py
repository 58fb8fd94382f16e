import html
import json
import os
import re
import shutil
import subprocess
from dataclasses import replace

import pytest

from attest.audit.report import write_report
from attest.audit.verify import Trust, verify
from attest.bundle.findings import Findings
from attest.bundle.opened import open_bundle
from tests.support.shared import unavailable


@pytest.fixture(scope="module")
def opened(rehearsal_bundle):
    return open_bundle(rehearsal_bundle)


@pytest.fixture
def draw(opened, tmp_path):
    """The page of the rehearsal, with other findings, as a rehearsal or as an official run."""

    def draw(trust=None, start=(), studies=("coins",), plan=(), **findings):
        outcome = opened.contents.outcomes["coins"]
        changed = {"findings": Findings(**dict(outcome.result.findings) | findings), "plan": dict(plan)}
        outcome = replace(outcome, result=outcome.result.model_copy(update=changed))
        began = opened.origin.start.model_copy(update={"rehearsal": not trust, **dict(start)})
        bundle = replace(
            opened,
            origin=replace(opened.origin, start=began),
            contents=replace(opened.contents, outcomes=dict.fromkeys(studies, outcome)),
        )
        write_report(bundle, verify(bundle, trust or Trust(rehearsal=True)), tmp_path / "page.html")
        return (tmp_path / "page.html").read_text(encoding="utf-8")

    return draw


@pytest.fixture
def chromium(tmp_path):
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        unavailable("chromium is not installed")
    flags = [
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update"),
        "--host-resolver-rules=MAP * ~NOTFOUND",
        f"--user-data-dir={tmp_path / 'profile'}",
        *(["--no-sandbox"] if os.geteuid() == 0 else []),
    ]

    def run(*arguments):
        done = subprocess.run([program, *flags, *arguments], capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.fixture
def measure(chromium, tmp_path):
    """Show a page in frames of several sizes, and return what `script` makes of each frame's window."""

    def measure(page, sizes, script):
        frames = "".join(
            f'<iframe width="{width}" height="{height}" srcdoc="{html.escape(page)}"></iframe>'
            for width, height in sizes
        )
        (tmp_path / "frames.html").write_text(
            f"<!doctype html><meta charset=utf-8>{frames}<output></output><script>onload = () => "
            "document.querySelector('output').textContent = JSON.stringify("
            f"[...document.querySelectorAll('iframe')].map(frame => ({script})(frame.contentWindow)))"
            "</script>",
            encoding="utf-8",
        )
        dom = chromium("--dump-dom", (tmp_path / "frames.html").as_uri())
        return json.loads(html.unescape(re.findall("<output>(.*?)</output>", dom)[-1]))

    return measure
