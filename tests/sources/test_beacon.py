"""The clients of the beacons and of the timestamp authority."""

from dataclasses import replace

import pytest

from attest.custody import nist
from attest.custody.pulse import NistPins, PulseTarget, unknown_signers, verify_pulse
from attest.rehearsal.services import Answer, Services
from attest.sources.beacon import confirm_signers, fetch_pulse, plan_pulse, pulse_due
from attest.sources.timestamps import request_timestamp
from bootstrap.errors import CannotTell, TooEarly
from tests.support.outside import DAY, DELAY, HOUR, MINUTE, SECOND, START, fails
from tests.support.shared import shared_data


@pytest.fixture(params=["nist", "drand"])
def beacon(services, request):
    return getattr(services, request.param)


def plan(services, beacon, wait=5 * MINUTE):
    return plan_pulse(services.endpoints, beacon.pins(), services.clock.now(), services.clock.now() + wait)


def verified(services, beacon, target):
    return verify_pulse(beacon.pins(), target, fetch_pulse(services.endpoints, beacon.pins(), target))


def latest(services, beacon):
    pins = beacon.pins()
    return verified(
        services, beacon, PulseTarget(beacon=pins.kind, chain=pins.chain, index=beacon.latest_index())
    )


@pytest.mark.parametrize("wait", [DELAY, DELAY + SECOND, DELAY - SECOND])
def test_the_plan_is_the_first_pulse_that_cannot_be_early(services, beacon, wait):
    beacon.lateness = 84 * SECOND
    forecast = plan(services, beacon, wait)
    index = forecast.target.index
    assert beacon.time_of(index - 1) < START + wait <= beacon.time_of(index) == forecast.due
    assert pulse_due(services.endpoints, beacon.pins(), forecast.target) == forecast.due
    assert not any(request.path.endswith(f"/{index}") for request in beacon.requests)


def test_a_plan_never_names_a_pulse_that_is_out(services, beacon):
    assert plan(services, beacon, -HOUR).target.index == beacon.latest_index() + 1


def test_a_pulse_is_too_early_until_it_is_served(services, beacon):
    forecast = plan(services, beacon)
    beacon.lateness = 84 * SECOND
    with pytest.raises(TooEarly, match="not out") as early:
        verified(services, beacon, forecast.target)
    assert early.value.seconds_left == (forecast.due - START).total_seconds()
    services.clock.set(forecast.due + 83 * SECOND)
    with pytest.raises(TooEarly) as early:
        verified(services, beacon, forecast.target)
    assert 0 < early.value.seconds_left <= 15
    services.clock.advance(SECOND)
    assert verified(services, beacon, forecast.target).time == forecast.due


def test_a_gap_moves_the_due_time(services):
    forecast = plan(services, services.nist)
    services.nist.gap(forecast.target.index - 3, HOUR)
    services.clock.advance(HOUR + 3 * MINUTE)
    assert pulse_due(services.endpoints, services.nist.pins(), forecast.target) == forecast.due + HOUR


def test_a_stale_beacon_gets_no_plan(services, beacon):
    beacon.stall()
    services.clock.advance(42 * HOUR)
    with pytest.raises(CannotTell, match="stale"):
        plan(services, beacon)


def test_a_beacon_that_does_not_verify_gets_no_plan(services, beacon):
    field = "outputValue" if beacon is services.nist else "randomness"
    beacon.tamper(beacon.latest_index(), **{field: "00" * (64 if beacon is services.nist else 32)})
    with fails("C8", "not the hash"):
        plan(services, beacon)


def test_old_pins_get_no_plan(services):
    pins = services.nist.pins()
    services.nist.rotate(services.nist.latest_index())
    with fails("C8", "not pinned"):
        plan_pulse(services.endpoints, pins, START, START + DELAY)


def test_a_certificate_that_ends_near_the_target_gets_no_plan(services):
    services.nist.rotate(services.nist.latest_index(), end=START + DELAY + 7 * DAY)
    plan(services, services.nist, DELAY)
    with fails("C8", "ends too near"):
        plan(services, services.nist, DELAY + MINUTE)


def test_a_chain_that_ends_gets_no_plan(services):
    services.nist.tamper(services.nist.latest_index(), signed=True, statusCode=nist.ENDS_CHAIN)
    with fails("C8", "has ended"):
        plan(services, services.nist)


def test_a_chain_that_does_not_exist_is_not_waited_for(services):
    pins = NistPins(chain=3, certificates=services.nist.pins().certificates)
    with pytest.raises(CannotTell, match="NIST is on chain 2"):
        fetch_pulse(services.endpoints, pins, PulseTarget(beacon="nist", chain=3, index=5))
    with fails("C8", "pinned beacon and chain"):
        plan_pulse(services.endpoints, pins, START, START + DELAY)


def test_a_pulse_beyond_the_calendar_is_a_clear_error(services):
    with pytest.raises(CannotTell, match="thousands of years"):
        verified(services, services.nist, PulseTarget(beacon="nist", chain=2, index=2**53 - 1))


def test_a_garbled_or_misplaced_reply_is_no_evidence(services, beacon):
    target = latest(services, beacon).target
    earlier = target.model_copy(update={"index": target.index - 1})
    for body in (b"<html>", fetch_pulse(services.endpoints, beacon.pins(), earlier)["pulse.json"]):
        beacon.interrupt = [Answer(200, body)]
        with pytest.raises(CannotTell, match="garbled"):
            verified(services, beacon, target)


def test_a_wrong_certificate_is_no_evidence(services):
    for body in (b"<html>", services.tsa.root_pem):
        services.nist.intercept = lambda request, body=body: (
            "certificate" in request.path and Answer(200, body)
        )
        with pytest.raises(CannotTell, match="garbled"):
            latest(services, services.nist)


def test_the_real_pair_is_planned_awaited_and_served(services):
    def read(*names):
        return [shared_data(f"public/nist/{name}").read_bytes() for name in names]

    pulses = read("pulse-2-1862118.json", "pulse-2-1862119.json")
    services.nist.serve_recorded(pulses, read("cert-528943a5.pem"))
    forecast = plan(services, services.nist, 7 * HOUR + 50 * MINUTE)
    assert forecast.target.index == 1862119
    services.clock.set(forecast.due - SECOND)
    services.nist.interrupt = [Answer(404, *read("not-available-404-body.txt"))]
    for _ in range(2):
        with pytest.raises(TooEarly):
            verified(services, services.nist, forecast.target)
    services.clock.advance(HOUR)
    pins = NistPins(certificates=nist.GENUINE_CERTIFICATES)
    files = fetch_pulse(services.endpoints, pins, forecast.target)
    assert [files["previous.json"], files["pulse.json"]] == pulses
    assert unknown_signers(pins, verify_pulse(pins, forecast.target, files)) == []


def test_a_service_confirms_its_own_pulse_only(services, beacon):
    pulse = latest(services, beacon)
    confirm_signers(services.endpoints, beacon.pins(), pulse)
    with fails("C8", "another one"):
        confirm_signers(services.endpoints, beacon.pins(), replace(pulse, output=bytes(64)))
    beacon.intercept = lambda request: request.path.endswith(f"/{pulse.target.index}") and Answer(404)
    with pytest.raises(CannotTell, match="HTTP 404"):
        confirm_signers(services.endpoints, beacon.pins(), pulse)
    services.clock.advance(-HOUR)
    with fails("C8", "published no pulse"):
        confirm_signers(services.endpoints, beacon.pins(), pulse)


@pytest.mark.parametrize(("name", "words"), [("nist", "another one"), ("drand", "knows no chain")])
def test_a_forgers_own_beacon_is_not_confirmed(services, tmp_path, name, words):
    with Services(tmp_path / "forger", START) as forger:
        beacon = getattr(forger, name)
        pulse = latest(forger, beacon)
    with fails("C8", words):
        confirm_signers(services.endpoints, beacon.pins(), pulse)


@pytest.mark.parametrize("change", [{"genesis_time": 1792803367}, {"period": 4}, {"public_key": "ab" * 96}])
def test_a_forged_drand_schedule_is_not_confirmed(services, change):
    pulse = latest(services, services.drand)
    with fails("C8", next(iter(change))):
        confirm_signers(services.endpoints, services.drand.pins().model_copy(update=change), pulse)


def test_the_token_goes_to_no_beacon_or_authority(services, beacon):
    services.endpoints = replace(services.endpoints, github_token="ghp_secret")
    plan(services, beacon)
    request_timestamp(services.endpoints, b"commit")
    assert not any("ghp_secret" in str(request) for request in beacon.requests + services.tsa.requests)
    assert b"commit" not in services.tsa.requests[0].body


def test_a_replayed_or_refused_timestamp_is_not_kept(services):
    services.tsa.interrupt = [Answer(200, request_timestamp(services.endpoints, b"commit"))]
    with pytest.raises(CannotTell, match="another request"):
        request_timestamp(services.endpoints, b"commit")
    services.tsa.status = 2
    with pytest.raises(CannotTell, match="granted no"):
        request_timestamp(services.endpoints, b"commit")
