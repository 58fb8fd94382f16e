"""C8 for drand: real rounds of quicknet, and the simulator."""

import hashlib
import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from py_arkworks_bls12381 import G1Point, G2Point
from pydantic import TypeAdapter

from attest.custody.pulse import BeaconPins, DrandPins, PulseTarget, unknown_signers, verify_pulse
from attest.sources.beacon import fetch_pulse
from bootstrap.errors import CheckFailed
from tests.support.outside import SECOND, START, damaged, fails, with_one_value_replaced
from tests.support.shared import shared_data

QUICKNET = DrandPins()


@pytest.fixture(scope="module")
def real():
    return json.loads(shared_data("public/drand/quicknet.json").read_bytes())


def verify(stated, index=None, pins=QUICKNET):
    target = PulseTarget(beacon="drand", chain=pins.chain, index=index or stated["round"])
    data = stated if isinstance(stated, bytes) else json.dumps(stated).encode()
    return verify_pulse(pins, target, {"pulse.json": data})


def test_the_default_pins_are_quicknets(real):
    info = real["info"]
    assert TypeAdapter(BeaconPins).validate_python({"kind": "drand"}) == DrandPins(
        chain=info["chain_hash"].upper(),
        public_key=info["public_key"].upper(),
        genesis_time=info["genesis_time"],
        period=info["period"],
    )


def test_every_real_round_verifies(real):
    assert len(real["rounds"]) == 6
    for stated in real["rounds"]:
        pulse = verify(stated)
        assert pulse.output == hashlib.sha256(bytes.fromhex(stated["signature"])).digest()
        assert pulse.time.timestamp() == 1692803367 + 3 * (stated["round"] - 1)
        assert (pulse.previous_output, unknown_signers(QUICKNET, pulse)) == (None, [])
        assert verify(stated | {"signature": stated["signature"].upper()}) == pulse


@pytest.mark.parametrize("change", [{"genesis_time": 1792803367}, {"period": 4}, {"chain": "ab" * 32}])
def test_the_real_key_with_a_forged_schedule_is_unknown(real, change):
    pins = DrandPins(**change)
    assert unknown_signers(pins, verify(real["rounds"][1], pins=pins))


def test_c8_refuses_another_round(real):
    stated = real["rounds"][1]
    with fails("C8", "not the authorized"):
        verify(stated, index=1001)
    with fails("C8", "does not verify"):
        verify(stated | {"round": 1001})


def test_c8_refuses_the_identity_as_a_key():
    pins = DrandPins(public_key=G2Point.identity().to_compressed_bytes().hex())
    with fails("C8", "does not verify"):
        verify({"round": 1, "signature": G1Point.identity().to_compressed_bytes().hex()}, pins=pins)


def test_a_round_beyond_the_calendar_is_a_clear_error():
    with fails("C8", "thousands of years"):
        QUICKNET.round_time(2**53 - 1)


def test_a_simulated_round_verifies_under_its_own_key_only(services):
    pins, index = services.drand.pins(), services.drand.latest_index()
    target = PulseTarget(beacon="drand", chain=pins.chain, index=index)
    files = fetch_pulse(services.endpoints, pins, target)
    pulse = verify_pulse(pins, target, files)
    assert START - 3 * SECOND < pulse.time <= START
    assert unknown_signers(pins, pulse)
    with fails("C8", "does not verify"):
        verify_pulse(DrandPins(chain=pins.chain), target, files)
    services.drand.tamper(index, randomness="00" * 32)
    with fails("C8", "randomness"):
        verify_pulse(pins, target, fetch_pulse(services.endpoints, pins, target))


@given(bit=st.integers(0, 383) | st.integers(381, 383))
def test_no_change_to_a_signature_is_accepted(real, bit):
    stated = real["rounds"][1]
    with fails("C8", "does not verify"):
        verify(stated | {"signature": f"{int(stated['signature'], 16) ^ 1 << bit:096x}"})


@pytest.mark.parametrize("change", [lambda text: text + "00", lambda text: text[:-2], lambda text: ""])
def test_a_signature_of_another_length_is_refused(real, change):
    stated = real["rounds"][1]
    with fails("C8", "does not verify"):
        verify(stated | {"signature": change(stated["signature"])})


@given(data=st.data())
def test_any_bytes_give_the_same_round_or_a_failed_check(real, data):
    genuine = json.dumps(real["rounds"][0]).encode()
    with suppress(CheckFailed):
        assert verify(data.draw(damaged(genuine) | with_one_value_replaced(genuine)), 1) == verify(genuine, 1)
