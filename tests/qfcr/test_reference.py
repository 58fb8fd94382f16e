"""The original program's boards and results."""

import json
from functools import cache

import numpy as np
import pytest

from job.execution import on_processes, run_study
from job.studies.qfcr.batch import Case
from job.studies.qfcr.plan import DEPTH_THREE, Arm, RecoveryPlan
from job.studies.qfcr.retraction import run_arms
from job.studies.qfcr.study import FaultRecovery
from job.study import Seed
from tests.support.shared import shared_data

SEEDS = {"pilot": "efc-identifiable-pilot-v1", "example": "example-board-2"}
each_board = pytest.mark.parametrize("name", SEEDS)


def reference(name, kind):
    return json.loads(shared_data(f"qfcr/{name}.{kind}.json").read_text())


@pytest.fixture(scope="module")
def run():
    @cache
    def run(name):
        study = FaultRecovery(RecoveryPlan(), Seed(SEEDS[name]))
        return study, run_study(study, on_processes(1))

    return run


@each_board
def test_board(run, name):
    expected = reference(name, "board")["worlds"]
    found = [
        {
            "world_id": world.id,
            "family": world.family,
            "renderings": world.renderings,
            "faults": world.faults,
            **world.machine._asdict(),
        }
        for world in run(name)[0].board
    ]
    assert json.loads(json.dumps(found)) == expected


@each_board
def test_summary(run, name):
    expected = reference(name, "summary")
    expected["arms"] = [pytest.approx(arm, abs=1e-11) for arm in expected["arms"]]
    assert run(name)[1].result.findings.summary == expected | {"added_parameters": 0}


@each_board
def test_traces_in_both_codings(run, name):
    traces = reference(name, "traces")["traces"]
    evidence = run(name)[1].evidence
    axes = evidence.layout.axes
    assert len(traces) == 60
    for trace in traces:
        fault = axes["fault"].index("{}/{}-{}-{}".format(trace["world_id"], *trace["fault"]))
        margin, arm = axes["margin"].index(str(trace["margin"])), axes["arm"].index(trace["arm"])
        for measure in ("base", "derivative", "gap", "exact"):
            found = evidence[measure][fault, :, margin, arm]
            np.testing.assert_allclose(found, [trace[measure]] * 2, rtol=0, atol=1e-9)


@each_board
def test_only_recovery_fails_the_mechanics(run, name):
    gates = run(name)[1].result.findings.gates
    assert [gate.name for gate in gates if gate.name.startswith("mechanics") and not gate.passed] == [
        "mechanics: least exact recovery of any world",
        "mechanics: least row recovery of any world",
    ]


def test_the_four_results_that_motivated_the_protocol(run):
    study, outcome = run("pilot")
    fisher, euclidean = (
        {name: outcome.evidence[name][:, 0, :3, arm].reshape(-1, 5) for name in ("gap", "exact", "total")}
        for arm in (0, 1)
    )
    cases = [Case(world.machine, fault, m) for world, fault in study.faults for m in (0.05, 0.1, 0.2)]
    small = [Arm("euclidean_small_step", "Euclidean", 0.1, DEPTH_THREE)]
    timid = np.concatenate([run_arms(cases[at : at + 224], small, 4)["exact"] for at in range(0, 2016, 224)])

    assert len(cases) == len(timid) == len(fisher["gap"]) == 2016
    assert not timid.any()
    assert (euclidean["gap"][:, 1] < euclidean["gap"][:, 0]).all()
    assert (fisher["gap"][:, 1] > fisher["gap"][:, 0]).all()
    assert fisher["exact"][:, -1].all()
    assert euclidean["exact"][:, -1].all()
    assert euclidean["total"][:, -1].mean() == pytest.approx(0.1065, abs=5e-5)
    assert fisher["total"][:, -1].mean() == pytest.approx(0.1440, abs=5e-5)
