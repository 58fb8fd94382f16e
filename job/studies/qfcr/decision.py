"""The gates of the protocol, and the decision that follows from them."""

from collections.abc import Sequence

import numpy as np

from job.studies.qfcr.plan import CONTROL, TREATMENT, RecoveryPlan
from job.studies.qfcr.records import HARDENED, INNOVATIONS, ORIGINAL, RECODED
from job.studies.qfcr.recovery import Recovery
from job.study import Evidence, Gate

NO_GO = "qfcr_mechanics_no_go"
ATTRIBUTED = "qfcr_geometry_attributed"
NOT_ATTRIBUTED = "step_scale_sufficient_qfcr_not_attributed"

_AUTHORIZES = {
    NO_GO: "The treatment failed a mechanics gate. That ends this fixed update rule, and authorizes nothing.",
    NOT_ATTRIBUTED: (
        "The treatment works, but the Euclidean control leaves no credit to Fisher geometry. The rule may "
        "serve as a control. The claim that it is an architecture, or a reasoning primitive, is closed."
    ),
    ATTRIBUTED: (
        "The treatment works and beats the Euclidean control. That authorizes one thing: a separate "
        "protocol in which a model predicts the signatures."
    ),
}
_ALWAYS = (
    "No parameter was added. No decision here authorizes integration into a model, fitting, native "
    "reasoning or pretraining. The arms share their cycles but differ in arithmetic, so nothing is claimed "
    "about equal cost."
)


def meaning(decision: str) -> str:
    return f"{_AUTHORIZES[decision]} {_ALWAYS}"


def decide(mechanics: Sequence[Gate], attribution: Sequence[Gate]) -> str:
    if not all(gate.passed for gate in mechanics):
        return NO_GO
    return ATTRIBUTED if all(gate.passed for gate in attribution) else NOT_ATTRIBUTED


def mechanics_gates(plan: RecoveryPlan, evidence: Evidence, recovery: Recovery) -> list[Gate]:
    exact = recovery.min_world_recovery[:, TREATMENT].min()
    row = recovery.min_world_row_recovery[:, TREATMENT].min()
    ties = evidence["ties"][..., TREATMENT, :].sum()
    rise = np.diff(evidence["total"][..., TREATMENT, :]).max()
    # Attribution rests on a control, so the recoding gates cover every arm.
    delta = max(
        np.abs(evidence[name][:, ORIGINAL] - evidence[name][:, RECODED]).max() for name in INNOVATIONS
    )
    return [
        Gate.judge("mechanics: least exact recovery of any world", exact, ">=", 1),
        Gate.judge("mechanics: least row recovery of any world", row, ">=", 1),
        Gate.judge("mechanics: tied rows", ties, "<=", 0),
        Gate.judge("mechanics: largest rise of innovation in a cycle", rise, "<=", plan.max_innovation_rise),
        Gate.judge("mechanics: records that recoding changes", _changed_by_recoding(evidence), "<=", 0),
        Gate.judge("mechanics: largest recoding delta of innovation", delta, "<=", plan.max_recoding_delta),
    ]


def attribution_gates(plan: RecoveryPlan, recovery: Recovery) -> list[Gate]:
    """A figure that is the best of no margins is zero, which fails."""
    treatment, control = recovery.exact_recovered[:, TREATMENT], recovery.exact_recovered[:, CONTROL]
    points = 100 * (treatment - control) / recovery.faults
    stressed = max(points[np.array(plan.margins) >= plan.min_stress_margin], default=0)
    first = recovery.median_first_exact_cycle
    both_whole = np.minimum(treatment, control) == recovery.faults
    lead = max((first[:, CONTROL] - first[:, TREATMENT])[both_whole], default=0)
    return [
        Gate.judge("attribution: least advantage at any margin, in points", points.min(), ">=", 0),
        Gate.judge(
            "attribution: best advantage at a stress margin, in points",
            stressed,
            ">=",
            plan.min_advantage_points,
        ),
        Gate.judge(
            "attribution: best lead in median cycles, where both recover all", lead, ">=", plan.min_cycle_lead
        ),
    ]


def _changed_by_recoding(evidence: Evidence) -> int:
    changed = np.zeros_like(evidence["exact"][:, ORIGINAL])
    for name in HARDENED:
        differs = evidence[name][:, ORIGINAL] != evidence[name][:, RECODED]
        changed |= differs.reshape(*changed.shape, -1).any(-1)
    return int(changed.sum())
