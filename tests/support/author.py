"""An author who types git commands by hand, and so can make every slip that `make freeze` would catch."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

import tomlkit

from attest.bundle.signature import signer_line
from attest.custody.receipt import Receipt
from attest.protocol import read_protocol
from attest.rehearsal.ceremony import as_rehearsal, ceremony
from attest.rehearsal.services import Services
from attest.sources.beacon import plan_pulse
from tests.support.study import study_files

BIN = Path(sys.executable).parent
DELAY = timedelta(hours=6)

# The receipt does not depend on the repository, so tests of one process can share it.
_receipts = {}


def attest(*arguments, **options):
    return subprocess.run([BIN / "attest", *map(str, arguments)], capture_output=True, text=True, **options)


class Author:
    def __init__(self, steps, folder):
        self.steps = steps
        self.services = steps.services
        self.clock = steps.services.clock
        self.root = steps.repository.root
        self.out = folder / "out"
        self.bundle = self.out / "bundle"
        self.key = Path(os.environ["SEALRUN_KEY"])
        (self.forge,) = steps.services.forge.repositories.values()
        self.anchor = self.git("rev-parse", "HEAD")

    def git(self, *arguments):
        return self.steps.repository.text(*arguments)

    def commit(self, message="A change", **files):
        for name, text in files.items():
            (self.root / name).write_text(text)
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")

    def push(self, refspec="HEAD:refs/heads/main"):
        self.clock.advance(timedelta(minutes=1))
        self.git("push", "--quiet", "--force", "--no-verify", "origin", refspec)

    def edit_protocol(self, **values):
        document = tomlkit.parse((self.root / "protocol.toml").read_text())
        document.update(values)
        (self.root / "protocol.toml").write_text(tomlkit.dumps(document))

    def write_freeze(self, paths=("protocol.toml",)):
        signer = signer_line(self.steps.clone.public_key(""))
        self.edit_protocol(signer=signer, freeze={"anchor": self.anchor, "paths": list(paths)})

    def freeze(self):
        self.write_freeze()
        self.source = self.commit("Freeze")
        self.push()

    def receipt(self):
        known = (self.steps.clone.runner, (self.root / "study.py").read_text().partition("class ")[0])
        expected = self.steps.repository.state() / "expected-receipt.json"
        if known not in _receipts:
            self.steps.bootstrap("receipt")
            _receipts[known] = expected.read_bytes()
        expected.write_bytes(_receipts[known])
        return Receipt.model_validate_json(_receipts[known])

    def write_authorization(self, lead=DELAY + timedelta(minutes=20), **changes):
        now, protocol = self.clock.now(), read_protocol(self.root)
        self.pulse = plan_pulse(self.services.endpoints, protocol.beacon, now, now + lead)
        fields = {
            "version": 1,
            "source_commit": self.git("rev-parse", "HEAD"),
            "pulse": self.pulse.target.model_dump(),
            "delay_seconds": 6 * 3600,
        }
        fields["receipt_sha256"] = changes.pop("receipt_sha256", None) or self.receipt().digest(
            protocol.receipt.host
        )
        text = json.dumps(fields | changes, sort_keys=True, separators=(",", ":"))
        (self.root / "authorization.json").write_text(text)

    def authorize(self, **changes):
        self.write_authorization(**changes)
        self.authorization = self.commit("Authorize")
        self.push()

    def await_pulse(self):
        self.steps.await_pulse(self.pulse.due)

    def register(self):
        self.freeze()
        self.authorize()

    def start(self, *options, out=None, python=sys.executable, **popen):
        """Start the official run as the Makefile does."""
        process = subprocess.Popen(
            [
                python,
                "-I",
                "-",
                "official-run",
                f"--runner={self.steps.clone.runner}",
                f"--out={out or self.out}",
                *options,
            ],
            cwd=self.root,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            **popen,
        )
        process.stdin.write(self.git("cat-file", "blob", "HEAD:bootstrap/__main__.py") + "\n")
        process.stdin.close()
        process.stdin = None
        return process

    def run(self, *options, **settings):
        process = self.start(*options, **settings)
        stdout, stderr = process.communicate(timeout=300)
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def finish(self):
        self.await_pulse()
        done = self.run()
        assert done.returncode == 0, done.stderr
        return self.bundle

    def pulse_was_read(self):
        index = f"/{self.pulse.target.index}"
        return any(request.path.endswith(index) for request in self.services.nist.requests)


@contextmanager
def new_author(folder, files=None, *, runner="process", official=False, start=None, tls=False):
    """`official` drops the rehearsal mark. The services are local all the same."""
    with Services(folder / "services", start=start, tls=tls) as services:
        files = as_rehearsal(files or study_files(), services)
        if official:
            files["protocol.toml"] = files["protocol.toml"].replace(b"rehearsal = true\n", b"")
        with ceremony(files, services, folder, runner) as steps:
            yield Author(steps, folder)
