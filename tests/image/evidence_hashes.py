"""Prints both studies' evidence hashes on small plans. Arguments: the workers, and a shard size or 0."""

import json
import sys

from job.determinism import pin_process


def main(workers, shard_size):
    pin_process()
    from job.execution import on_processes, run_study
    from job.studies.qfcr.plan import RecoveryPlan
    from job.studies.qfcr.study import FaultRecovery
    from job.studies.retention.study import Coverage, CoveragePlan
    from job.study import Seed

    worlds = {"train": 3, "mechanics": 3, "development": 3, "confirmation": 3}
    board = RecoveryPlan(name="small", worlds=worlds, min_eligible_worlds=1, min_faults=1, margins=(0.1, 0.8))
    studies = {
        "qfcr": FaultRecovery(board, Seed("equal bits")),
        "retention": Coverage(CoveragePlan(sizes=(100, 1000), replicates=20), Seed("equal bits")),
    }
    hashes = {}
    for name, study in studies.items():
        study.shard_size = shard_size or study.shard_size
        hashes[name] = run_study(study, on_processes(workers)).result.evidence_sha256
    print(json.dumps(hashes))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
