"""Runs the studies on the seeds that an auditor derived, under the same watch as an official run."""

from bootstrap.call import Call
from job.laboratory import Laboratory


def main(call: Call) -> None:
    Laboratory(call).run(call.seeds)
