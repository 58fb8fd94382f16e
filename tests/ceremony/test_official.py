"""The official path as an author types it, in a real container, on two real NIST pulses."""

import json
import subprocess
from datetime import UTC, datetime, timedelta

from attest.author.scaffold import built_in_files
from attest.bundle.opened import open_bundle
from attest.custody.nist import parse_certificates
from tests.support.author import BIN, attest, new_author
from tests.support.shared import shared_data

PULSE_TIME = datetime(2026, 7, 16, 13, 50, tzinfo=UTC)


def test_from_the_freeze_to_a_bundle_that_verifies_online_only(tmp_path, image):
    """Also: HTTPS by host name from inside the image, a path with spaces, and `core.autocrlf`."""
    pulses = [shared_data(f"public/nist/pulse-2-{index}.json").read_bytes() for index in (1862118, 1862119)]
    certificate = shared_data("public/nist/cert-528943a5.pem").read_bytes()
    (genuine,) = parse_certificates(certificate, "the certificate")
    folder, start = tmp_path / "with spaces", PULSE_TIME - timedelta(hours=8)

    with new_author(
        folder, built_in_files(), runner="container", official=True, start=start, tls=True
    ) as author:
        author.services.nist.serve_recorded(pulses, [certificate])
        author.edit_protocol(beacon=author.services.nist.pins().model_dump(mode="json"))
        author.git("config", "core.autocrlf", "true")

        def make(*arguments):
            command = ["make", "-s", "-o", "setup", f"ATTEST={BIN / 'attest'}", *arguments]
            return subprocess.run(command, cwd=author.root, capture_output=True, text=True)

        def succeeds(*arguments):
            done = make(*arguments)
            assert done.returncode == 0, done.stderr
            return done.stdout

        succeeds("freeze", "YES=1")
        succeeds("receipt")
        author.clock.set(PULSE_TIME - timedelta(hours=6, minutes=20, seconds=30))
        assert "2026-07-16 13:50:00 UTC" in succeeds("authorize", "YES=1")
        assert "Error 3" in make("official-run", f"OUT={author.out}").stderr
        author.clock.set(PULSE_TIME + timedelta(minutes=2))
        assert succeeds("official-run", f"OUT={author.out}").strip() == str(author.bundle)

        online = attest("verify", author.bundle, "--online", "--json")
        assert (online.returncode, json.loads(online.stdout)["verdict"]) == (0, "verified")
        assert attest("verify", author.bundle).returncode == 3
        assert attest("verify", author.bundle, "--rehearsal").returncode == 3
        assert attest("verify", author.bundle, "--witnessed", author.git("rev-parse", "HEAD")).returncode == 0

    contents = open_bundle(author.bundle).contents
    assert (contents.custody.pulse.target.index, contents.custody.pulse.signers) == (1862119, (genuine,))
    assert contents.start.image == image.identity
    assert contents.outcomes["qfcr"].result.findings.summary["worlds"] == 200
    assert contents.outcomes["retention"].evidence["estimate"].shape == (28, 2000)
    assert json.loads((author.bundle / "image.cdx.json").read_text())["bomFormat"] == "CycloneDX"
    assert len(list(author.out.glob("archive/*/torch-*.whl"))) == 1
