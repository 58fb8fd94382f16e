import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from bootstrap.engine import Mount
from job.determinism import missing_features
from tests.support.shared import ROOT, unavailable

pytestmark = [
    pytest.mark.skipif(bool(missing_features()), reason="equal bits need AVX2 and FMA"),
    pytest.mark.xdist_group("equal bits"),
]

HOSTILE = {
    "ATEN_CPU_CAPABILITY": "default",
    "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-FMA,-AVX2",
    "MKL_CBWR": "AUTO",
    "MKL_DOMAIN_NUM_THREADS": "MKL_DOMAIN_ALL=4",
    "MKL_ENABLE_INSTRUCTIONS": "SSE4_2",
    "MKL_NUM_THREADS": "4",
    "NPY_ENABLE_CPU_FEATURES": "X86_V2",
    "OMP_NUM_THREADS": "4",
    "OPENBLAS_CORETYPE": "Nehalem",
    "OPENBLAS_NUM_THREADS": "4",
}


def on_host(workers=1, shard_size=0, variables=None):
    command = [sys.executable, "-m", "tests.image.evidence_hashes", str(workers), str(shard_size)]
    return json.loads(subprocess.check_output(command, cwd=ROOT, env=os.environ | (variables or {})))


@pytest.fixture
def in_image(engine, image, capfd):
    def run(workers=1, shard_size=0, variables=None, emulator=(), mounts=()):
        command = [*emulator, "/opt/runtime/bin/python", "-m", "tests.image.evidence_hashes"]
        code = engine.run(
            image.reference,
            [*command, str(workers), str(shard_size)],
            mounts=[Mount(ROOT, "/source"), *mounts],
            network=False,
            environment={"PYTHONPATH": "/source", **(variables or {})},
        )
        captured = capfd.readouterr()
        assert code == 0, captured.err
        return json.loads(captured.out)

    return run


def test_on_the_host_variables_workers_and_shards_change_no_bit():
    assert on_host(workers=2, shard_size=3, variables=HOSTILE) == on_host()


def test_in_the_image_variables_workers_and_shards_change_no_bit(in_image):
    assert in_image(workers=2, shard_size=1, variables=HOSTILE) == in_image()


@pytest.mark.slow
@pytest.mark.parametrize("cpu", ["Haswell", "EPYC-Rome"])
def test_the_image_gives_the_same_bits_on_an_emulated_cpu(in_image, cpu):
    """The emulator comes from the host with its own libraries. What it emulates is the image's alone."""
    if not (qemu := shutil.which("qemu-x86_64")):
        unavailable("qemu-x86_64 is not installed (.ci/setup --slow)")
    libraries = Path("/lib64/ld-linux-x86-64.so.2").resolve().parent
    mounts = [Mount(Path(qemu), "/qemu"), Mount(libraries, "/host")]
    emulator = ["/host/ld-linux-x86-64.so.2", "--library-path", "/host", "/qemu", "-cpu", cpu]
    emulated = in_image(emulator=emulator, mounts=mounts)
    assert emulated == in_image()
    print(cpu, emulated)
