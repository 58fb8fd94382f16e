"""Before a push: the container itself reaches GitHub and the beacon, and the beacon verifies there."""

from attest.custody.authorization import MINIMUM_DELAY
from attest.custody.pushes import parse_history
from attest.protocol import read_protocol
from attest.sources.beacon import plan_pulse
from attest.sources.endpoints import Endpoints
from attest.sources.github import fetch_history
from bootstrap import names
from bootstrap.call import Call
from bootstrap.objects import write_files


def main(call: Call) -> None:
    protocol = read_protocol(call.source)
    endpoints = Endpoints.from_environment()
    replies = fetch_history(endpoints, protocol.repository, protocol.branch)
    now = parse_history(replies).server_time
    plan_pulse(endpoints, protocol.beacon, now, now + MINIMUM_DELAY)
    write_files(replies, call.work / names.GITHUB)
