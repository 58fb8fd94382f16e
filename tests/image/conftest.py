import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from tests.image.sources import STRANGER, copy_source
from tests.support.engine import engine, image  # noqa: F401
from tests.support.shared import unavailable

WITHOUT_NETWORKING = (
    "--bridge=none",
    "--iptables=false",
    "--ip6tables=false",
    "--ip-forward=false",
    "--ip-masq=false",
)


@pytest.fixture
def source(tmp_path):
    return copy_source(tmp_path / "source")


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SEALRUN_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def docker_daemon():
    """The variables that lead to a Docker daemon of the tests' own, which the group STRANGER may use."""
    if os.geteuid() != 0 or not shutil.which("dockerd"):
        unavailable("a Docker daemon of the tests' own needs root and dockerd (.ci/setup --slow)")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        (folder / "daemon.json").write_text("{}")
        variables = {"SEALRUN_ENGINE": "docker", "DOCKER_HOST": f"unix://{folder}/socket"}
        command = [
            "dockerd",
            *WITHOUT_NETWORKING,
            f"--host={variables['DOCKER_HOST']}",
            f"--group={STRANGER}",
        ]
        command += [f"--data-root={folder}/data", f"--exec-root={folder}/exec", f"--pidfile={folder}/pid"]
        command += [f"--config-file={folder}/daemon.json"]
        with (folder / "log").open("w") as log, subprocess.Popen(command, stdout=log, stderr=log) as daemon:
            try:
                deadline = time.monotonic() + 60
                while subprocess.run(
                    ["docker", "ps"], env=os.environ | variables, capture_output=True
                ).returncode:
                    assert daemon.poll() is None, (folder / "log").read_text()
                    assert time.monotonic() < deadline
                    time.sleep(0.2)
                yield variables
            finally:
                daemon.terminate()
        # The host's network namespace stays mounted there once a container has used it.
        subprocess.run(["umount", folder / "exec/netns/default"], capture_output=True)
