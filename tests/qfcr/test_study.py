"""The plan, the gate before outcomes, the bindings and the shards."""

import copy

import pytest

from attest.records import canonical, sha256, validate
from bootstrap.errors import BadInput, CheckFailed
from job.execution import on_processes, run_study
from job.studies.qfcr import study as study_module
from job.studies.qfcr.plan import V2_DOMAIN, V2_NAME, RecoveryPlan
from job.studies.qfcr.retraction import run_arms
from job.studies.qfcr.study import FaultRecovery
from job.study import Seed

ALTERATIONS = {
    "worlds": {"train": 97, "mechanics": 48, "development": 32, "confirmation": 24},
    "min_eligible_worlds": 49,
    "min_faults": 299,
    "margins": [0.05, 0.1, 0.2, 0.4],
    "step": 0.9,
    "small_step": 0.2,
    "cycles": 5,
    "max_innovation_rise": 1e-6,
    "max_recoding_delta": 1e-4,
    "min_stress_margin": 0.2,
    "min_advantage_points": 2,
    "min_cycle_lead": 0.5,
}


def plan_of(**settings):
    return validate(RecoveryPlan, settings, "the plan")


def failed_preconditions(study):
    return {gate.name: gate.figure for gate in study.preconditions() if not gate.passed}


def test_every_setting_is_covered():
    assert {"name", *ALTERATIONS} == set(RecoveryPlan.model_fields)


@pytest.mark.parametrize("setting", ALTERATIONS)
def test_an_altered_plan_needs_its_own_name_and_domain(setting):
    change = {setting: ALTERATIONS[setting]}
    for name in ({}, {"name": V2_NAME}, {"name": "QFCR-v2 "}):
        with pytest.raises(BadInput, match=f"alters {setting} is not {V2_NAME}"):
            plan_of(**name, **change)
    plan = plan_of(name="mine", **change)
    FaultRecovery.admit(plan, "my-domain")
    with pytest.raises(BadInput, match=f"alters name, {setting}"):
        FaultRecovery.admit(plan, V2_DOMAIN)


def test_the_v2_plan_may_be_spelt_out():
    plan = plan_of(**RecoveryPlan().model_dump(mode="json") | {"step": 1})
    FaultRecovery.admit(plan, V2_DOMAIN)
    assert plan == RecoveryPlan()
    assert (plan.min_eligible_worlds, plan.min_faults) == (50, 300)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"margins": []}, "margins"),
        ({"margins": [0.1, 0.1]}, "each once"),
        ({"margins": [0]}, "greater than 0"),
        ({"margins": [float("nan")]}, "margins"),
        ({"step": 11}, "step"),
        ({"cycles": 0}, "cycles"),
        ({"cycles": True}, "cycles"),
        ({"worlds": {}}, "at least one world"),
        ({"worlds": {"train": 0}}, "at least one world"),
        ({"worlds": {"test": 5}}, "'train', 'mechanics'"),
        ({"worlds": {"train": 20_001}}, "500,000 at most"),
        ({"margin": 0.1}, "margin: Extra"),
    ],
)
def test_bad_plans_are_named(settings, cause):
    with pytest.raises(BadInput, match=cause):
        plan_of(name="mine", **settings)


def test_the_order_of_a_plan_s_tables_and_its_empty_splits_change_nothing():
    tidy = plan_of(name="mine", worlds={"train": 2, "mechanics": 3}, margins=[0.1, 0.8])
    loose = plan_of(name="mine", worlds={"development": 0, "mechanics": 3, "train": 2}, margins=[0.8, 0.1])
    assert loose.model_dump_json() == tidy.model_dump_json()


@pytest.mark.parametrize(
    ("setting", "gate", "figure"),
    [("min_eligible_worlds", "worlds with a deep fault", 88), ("min_faults", "deep faults", 672)],
)
def test_the_least_counts(pilot, setting, gate, figure):
    study = copy.copy(pilot)
    study.plan = plan_of(name="mine", **{setting: figure})
    assert failed_preconditions(study) == {}
    study.plan = plan_of(name="mine", **{setting: figure + 1})
    assert failed_preconditions(study) == {gate: figure}
    with pytest.raises(CheckFailed, match="no outcome was computed"):
        run_study(study, lambda *_: pytest.fail("an outcome was computed"))


def test_every_world_must_be_in_its_split(pilot):
    study = copy.copy(pilot)
    study.board = [pilot.board[0]._replace(split="train"), *pilot.board[1:]]
    assert failed_preconditions(study) == {"worlds in train": 97, "worlds in confirmation": 23}


def test_every_split_needs_a_fault(pilot):
    study = copy.copy(pilot)
    study.board = [
        world._replace(faults=()) if world.split == "confirmation" else world for world in pilot.board
    ]
    assert failed_preconditions(study) == {"splits with a deep fault": 3}


def test_bindings(pilot):
    bindings = pilot.bindings()
    world = "confirmation-00000004-9de3dfaadc7e055a"
    assert bindings["generator_seed"] == "efc-identifiable-pilot-v1"
    assert bindings["split_counts"] == {"train": 96, "mechanics": 48, "development": 32, "confirmation": 24}
    assert bindings["renderings"] == 888
    assert (
        bindings["board"][4] == f"{world} quaternion-regular 1 42617035 53160724 17453206 12120330 23002113"
    )
    assert bindings["faults"][world].startswith("025 076 106 ")
    assert bindings["recodings"][world] == "34016725 021 10 1230"
    assert [(arm["direction"][0], arm["step"], arm["base_word_lengths"][-1]) for arm in bindings["arms"]] == [
        ("q", 1, 3),
        ("E", 1, 3),
        ("q", 0.1, 3),
        ("q", 1, 1),
    ]
    for name in ("board", "faults", "recodings"):
        assert bindings[f"{name}_sha256"] == sha256(canonical(bindings[name]))
    assert len(canonical(bindings)) < 50_000


def test_recoded_runs_are_computed_on_the_recoded_machine(pilot, monkeypatch):
    computed = []
    monkeypatch.setattr(
        study_module, "run_arms", lambda cases, *rest: computed.extend(cases) or run_arms(cases, *rest)
    )
    pilot.compute(range(1))
    world, fault = pilot.faults[0]
    recoding = pilot.recodings[world.id]
    codings = [(world.machine, fault), (recoding.machine(world.machine), recoding.fault(fault))]
    assert codings[0] != codings[1]
    assert computed == [(*coding, margin) for coding in codings for margin in pilot.plan.margins]


def test_the_shard_size_changes_no_bit():
    plan = plan_of(
        name="mine",
        worlds={"mechanics": 14},
        min_eligible_worlds=1,
        min_faults=18,
        margins=[0.1, 0.2, 0.8],
        cycles=2,
    )
    study = FaultRecovery(plan, Seed("shards"))
    hashes = set()
    for study.shard_size in (1, 3, 7, 16, 1000):
        hashes.add(run_study(study, on_processes(1)).result.evidence_sha256)
    assert len(hashes) == 1
