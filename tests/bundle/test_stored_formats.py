"""What users stored with a release still opens. Add a fixture for a new version, and never change one."""

import json
import subprocess

import pytest

from job.studies.retention import Rule
from tests.support.author import attest
from tests.support.shared import ROOT

FIXTURES = ROOT / "tests/fixtures"


@pytest.fixture
def bundle_v1(tmp_path):
    """A rehearsal of the starter study in its image. It holds a protocol, an authorization and a lock too."""
    subprocess.run(["tar", "-xf", FIXTURES / "bundle-v1.tar.xz"], cwd=tmp_path, check=True)
    return tmp_path / "bundle"


def test_a_bundle_of_version_1_verifies_and_reports(bundle_v1):
    done = attest("verify", bundle_v1, "--rehearsal", "--json")
    assert done.returncode == 0, done.stderr
    verification = json.loads(done.stdout)
    assert verification["authorization"] == "2ad575043cd51760edbdc15ad1348d5286cd639b"
    study = verification["studies"]["trimming"]
    assert study["evidence_sha256"] == "4540ea795817415f99ff02fd393e401bead7aa12d642ebd8dacd775af9182bb9"
    assert attest("report", bundle_v1).returncode == 0


@pytest.mark.slow
def test_a_bundle_of_version_1_rebuilds_and_replays(bundle_v1, image):
    done = attest("audit", bundle_v1, "--rehearsal")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "REPLAYED" in done.stdout


def test_a_rule_of_version_1_sends_each_centre_to_its_cell():
    path = FIXTURES / "rule-v1.json"
    assert Rule.load(path).apply(json.loads(path.read_text())["centres"]).tolist() == [0, 1, 2]
