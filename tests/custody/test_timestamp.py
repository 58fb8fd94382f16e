"""RFC 3161 replies: two real ones, and the simulator's."""

import shutil
import subprocess
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import certifi
import pytest
from cryptography import x509
from hypothesis import given, settings
from hypothesis import strategies as st
from rfc3161_client import decode_timestamp_response

from attest.custody.timestamp import claimed_time, verify_timestamp
from attest.rehearsal.services import Services
from attest.sources.timestamps import request_timestamp
from bootstrap.errors import CannotTell, CheckFailed
from tests.support.outside import DAY, START, damaged, fails
from tests.support.shared import shared_data, unavailable

MESSAGE = b"qknot-fixture-v1"
REAL_TIME = datetime(2026, 8, 11, 8, 19, 44, tzinfo=UTC)


def real(authority):
    return shared_data(f"public/timestamps/tsa-{authority}-2026-08-11.tsr").read_bytes()


def embedded(reply):
    certificates = decode_timestamp_response(reply).signed_data.certificates
    return [x509.load_der_x509_certificate(der) for der in certificates]


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    with Services(tmp_path_factory.mktemp("services"), START) as services:
        reply = request_timestamp(services.endpoints, MESSAGE)
        return reply, x509.load_pem_x509_certificates(services.tsa.root_pem)


def test_the_default_authoritys_real_reply_verifies_under_mozillas_root():
    listed = Path(certifi.where()).read_bytes().split(b"\n\n")
    (root,) = [entry for entry in listed if b'Label: "SSL.com Root Certification Authority RSA"' in entry]
    assert verify_timestamp(real("sslcom"), MESSAGE, x509.load_pem_x509_certificates(root)) == REAL_TIME


def test_a_real_reply_that_brings_its_root_verifies_only_if_that_is_trusted(simulated):
    reply = real("swisssign")
    roots = [certificate for certificate in embedded(reply) if certificate.issuer == certificate.subject]
    assert verify_timestamp(reply, MESSAGE, roots) == REAL_TIME
    with fails("timestamp", "trusted roots"):
        verify_timestamp(reply, MESSAGE, simulated[1])


@pytest.mark.parametrize("authority", ["sslcom", "swisssign"])
def test_a_real_reply_is_for_its_own_message_only(authority):
    assert claimed_time(real(authority), MESSAGE) == REAL_TIME
    with fails("timestamp", "another message"):
        claimed_time(real(authority), MESSAGE + b"\n")


def test_a_simulated_reply_verifies(simulated):
    reply, roots = simulated
    assert verify_timestamp(reply, MESSAGE, roots + roots) == START
    with fails("timestamp", "another message"):
        verify_timestamp(reply, b"another", roots)
    with pytest.raises(CannotTell, match="no root"):
        verify_timestamp(reply, MESSAGE, [])


def test_openssl_accepts_the_simulators_reply(services, tmp_path):
    if not shutil.which("openssl"):
        unavailable("openssl is not installed")
    files = {
        "-data": MESSAGE,
        "-in": request_timestamp(services.endpoints, MESSAGE),
        "-CAfile": services.tsa.root_pem,
    }
    command = ["openssl", "ts", "-verify", "-attime", str(int(START.timestamp()))]
    for option, content in files.items():
        (tmp_path / option).write_bytes(content)
        command += [option, tmp_path / option]
    assert subprocess.run(command, capture_output=True).stdout.strip() == b"Verification: OK"


def test_a_backdated_reply_is_refused(simulated):
    reply, roots = simulated
    backdated = reply.replace(b"20260716060000Z", b"20260715060000Z")
    assert claimed_time(backdated, MESSAGE) == START - DAY
    with fails("timestamp", "not signed"):
        verify_timestamp(backdated, MESSAGE, roots)


def test_an_authority_whose_certificate_had_ended_is_refused(services):
    services.clock.advance(400 * DAY)
    reply = request_timestamp(services.endpoints, MESSAGE)
    with fails("timestamp", "not signed"):
        verify_timestamp(reply, MESSAGE, x509.load_pem_x509_certificates(services.tsa.root_pem))


def test_replies_that_are_no_timestamp(simulated):
    sha512, sha224 = bytes.fromhex("608648016503040203"), bytes.fromhex("608648016503040204")
    for reply, words in [
        (b"<html>", "not an RFC 3161"),
        (bytes.fromhex("30053003020100"), "not an RFC 3161"),
        (bytes.fromhex("30053003020102"), "granted no"),
        (simulated[0].replace(sha512, sha224), "weak or unknown"),
    ]:
        with fails("timestamp", words):
            claimed_time(reply, MESSAGE)


@settings(max_examples=300)
@given(data=st.data())
def test_any_bytes_give_the_same_time_or_a_failed_check(data):
    reply = real("swisssign")
    with suppress(CheckFailed):
        assert verify_timestamp(data.draw(damaged(reply)), MESSAGE, embedded(reply)) == REAL_TIME
