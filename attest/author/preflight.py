"""Before a push: tries, in the image, everything that the official run will depend on."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from attest.author.clone import Clone
from attest.bundle.contents import read_outcomes
from attest.bundle.files import read_folder
from attest.console import note
from attest.custody.pushes import History, parse_history
from attest.custody.receipt import Receipt
from attest.image.fetch import fetch_inputs
from attest.protocol import Protocol
from attest.records import parse_record
from bootstrap import names
from bootstrap.repository import write_whole
from bootstrap.source import Source
from bootstrap.stages import Stages

PASSED_TRIAL = "passed-trial"


@dataclass(frozen=True)
class Preflight:
    stages: Stages
    protocol: Protocol
    state: Path

    def probe(self) -> History:
        note("  reaching GitHub and the beacon")
        self.stages.run("attest.stages.probe", self._work("probe"), network=True)
        return parse_history(read_folder(self._work("probe") / names.GITHUB))

    def receipt(self) -> Receipt:
        note("  taking the runtime receipt")
        self.stages.run("job.stages.receipt", self._work("receipt"))
        return parse_record(Receipt, (self._work("receipt") / names.RECEIPT).read_bytes(), names.RECEIPT)

    def trial(self) -> None:
        """Run every study on a throwaway seed, and read the results as the signing stage will."""
        note("  trying the studies on a throwaway seed")
        seeds = {
            name: f"{study.domain}:{secrets.token_hex(32)}" for name, study in self.protocol.studies.items()
        }
        self.stages.run("job.stages.trial", self._work("trial"), seeds=seeds)
        files = read_folder(self._work("trial") / names.BUNDLE)
        read_outcomes(files, seeds)
        receipt = parse_record(Receipt, files[names.RECEIPT_BEFORE], names.RECEIPT_BEFORE)
        write_whole(self.state / PASSED_TRIAL, self._trial_mark(receipt))

    def has_passed_trial(self, receipt: Receipt) -> bool:
        """Whether this very source has passed in this very runtime. A long study then need not run again."""
        mark = self.state / PASSED_TRIAL
        return mark.exists() and mark.read_bytes() == self._trial_mark(receipt)

    def _trial_mark(self, receipt: Receipt) -> bytes:
        return f"{self.stages.source.commit} {receipt.digest(include_host=True)}".encode()

    def _work(self, name: str) -> Path:
        return self.stages.folder / name


@contextmanager
def preflight(clone: Clone, source: Source, protocol: Protocol) -> Iterator[Preflight]:
    with TemporaryDirectory(prefix="sealrun-") as folder:
        stores = [clone.repository.root]
        stages = Stages.prepare(
            source, Path(folder), clone.runner, stores, workers=clone.workers, fetch=fetch_inputs
        )
        yield Preflight(stages, protocol, clone.repository.state())
