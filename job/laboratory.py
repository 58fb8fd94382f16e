"""Runs a commit's studies between two receipts, watching what they load and keeping them off the network."""

from collections.abc import Mapping

from attest.bundle.results import write_outcome
from attest.console import note
from attest.custody.runtime import check_unchanged
from attest.protocol import protocol_in
from attest.records import readable
from bootstrap import names
from bootstrap.call import Call
from bootstrap.objects import Objects, write_files
from job.blame import blaming_study
from job.execution import check_repeatable, on_processes, run_study
from job.loading import LoadedStudy
from job.offline import NetworkBan
from job.pool import available_workers
from job.receipt.closure import LoadWatch
from job.receipt.runtime import take_receipt


class Laboratory:
    def __init__(self, call: Call):
        self._call = call
        self._ban = NetworkBan()
        objects = Objects((call.bundle / names.OBJECTS).read_bytes())
        protocol = protocol_in(objects.files(call.commit))
        self._studies = {
            name: LoadedStudy.load(name, entry, lambda pinned: call.inputs / pinned.stored_as)
            for name, entry in protocol.studies.items()
        }
        self.receipt = take_receipt(call.image)
        self._watch = LoadWatch(call.source, objects.entries(call.commit))
        self.closure = self._watch.closure()

    def run(self, seeds: Mapping[str, str], *, spot_check: bool = False) -> None:
        """Write each study's outcome and both receipts into the bundle."""
        scheduler = on_processes(self._call.workers or available_workers(), self._guard)
        for name, loaded in self._studies.items():
            note(f"    {name}")
            with blaming_study():
                outcome = run_study(loaded.start(seeds[name]), scheduler, f"  {name}")
                if spot_check:
                    check_repeatable(loaded.start(seeds[name]), outcome.evidence)
            self._guard()
            write_outcome(outcome, self._call.bundle / names.STUDIES / name)
        after = take_receipt(self._call.image)
        check_unchanged(self.receipt, after)
        self._watch.closure()
        receipts = {names.RECEIPT_BEFORE: readable(self.receipt), names.RECEIPT_AFTER: readable(after)}
        write_files(receipts, self._call.bundle)

    def _guard(self) -> None:
        self._ban.check()
        self._watch.check_nothing_new()
