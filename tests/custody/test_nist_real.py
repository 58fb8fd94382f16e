"""NIST's real pulses and certificates."""

import hashlib
import json
import re
from contextlib import suppress
from datetime import UTC, datetime

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from attest.custody import nist
from attest.custody.pulse import NistPins, PulseTarget, certificate_file, unknown_signers, verify_pulse
from bootstrap.errors import CheckFailed
from tests.support.outside import damaged, fails, with_one_value_replaced
from tests.support.shared import shared_data

PINS = NistPins(certificates=nist.GENUINE_CERTIFICATES)
INDEX = 1862119

FIELDS = [
    *[(name,) for name in ("uri", "version", "cipherSuite", "period", "certificateId", "chainIndex")],
    *[(name,) for name in ("pulseIndex", "timeStamp", "localRandomValue", "precommitmentValue")],
    *[(name,) for name in ("statusCode", "signatureValue", "outputValue")],
    *[("external", name) for name in ("sourceId", "statusCode", "value")],
    *[("listValues", position, "value") for position in range(5)],
]


def reply(index, chain=2):
    return shared_data(f"public/nist/pulse-{chain}-{index}.json").read_bytes()


@pytest.fixture(scope="module")
def pems():
    texts = [path.read_bytes() for path in shared_data("public/nist").glob("*.pem")]
    return {digest: text for text in texts for digest in nist.parse_certificates(text, "a certificate")}


@pytest.fixture(scope="module")
def pair(pems):
    certificates = {certificate_file(digest): text for digest, text in pems.items()}
    return lambda index: {"pulse.json": reply(index), "previous.json": reply(index - 1), **certificates}


def verify(files, index=INDEX):
    return verify_pulse(PINS, PulseTarget(beacon="nist", chain=2, index=index), files)


def test_the_built_in_pins_are_all_real_certificates_but_the_faulty_one(pems):
    assert set(nist.GENUINE_CERTIFICATES) == {digest for digest in pems if not digest.startswith("87f27f43")}


def test_the_pair_of_the_original_protocol(pair):
    pulse = verify(pair(INDEX))
    assert pulse.time == datetime(2026, 7, 16, 13, 50, tzinfo=UTC)
    assert (pulse.output.hex()[:8], pulse.previous_output.hex()[:8]) == ("0adf5a22", "155762f9")
    assert unknown_signers(PINS, pulse) == []


def test_the_pair_across_a_gap_and_a_rotation(pair):
    assert [signer[:8] for signer in verify(pair(1484769), 1484769).signers] == ["528943a5", "e692b0f6"]


@pytest.mark.parametrize(
    ("chain", "index", "signer"), [(2, 2043331, "5b6386e6"), (2, 1878255, "528943a5"), (1, 54610, "5501e3d7")]
)
def test_single_pulses(pems, chain, index, signer):
    pulse = nist.parse_pulse(reply(index, chain), "the pulse")
    certificates = nist.parse_certificates(b"\n".join(pems.values()), "all")
    nist.check_signed(pulse, certificates, PINS.certificates)
    assert pulse.certificate_id.startswith(signer)


def test_a_pulse_under_the_faulty_certificate_is_refused_even_if_that_is_pinned(pems):
    certificates = nist.parse_certificates(b"\n".join(pems.values()), "all")
    with fails("C8", "does not fit"):
        nist.check_signed(nist.parse_pulse(reply(1936066), "the pulse"), certificates, list(pems))


def test_the_reply_for_a_pulse_that_is_not_out_is_no_pulse(pair):
    with fails("C8", "not valid JSON"):
        verify(
            pair(INDEX) | {"pulse.json": shared_data("public/nist/not-available-404-body.txt").read_bytes()}
        )


@pytest.mark.parametrize("case", [bytes.upper, bytes.lower])
def test_the_case_of_hex_changes_nothing(pair, case):
    files = pair(INDEX)
    for name in ("pulse.json", "previous.json"):
        files[name] = re.sub(rb"[0-9a-fA-F]{128,}", lambda found: case(found[0]), files[name])
    assert verify(files) == verify(pair(INDEX))


@pytest.mark.parametrize("path", FIELDS, ids=lambda path: ".".join(map(str, path)))
@settings(max_examples=12)
@given(name=st.sampled_from(["pulse.json", "previous.json"]), data=st.data())
def test_no_change_to_a_signed_field_is_accepted(pair, path, name, data):
    files = pair(INDEX)
    document = json.loads(files[name])
    holder = document["pulse"]
    for key in path[:-1]:
        holder = holder[key]
    old = holder[path[-1]]
    if isinstance(old, int):
        new = old ^ 1 << data.draw(st.integers(0, 65))
    else:
        position = data.draw(st.integers(0, len(old) - 1))
        new = old[:position] + data.draw(st.sampled_from("0123456789abcdef")) + old[position + 1 :]
        assume(new.lower() != old.lower())
    holder[path[-1]] = new
    # The output is unsigned, so a forger would make it fit.
    if path != ("outputValue",):
        with suppress(ValueError):
            forged = nist.parse_pulse(json.dumps(document).encode(), name)
            signed = forged.signed_bytes() + bytes.fromhex(forged.signature_value)
            document["pulse"]["outputValue"] = hashlib.sha512(signed).hexdigest()
    with fails("C8", ""):
        verify(files | {name: json.dumps(document).encode()})


@settings(max_examples=200)
@given(data=st.data())
def test_any_bytes_give_the_same_pulse_or_a_failed_check(pair, data):
    files = pair(INDEX)
    genuine = verify(files)
    name = data.draw(st.sampled_from(["pulse.json", "previous.json", certificate_file(genuine.signers[0])]))
    changes = damaged(files[name])
    if name.endswith(".json"):
        changes |= with_one_value_replaced(files[name])
    with suppress(CheckFailed):
        assert verify(files | {name: data.draw(changes)}) == genuine
