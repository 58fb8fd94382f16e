"""The moments of a ceremony, from the anchor to the pulse."""

from dataclasses import dataclass
from datetime import datetime

from attest.bundle.contents import Contents
from attest.times import show_span


@dataclass(frozen=True)
class Moment:
    time: datetime
    title: str
    detail: str
    identifier: str = ""
    decisive: bool = False


def timeline(contents: Contents) -> list[Moment]:
    custody = contents.custody
    pushes, pulse = custody.pushes, custody.pulse
    anchor, source, authorization = pushes.anchor, pushes.source, pushes.authorization
    target = pulse.target
    name = (
        f"NIST chain {target.chain}, pulse {target.index}"
        if target.beacon == "nist"
        else f"drand round {target.index}"
    )
    moments = [
        Moment(anchor.pushed_at, "Anchor pushed", "The state of the branch before the study.", anchor.head),
        Moment(source.pushed_at, "Source frozen", "The code, the plan and the decision rule.", source.head),
        Moment(
            authorization.pushed_at,
            "Run authorized",
            "It names the runtime, and a pulse at least "
            f"{show_span(custody.registration.authorization.delay)} away.",
            authorization.head,
            decisive=True,
        ),
        Moment(
            pulse.time,
            "Pulse published",
            f"{name}, {show_span(pulse.time - authorization.pushed_at)} after the authorization. "
            "The two together fix every seed.",
            decisive=True,
        ),
        Moment(custody.server_time, "History read", "The run asked the forge what had touched the branch."),
    ]
    if contents.timestamp:
        moments.append(Moment(contents.timestamp, "Authorization timestamped", "An RFC 3161 token."))
    return sorted(moments, key=lambda moment: moment.time)
