"""The evidence's identities and measures: one record for each fault, coding, margin, arm and cycle."""

from collections.abc import Sequence

from job.studies.qfcr.machine import ACTIONS, OBSERVERS, STATES, Fault
from job.studies.qfcr.plan import RecoveryPlan
from job.study import Layout, Measure

RECORD = ("fault", "coding", "margin", "arm", "cycle")
ORIGINAL, RECODED = 0, 1
INNOVATIONS = ("base", "derivative", "total")
HARDENED = ("transitions", "observations", "exact", "row", "ties")


def fault_label(world_id: str, fault: Fault) -> str:
    return f"{world_id}/{fault.action}-{fault.state}-{fault.wrong}"


def world_of(label: str) -> str:
    return label.partition("/")[0]


def layout_of(plan: RecoveryPlan, faults: Sequence[str]) -> Layout:
    counted = {"cycle": plan.cycles + 1, "action": ACTIONS, "observer": OBSERVERS, "state": STATES}
    return Layout(
        axes={
            "fault": faults,
            "coding": ["original", "recoded"],
            "margin": [str(margin) for margin in plan.margins],
            "arm": [arm.name for arm in plan.arms],
            **{axis: [str(label) for label in range(size)] for axis, size in counted.items()},
        },
        measures={
            **{name: Measure(axes=RECORD) for name in (*INNOVATIONS, "gap")},
            "exact": Measure(axes=RECORD, dtype="bool"),
            "row": Measure(axes=RECORD, dtype="bool"),
            "ties": Measure(axes=RECORD, dtype="uint8"),
            "transitions": Measure(axes=(*RECORD, "action", "state"), dtype="uint8"),
            "observations": Measure(axes=(*RECORD, "observer", "state"), dtype="uint8"),
        },
    )
