"""Each gate at its boundary, on made-up evidence. No real board has yet passed the mechanics."""

import numpy as np
import pytest

from job.studies.qfcr.decision import ATTRIBUTED, NO_GO, NOT_ATTRIBUTED, decide
from job.studies.qfcr.findings import conclude
from job.studies.qfcr.plan import CONTROL, TREATMENT, RecoveryPlan
from job.studies.qfcr.records import ORIGINAL, RECODED, layout_of
from job.study import Evidence, Gate

EXACT, ROW, TIES, RISE, CHANGED, DELTA, NEVER_WORSE, STRESS, LEAD = range(9)
each_coding = pytest.mark.parametrize("coding", [ORIGINAL, RECODED])
each_arm = pytest.mark.parametrize("arm", range(4))


class MadeUp:
    """100 faults in 5 worlds that earn attribution with nothing to spare. Innovations are all zero."""

    def __init__(self, faults=100):
        self.plan = RecoveryPlan()
        self.layout = layout_of(self.plan, [f"world{fault % 5}/{fault}" for fault in range(faults)])
        measures = self.layout.measures.items()
        self.arrays = {name: np.zeros(self.layout.shape(name), measure.dtype) for name, measure in measures}
        self.recover(TREATMENT, at=2)
        self.recover(CONTROL, at=2)
        self.recover(CONTROL, at=3, margin=0)
        self.recover(CONTROL, at=5, margin=4, faults=slice(5))

    def __getitem__(self, name):
        return self.arrays[name]

    def recover(self, arm, at, margin=slice(None), faults=slice(None)):
        for name in ("exact", "row"):
            self[name][faults, :, margin, arm] = np.arange(5) >= at

    def findings(self):
        return conclude(self.plan, Evidence(self.layout, self.arrays), "made up")

    def verdict(self):
        """The decision, and the figure of each gate that failed."""
        findings = self.findings()
        return findings.decision, {
            at: gate.figure for at, gate in enumerate(findings.gates) if not gate.passed
        }


@pytest.fixture
def made():
    return MadeUp()


def just_over(bound):
    return np.nextafter(bound, 1)


def test_attribution_at_every_boundary(made):
    assert made.verdict() == (ATTRIBUTED, {})
    assert [gate.figure for gate in made.findings().gates] == [1, 1, 0, 0, 0, 0, 0, 5, 1]


@pytest.mark.parametrize("margin", [1, 2, 3])
@pytest.mark.parametrize(("name", "gate"), [("exact", EXACT), ("row", ROW)])
def test_one_fault_that_is_lost_in_the_last_cycle(made, name, gate, margin):
    made.recover(CONTROL, at=5, margin=margin, faults=7)
    made[name][7, :, margin, TREATMENT, -1] = False
    assert made.verdict() == (NO_GO, {gate: 19 / 20})


@pytest.mark.parametrize("cycle", range(5))
def test_a_tie_in_any_cycle(made, cycle):
    made["ties"][7, :, 2, TREATMENT, cycle] = 1
    assert made.verdict() == (NO_GO, {TIES: 2})


@each_coding
def test_a_tie_in_either_coding(made, coding):
    made["ties"][7, coding, 2, TREATMENT, 1] = 1
    assert made.verdict() == (NO_GO, {TIES: 1, CHANGED: 1})


@each_coding
@pytest.mark.parametrize("cycle", range(1, 5))
def test_a_rise_of_innovation(made, coding, cycle):
    made["total"][7, coding, 2, TREATMENT, cycle] = 1e-7
    assert made.verdict() == (ATTRIBUTED, {})
    made["total"][7, coding, 2, TREATMENT, cycle] = just_over(1e-7)
    assert made.verdict() == (NO_GO, {RISE: just_over(1e-7)})


def test_controls_may_tie_and_rise(made):
    made["ties"][..., CONTROL:, :] = 1
    made["total"][..., CONTROL:, :] = np.arange(5)
    assert made.verdict() == (ATTRIBUTED, {})


@each_arm
@pytest.mark.parametrize("name", ["transitions", "observations"])
def test_one_hardened_cell_that_recoding_changes(made, arm, name):
    made[name][7, RECODED, 2, arm, arm, 1, 7] = 3
    assert made.verdict() == (NO_GO, {CHANGED: 1})


@pytest.mark.parametrize("name", ["exact", "row", "ties"])
def test_a_verdict_that_recoding_changes(made, name):
    made[name][7, RECODED, 2, 3, 4] = 1
    assert made.verdict() == (NO_GO, {CHANGED: 1})


@each_arm
@each_coding
@pytest.mark.parametrize("name", ["base", "derivative", "total"])
def test_the_recoding_delta(made, arm, coding, name):
    made[name][7, coding, 2, arm, 0] = 1e-5
    assert made.verdict() == (ATTRIBUTED, {})
    made[name][7, coding, 2, arm, 0] = just_over(1e-5)
    assert made.verdict() == (NO_GO, {DELTA: just_over(1e-5)})


def test_worse_than_the_control_at_one_margin(made):
    made.recover(TREATMENT, at=5, margin=1, faults=7)
    assert made.verdict() == (NO_GO, {EXACT: 0.95, ROW: 0.95, NEVER_WORSE: -1})


def test_an_advantage_just_under_five_points():
    assert MadeUp(faults=101).verdict() == (NOT_ATTRIBUTED, {STRESS: 500 / 101})


@pytest.mark.parametrize(("margin", "verdict"), [(2, (NOT_ATTRIBUTED, {STRESS: 0})), (3, (ATTRIBUTED, {}))])
def test_the_advantage_counts_only_at_a_stress_margin(made, margin, verdict):
    made.recover(CONTROL, at=2, margin=4)
    made.recover(CONTROL, at=5, margin=margin, faults=slice(5))
    assert made.verdict() == verdict


def test_a_plan_with_no_stress_margin_cannot_attribute(made):
    made.plan = RecoveryPlan(name="gentle", min_stress_margin=0.9)
    assert made.verdict() == (NOT_ATTRIBUTED, {STRESS: 0})


def test_an_even_count_has_its_median_between_the_middle_two(made):
    made.recover(CONTROL, at=2, margin=0, faults=slice(49))
    assert made.verdict() == (ATTRIBUTED, {})
    made.recover(CONTROL, at=2, margin=0, faults=49)
    assert made.verdict() == (NOT_ATTRIBUTED, {LEAD: 0.5})


def test_a_lead_counts_only_where_both_recover_all(made):
    made.recover(CONTROL, at=5, margin=0, faults=7)
    assert made.verdict() == (NOT_ATTRIBUTED, {LEAD: 0})


def test_no_margin_where_both_recover_all(made):
    made.recover(CONTROL, at=5)
    assert made.verdict() == (NOT_ATTRIBUTED, {LEAD: 0})


def test_a_draw_credits_the_step(made):
    made.recover(CONTROL, at=2)
    assert made.verdict() == (NOT_ATTRIBUTED, {STRESS: 0, LEAD: 0})


@pytest.mark.parametrize("failing", range(9))
def test_each_gate_decides(failing):
    gates = [Gate.judge("gate", at != failing, "==", 1) for at in range(9)]
    assert decide(gates[:6], gates[6:]) == (NO_GO if failing < 6 else NOT_ATTRIBUTED)


@pytest.mark.parametrize(
    ("setting", "gate"),
    [
        ("max_innovation_rise", RISE),
        ("max_recoding_delta", DELTA),
        ("min_advantage_points", STRESS),
        ("min_cycle_lead", LEAD),
    ],
)
def test_the_plan_sets_the_bounds(made, setting, gate):
    made.plan = RecoveryPlan(name="other", **{setting: 2.5})
    assert made.findings().gates[gate].bound == 2.5


def test_each_decision_says_what_it_authorizes(made):
    meanings = [made.findings().meaning]
    for arm in (CONTROL, TREATMENT):
        made.recover(arm, at=5)
        meanings.append(made.findings().meaning)
    for meaning, words in zip(
        meanings, ["a separate protocol", "is closed", "authorizes nothing"], strict=True
    ):
        assert words in meaning
        assert "No parameter was added. No decision here authorizes integration" in meaning


def test_tables_and_plots(made):
    made["total"][:, :, 4, CONTROL] = [5, 4, 3, 2, 1]
    findings = made.findings()
    assert findings.tables[0].columns == ["margin", *made.layout.axes["arm"]]
    assert findings.tables[0].rows[4] == [0.8, "100.0%", "95.0%", "0.0%", "0.0%"]
    assert findings.plots[0].series[CONTROL].y == [1, 1, 1, 1, 0.95]
    assert findings.plots[-1].series[CONTROL].y == [5, 4, 3, 2, 1]
    assert findings.summary["arms"][2]["median_first_exact_cycle"] == 5


def test_rounding_never_shows_all_or_none():
    made = MadeUp(faults=2500)
    made.recover(TREATMENT, at=5, faults=0)
    made.recover(2, at=1, faults=0)
    assert made.findings().tables[0].rows[0] == [0.05, "99.9%", "100.0%", "0.1%", "0.0%"]
