"""`attest pulse` and `attest pin`, as a user runs them."""

import os
import subprocess
import sys
import tomllib

import pytest

from attest.custody.pulse import NistPins, PulseTarget
from attest.sources.beacon import fetch_pulse
from tests.support.shared import ROOT, shared_data

PAIR = "pulse-2-1484769.json pulse-2-1484768.json"


def attest(*arguments, variables=None):
    command = [sys.executable, "-m", "attest", *arguments]
    return subprocess.run(
        command, cwd=ROOT, env=os.environ | (variables or {}), capture_output=True, text=True
    )


@pytest.mark.parametrize(
    ("line", "code", "words"),
    [
        (f"{PAIR} --certificate cert-528943a5.pem cert-e692b0f6.pem", 0, "2025-09-02 18:21:00 UTC"),
        (f"{PAIR} --certificate cert-528943a5.pem --certificate cert-e692b0f6.pem", 0, "22A2EAB8"),
        (f"{PAIR} --certificate cert-528943a5.pem", 1, "not at hand"),
        ("pulse-2-1862118.json pulse-2-1862119.json --certificate cert-528943a5.pem", 1, "predecessor"),
        ("pulse-2-1936066.json pulse-2-1936066.json --certificate cert-87f27f43.pem", 1, "2048 bits"),
        (f"{PAIR} --certificate not-available-404-body.txt", 2, "not a PEM certificate"),
    ],
)
def test_pulse(line, code, words):
    folder = shared_data("public/nist")
    done = attest("pulse", *(word if word.startswith("--") else folder / word for word in line.split()))
    assert done.returncode == code
    assert words in (done.stderr if code else done.stdout)
    assert "Traceback" not in done.stderr


def test_pulse_trusts_only_the_built_in_pins(services, tmp_path):
    target = PulseTarget(beacon="nist", chain=2, index=services.nist.latest_index())
    files = fetch_pulse(services.endpoints, services.nist.pins(), target)
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    pulse, previous, certificate = (tmp_path / name for name in files)
    done = attest("pulse", pulse, previous, "--certificate", certificate)
    assert (done.returncode, "not pinned" in done.stderr) == (1, True)
    pulse.write_bytes(bytes(2**20 + 1))
    done = attest("pulse", pulse, previous, "--certificate", certificate)
    assert (done.returncode, "too large" in done.stderr) == (2, True)


def test_pin_prints_the_line_for_the_protocol(services):
    done = attest("pin", variables=services.endpoints.as_environment())
    assert NistPins(**tomllib.loads(done.stdout)) == services.nist.pins()
    assert "does not know it" in done.stderr


def test_pin_offers_no_certificate_that_verifies_nothing(services):
    services.nist.tamper(services.nist.latest_index(), signatureValue="AB" * 512)
    done = attest("pin", variables=services.endpoints.as_environment())
    assert (done.returncode, done.stdout) == (1, "")
    assert "does not fit" in done.stderr


def test_the_pure_checks_load_no_http_client():
    program = (
        "import sys, attest.custody.pushes, attest.custody.timestamp; sys.exit('requests' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program], cwd=ROOT).returncode == 0
