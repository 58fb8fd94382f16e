"""The v2 protocol as it is shipped, and what a result must bind and disclaim."""

import numpy as np
import pytest
import torch

from attest.protocol import read_protocol
from bootstrap.errors import BadInput
from job.execution import on_processes, run_study
from job.loading import LoadedStudy
from job.studies.qfcr.decision import ATTRIBUTED, NO_GO, NOT_ATTRIBUTED, meaning
from job.studies.qfcr.plan import RecoveryPlan
from job.studies.qfcr.recoding import Recoding
from job.studies.qfcr.study import FaultRecovery
from job.study import Seed
from tests.support.shared import ROOT

SMALL = RecoveryPlan(name="small", worlds={"mechanics": 6}, min_eligible_worlds=1, min_faults=1)


def load(**changes):
    entry = read_protocol(ROOT).studies["qfcr"].model_copy(update=changes)
    return LoadedStudy.load("qfcr", entry, lambda pinned: pytest.fail("the study has no inputs"))


def test_the_shipped_protocol_is_v2():
    assert read_protocol(ROOT).studies["qfcr"].domain == "efc-qfcr-fresh-oracle-v2"
    assert load().plan.model_dump() == {
        "name": "qfcr-v2",
        "worlds": {"train": 96, "mechanics": 48, "development": 32, "confirmation": 24},
        "min_eligible_worlds": 50,
        "min_faults": 300,
        "margins": (0.05, 0.10, 0.20, 0.40, 0.80),
        "step": 1.0,
        "small_step": 0.1,
        "cycles": 4,
        "max_innovation_rise": 1e-7,
        "max_recoding_delta": 1e-5,
        "min_stress_margin": 0.40,
        "min_advantage_points": 5,
        "min_cycle_lead": 1,
    }


def test_a_run_cannot_load_an_altered_plan_under_the_v2_domain():
    plan = {"name": "easier", "margins": [0.05]}
    assert load(plan=plan, domain="easier-v1").plan.margins == (0.05,)
    with pytest.raises(BadInput, match="is for the v2 protocol"):
        load(plan=plan)


def test_the_decisions_have_their_registered_names():
    assert (NO_GO, NOT_ATTRIBUTED, ATTRIBUTED) == (
        "qfcr_mechanics_no_go",
        "step_scale_sufficient_qfcr_not_attributed",
        "qfcr_geometry_attributed",
    )


@pytest.mark.parametrize("decision", [NO_GO, NOT_ATTRIBUTED, ATTRIBUTED])
def test_every_decision_states_every_limit_of_the_claim(decision):
    text = meaning(decision)
    denied = text.partition("No decision here authorizes")[2].partition(".")[0]
    assert all(use in denied for use in ("integration", "fitting", "native reasoning", "pretraining"))
    assert "nothing is claimed about equal cost" in text
    assert ("or a reasoning primitive, is closed" in text) == (decision == NOT_ATTRIBUTED)


def test_the_whole_configuration_of_each_arm_is_bound(pilot):
    deep = {"cycles": 4, "base_word_lengths": [0, 1, 2, 3], "derivative_word_lengths": [1, 2, 3, 4]}
    shallow = {"cycles": 4, "base_word_lengths": [0, 1], "derivative_word_lengths": [1]}
    assert pilot.bindings()["arms"] == [
        {"name": "qf_causal", "direction": "quotient-Fisher", "step": 1.0, **deep},
        {"name": "euclidean_equal_step", "direction": "Euclidean", "step": 1.0, **deep},
        {"name": "qf_small_step", "direction": "quotient-Fisher", "step": 0.1, **deep},
        {"name": "qf_one_step", "direction": "quotient-Fisher", "step": 1.0, **shallow},
    ]


def test_the_bindings_hold_every_world_every_scored_fault_in_order_and_every_recoding(pilot):
    bindings = pilot.bindings()
    worlds = [line.split()[0] for line in bindings["board"]]
    assert worlds == sorted(set(worlds))
    assert len(worlds) == 200
    inventory = [
        f"{world}/{'-'.join(fault)}"
        for world in worlds
        for fault in bindings["faults"].get(world, "").split()
    ]
    assert inventory == list(pilot.layout().axes["fault"])
    assert len(set(inventory)) == 672
    assert bindings["recodings"].keys() == bindings["faults"].keys()
    for world, digits in bindings["recodings"].items():
        assert tuple(tuple(map(int, part)) for part in digits.split()) == Recoding.of_world(world)


def test_the_result_carries_the_bindings_the_plan_and_the_preconditions():
    study = FaultRecovery(SMALL, Seed("shards"))
    result = run_study(study, on_processes(1)).result
    assert result.bindings == study.bindings()
    assert RecoveryPlan.model_validate(result.plan) == SMALL
    assert list(result.preconditions) == study.preconditions()


def test_every_arm_starts_from_one_wrong_untied_row(pilot):
    world, (action, state, wrong) = pilot.faults[0]
    start = {name: values[0, :, :, :, 0] for name, values in pilot.compute(range(1)).items()}
    faulty = np.array(world.machine.transitions)
    faulty[action, state] = wrong
    assert start["gap"].shape == (2, 5, 4)
    assert (start["gap"] == -2 * np.array(pilot.plan.margins)[:, None]).all()
    assert (start["transitions"] == faulty).all()
    assert (start["observations"] == world.machine.observations).all()
    assert not any(start[name].any() for name in ("ties", "exact", "row"))


def test_a_run_records_nothing_for_autograd(pilot):
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(saved.append, lambda packed: packed):
        pilot.compute(range(1))
        assert saved == []
        torch.ones(1, requires_grad=True).exp()
    assert len(saved) == 1
