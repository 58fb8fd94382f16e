"""The host's side of an official run, from the reservation to the published bundle."""

import json
import shutil
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from bootstrap import names
from bootstrap.errors import CheckFailed, SealrunError, TooEarly
from bootstrap.image.store import archive_inputs
from bootstrap.output import FAILURE_SIGNED, Attempts, Reservation
from bootstrap.repository import Repository
from bootstrap.stages import Stages

# Short naps survive a suspended laptop; few of them keep within GitHub's hourly allowance.
SHORTEST_WAIT, LONGEST_WAIT = 2, 1800


@dataclass(frozen=True)
class OfficialRun:
    repository: Repository
    stages: Stages
    reservation: Reservation
    attempts: Attempts
    key: bytes
    wait: bool

    def perform(self) -> Path:
        self.stage("checking the signing key", "attest.stages.key", key=self.key)
        self.stage("taking the runtime receipt", "job.stages.receipt")
        self.archive()
        try:
            self.collect()
            self.stage("running the studies, with no network", "job.stages.official")
        except CheckFailed as failure:
            self.record_if_final(failure)
            raise
        self.stage("signing the manifest", "attest.stages.sign", key=self.key)
        self.step("publishing")
        return self.reservation.publish()

    def collect(self) -> None:
        while True:
            try:
                self.describe_start()
                return self.stage(
                    "collecting the push history and the pulse", "job.stages.collect", network=True
                )
            except TooEarly as early:
                if not self.wait:
                    raise
                print(f"  waiting: {early.problem}", file=sys.stderr, flush=True)
                time.sleep(min(max(early.seconds_left, SHORTEST_WAIT), LONGEST_WAIT))

    def describe_start(self) -> None:
        """Hand the job what only the host knows. The branch is read anew, as it may move during a wait."""
        source = self.stages.source
        start = {
            "version": 1,
            "commit": source.commit,
            "rehearsal": source.rehearsal,
            "public_head": self.repository.check_public(source.commit, source.repository, source.branch),
            "image": self.stages.runner.image_id,
            "reservation": self.reservation.id,
            "earlier_attempts": self.attempts.earlier,
            "earlier_authorizations": self.repository.earlier_authorizations(source.commit),
        }
        (self.reservation.draft / names.START).write_text(json.dumps(start, indent=1))
        if (timestamp := self.repository.timestamp(source.commit)).exists():
            shutil.copyfile(timestamp, self.reservation.draft / names.TIMESTAMP)
        if (expected := self.repository.state() / names.EXPECTED_RECEIPT).exists():
            shutil.copyfile(expected, self.reservation.work / names.EXPECTED_RECEIPT)

    def archive(self) -> None:
        """Keep what a rebuild needs beside the bundle. A full disk shows here, before the pulse is read."""
        self.step("archiving the inputs")
        archive = self.reservation.out / names.ARCHIVE
        if self.stages.runner.image_id:
            archive_inputs(self.stages.export, archive, [archive])
        if self.stages.source.inputs:
            shutil.copytree(self.stages.inputs, archive, dirs_exist_ok=True)

    def record_if_final(self, failure: CheckFailed) -> None:
        """Sign and publish why the attempt failed, unless mending this machine or this clone can save it."""
        draft = self.reservation.draft
        before_pulse = not (draft / names.BEACON).exists()
        if not (draft / names.START).exists() or (failure.check == "C11" and before_pulse):
            return
        shutil.rmtree(draft / names.STUDIES, ignore_errors=True)
        (draft / names.FAILURE).write_text(json.dumps({"version": 1, **vars(failure)}, indent=1))
        try:
            self.stages.run("attest.stages.sign", self.reservation.work, key=self.key)
        except SealrunError as error:
            print(f"  the failure could not be signed: {error}", file=sys.stderr)
        else:
            self.attempts.end(FAILURE_SIGNED)
            print(f"  signed record of the failure: {self.reservation.publish_failure()}", file=sys.stderr)

    def stage(self, step: str, module: str, *, network: bool = False, key: bytes = b"") -> None:
        self.step(step)
        self.stages.run(module, self.reservation.work, network=network, key=key)

    def step(self, step: str) -> None:
        self.attempts.reach(step)
        print(f"  {step}", file=sys.stderr, flush=True)
