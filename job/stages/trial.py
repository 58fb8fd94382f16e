"""Runs the studies on throwaway seeds, to find what would spoil the official run."""

from bootstrap.call import Call
from job.laboratory import Laboratory


def main(call: Call) -> None:
    Laboratory(call).run(call.seeds, spot_check=True)
