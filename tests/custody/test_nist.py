"""C8 to C10 for NIST's beacon, through the simulator and the real client."""

import json

import pytest

from attest.custody import nist
from attest.custody.pulse import NistPins, PulseTarget, check_delay, unknown_signers, verify_pulse
from attest.records import validate
from attest.rehearsal.services.certificates import issue, quick_key
from attest.sources.beacon import fetch_pulse
from bootstrap.errors import BadInput
from tests.support.outside import DAY, DELAY, MINUTE, SECOND, START, fails

WRONG = "AB" * 64


@pytest.fixture
def index(services):
    return services.nist.latest_index() + 5


def target_of(index):
    return PulseTarget(beacon="nist", chain=2, index=index)


def fetch(services, index):
    services.clock.set(services.nist.time_of(index))
    return fetch_pulse(services.endpoints, services.nist.pins(), target_of(index))


def verify(services, index, pins=None):
    files = fetch(services, index)
    return verify_pulse(pins or services.nist.pins(), target_of(index), files)


def test_a_pulse_verifies(services, index):
    pulse = verify(services, index)
    assert pulse.time == START + 5 * MINUTE
    assert pulse.previous_output == verify(services, index - 1).output
    assert unknown_signers(services.nist.pins(), pulse) == list(services.nist.pins().certificates)


def test_a_pulse_after_a_gap_and_a_rotation_verifies(services, index):
    services.nist.gap(index, 7 * MINUTE)
    services.nist.rotate(index)
    pulse = verify(services, index)
    assert pulse.time == START + 12 * MINUTE
    assert pulse.signers == services.nist.pins().certificates[::-1]


def test_pins_may_be_in_upper_case(services, index):
    pins = NistPins(certificates=[digest.upper() for digest in services.nist.pins().certificates])
    assert verify(services, index, pins) == verify(services, index)


@pytest.mark.parametrize("kept", [0, 1], ids=["the pulse's", "the predecessor's"])
def test_c8_refuses_an_unpinned_certificate(services, index, kept):
    services.nist.rotate(index)
    with fails("C8", f"pulse {index - kept} is not pinned"):
        verify(services, index, NistPins(certificates=[services.nist.pins().certificates[kept]]))


@pytest.mark.parametrize(("start", "end"), [(-DAY, -SECOND), (SECOND, DAY)], ids=["expired", "not yet valid"])
def test_c8_refuses_a_certificate_outside_its_time(services, index, start, end):
    time = services.nist.time_of(index)
    services.nist.rotate(index, time + start, time + end)
    with fails("C8", "not valid"):
        verify(services, index)


def test_a_certificate_is_valid_in_its_first_and_last_second(services, index):
    services.nist.rotate(index - 1, services.nist.time_of(index - 1), services.nist.time_of(index))
    assert len(verify(services, index).signers) == 1


def test_c8_lets_no_other_pinned_certificate_stand_in(services, index):
    (first,) = services.nist.pins().certificates
    services.nist.rotate(index - 1)
    services.nist.tamper(index, signed=True, certificateId=first)
    with fails("C8", "does not verify"):
        verify(services, index)


@pytest.mark.parametrize("back", [0, 1], ids=["pulse", "predecessor"])
@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"localRandomValue": WRONG}, "does not verify"),
        ({"outputValue": WRONG}, "output"),
        ({"signatureValue": WRONG}, "does not fit"),
        ({"signed": True, "cipherSuite": 1}, "cipher suite"),
    ],
)
def test_c8_refuses_a_changed_pulse(services, index, back, fields, words):
    services.nist.tamper(index - back, **fields)
    with fails("C8", words):
        verify(services, index)


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"previous": WRONG}, "does not link"),
        ({"localRandomValue": WRONG}, "does not open"),
        ({"statusCode": nist.NOT_OPENED}, "flags"),
    ],
)
def test_c9_refuses_a_signed_break_in_the_chain(services, index, fields, words):
    services.nist.tamper(index, signed=True, **fields)
    with fails("C9", words):
        verify(services, index)


def test_c8_refuses_another_index_chain_or_beacon(services, index):
    older, files, pins = fetch(services, index - 1), fetch(services, index), services.nist.pins()
    with fails("C8", "the pulse is not the one"):
        verify_pulse(pins, target_of(index + 1), files)
    with fails("C8", "the predecessor is not the one"):
        verify_pulse(pins, target_of(index), files | {"previous.json": older["previous.json"]})
    elsewhere = PulseTarget(beacon="nist", chain=3, index=index)
    with fails("C8", "the pulse is not the one"):
        verify_pulse(NistPins(chain=3, certificates=pins.certificates), elsewhere, files)
    for target in (elsewhere, PulseTarget(beacon="drand", chain=2, index=index)):
        with fails("C8", "pinned beacon and chain"):
            verify_pulse(pins, target, files)


def test_c8_needs_every_file(services, index):
    files = fetch(services, index)
    for name in files:
        with fails("C8", "not at hand" if name.endswith(".pem") else "missing"):
            verify_pulse(services.nist.pins(), target_of(index), {n: files[n] for n in files if n != name})


def test_c8_refuses_a_certificate_without_an_rsa_key(services, index):
    pulse = nist.parse_pulse(fetch(services, index)["pulse.json"], "the pulse")
    certificates = {pulse.certificate_id: issue("curve", quick_key(), START, START + DAY)}
    with fails("C8", "no RSA key"):
        nist.check_signed(pulse, certificates, certificates)


def test_a_second_previous_link_is_refused(services, index):
    files = fetch(services, index)
    reply = json.loads(files["pulse.json"])
    reply["pulse"]["listValues"].append({"type": "previous", "value": WRONG})
    with fails("C8", "once"):
        verify_pulse(
            services.nist.pins(), target_of(index), files | {"pulse.json": json.dumps(reply).encode()}
        )


def test_c10_holds_to_the_second(services, index):
    pulse = verify(services, index)
    check_delay(pulse.time, pulse.time - DELAY, DELAY)
    for pushed_at in (pulse.time - DELAY + SECOND, pulse.time + 2 * DELAY):
        with fails("C10", "too soon"):
            check_delay(pulse.time, pushed_at, DELAY)


@pytest.mark.parametrize(
    "change", [{"index": "7"}, {"index": 7.0}, {"index": True}, {"index": 0}, {"chain": 2.0}]
)
def test_a_target_is_strictly_typed(change):
    with pytest.raises(BadInput):
        validate(PulseTarget, {"beacon": "nist", "chain": 2, "index": 7} | change, "the target")


def test_c8_refuses_a_certificate_that_cannot_be_read(services, index):
    files = {
        name: b"<html>" if name.endswith(".pem") else data for name, data in fetch(services, index).items()
    }
    with fails("C8", "not a PEM"):
        verify_pulse(services.nist.pins(), target_of(index), files)
