"""The batched objective, its reverse pass and the arms, against the plain oracle."""

import numpy as np
import pytest
import torch

from job.studies.qfcr.batch import Batch, Case
from job.studies.qfcr.objective import Objective, Point, Tables
from job.studies.qfcr.plan import DEPTH_THREE, ONE_STEP, RecoveryPlan
from job.studies.qfcr.retraction import run_arms
from job.studies.qfcr.update import advance, direction
from tests.qfcr import oracle

ARMS = RecoveryPlan().arms
EUCLIDEAN = ARMS[1]
each_closure = pytest.mark.parametrize("closure", [DEPTH_THREE, ONE_STEP], ids=lambda closure: closure.name)


@pytest.fixture
def cases(pilot):
    faults = pilot.faults[::150]
    margins = pilot.plan.margins
    return [
        Case(world.machine, fault, margin) for (world, fault), margin in zip(faults, margins, strict=True)
    ]


def random_tables(cases, seed):
    random = np.random.default_rng(seed)
    shapes = [(8, 3, 8, len(cases)), (8, 2, 4, len(cases))]
    return Tables(*(torch.from_numpy(random.normal(0, 2, shape)) for shape in shapes))


def of_case(tables, position):
    return [table[..., position].transpose(0, 1) for table in tables]


def objective_of(cases, closure):
    batch = Batch(cases)
    return Objective(batch.transitions, batch.observations, closure)


def logit_gradient(point):
    return [direction(EUCLIDEAN, p, d) for p, d in zip(point.probabilities, point.gradient, strict=True)]


@each_closure
def test_values_and_gradient_match_autograd(cases, closure):
    logits = random_tables(cases, seed=1)
    point = objective_of(cases, closure).at(logits)
    for position, case in enumerate(cases):
        base, derivative, expected = oracle.gradient(of_case(logits, position), case.machine, closure)
        assert point.base[position].item() == pytest.approx(base, abs=1e-14)
        assert point.derivative[position].item() == pytest.approx(derivative, abs=1e-14)
        torch.testing.assert_close(of_case(logit_gradient(point), position), expected, rtol=0, atol=1e-15)


@each_closure
def test_gradient_matches_finite_differences_in_every_logit(cases, closure):
    copies = cases[:1] * 256
    logits = Tables(
        *(table.expand(-1, -1, -1, 256).contiguous() for table in random_tables(cases[:1], seed=2))
    )
    nudges = 1e-5 * torch.eye(256, dtype=torch.float64)
    objective = objective_of(copies, closure)

    def total(sign):
        moved = zip(logits, (sign * nudges).split([192, 64]), strict=True)
        point = objective.at(Tables(*(table + nudge.view_as(table) for table, nudge in moved)))
        return point.base + point.derivative

    found = torch.cat([table[..., 0].flatten() for table in logit_gradient(objective.at(logits))])
    torch.testing.assert_close(found, (total(1) - total(-1)) / 2e-5, rtol=0, atol=1e-9)


def test_every_record_matches_the_oracle(cases):
    found = run_arms(cases, ARMS, cycles=4)
    for position, case in enumerate(cases):
        for column, arm in enumerate(ARMS):
            records = oracle.run_case(*case, arm, cycles=4)
            assert set(found) == set(records[0])
            for name, values in found.items():
                expected = [record[name] for record in records]
                np.testing.assert_allclose(values[position, column], expected, rtol=0, atol=1e-9)


def test_a_case_has_the_same_bits_wherever_it_stands(cases):
    alone = run_arms(cases[:1], ARMS, cycles=2)
    crowd = run_arms(cases * 7, ARMS, cycles=2)
    for name, values in crowd.items():
        assert {copy.tobytes() for copy in values[:: len(cases)]} == {alone[name][0].tobytes()}


def test_the_largest_plan_stays_finite(cases):
    plan = RecoveryPlan(name="extreme", margins=(10,), step=10, small_step=10, cycles=16)
    found = run_arms([case._replace(margin=10.0) for case in cases], plan.arms, plan.cycles)
    assert all(np.isfinite(values).all() for values in found.values())


@pytest.mark.parametrize("arm", ARMS[:3], ids=lambda arm: arm.name)
def test_each_row_moves_by_the_step_but_a_zero_row_stays(cases, arm):
    point = objective_of(cases, DEPTH_THREE).at(random_tables(cases, seed=3))
    point.gradient.transitions[2, 1] = 0
    moved = (advance(arm, point).transitions - point.logits.transitions).abs().amax(2)
    expected = torch.full_like(moved, arm.step)
    expected[2, 1] = 0
    torch.testing.assert_close(moved, expected)


class TestHardening:
    @pytest.fixture(autouse=True)
    def _repaired(self, cases):
        self.machine, self.fault, _ = cases[0]
        self.batch = Batch([Case(self.machine, self.fault, 1.0)])
        self.logits = self.batch.faulty_logits()
        self.correct = self.machine.transitions[self.fault.action][self.fault.state]
        self.faulty_row = self.logits.transitions[self.fault.state, self.fault.action]
        self.faulty_row[self.correct] = 2

    def snapshot(self):
        return self.batch.snapshot(Point(self.logits, self.logits, torch.zeros(1), torch.zeros(1), None))

    def verdict(self):
        snapshot = self.snapshot()
        return snapshot.exact.item(), snapshot.row.item(), snapshot.ties.item()

    def test_the_least_lead_recovers(self):
        self.faulty_row[self.correct] = np.nextafter(1, 2)
        assert self.verdict() == (True, True, 0)

    def test_a_tie_hardens_to_the_lowest_cell_and_is_no_recovery(self):
        assert self.correct < 7
        self.faulty_row[7] = 2
        assert self.snapshot().transitions[self.fault.action, self.fault.state].item() == self.correct
        assert self.verdict() == (False, False, 1)

    def test_a_tie_in_an_observer_spoils_only_exact_recovery(self):
        self.logits.observers[self.machine.observations[0].index(0), 0] = 1
        assert self.verdict() == (False, True, 1)

    @pytest.mark.parametrize("table", [0, 1])
    def test_another_wrong_row_spoils_only_exact_recovery(self, table):
        row = self.logits[table][(self.fault.state + 1) % 8, 0]
        row[:] = row.roll(1, 0)
        assert self.verdict() == (False, True, 0)
