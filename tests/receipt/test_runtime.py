import getpass
import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from attest.custody.receipt import Receipt
from attest.differences import differences
from attest.records import sha256
from bootstrap.engine import Mount
from bootstrap.image.lock import lock_of
from job.receipt.native import link_maps, loaded_libraries
from tests.support.engine import run_python
from tests.support.shared import ROOT

pytestmark = pytest.mark.xdist_group("receipt")

START = """
import ctypes, os, pathlib
from job.determinism import pin_process
pin_process()
from job.receipt.runtime import take_receipt
def show(image_id=None):
    print(take_receipt(image_id).model_dump_json(), flush=True)
"""
LAZY_WORK = """
from job.pool import map_locally
list(map_locally(abs, [1, 2, 3], 2))
import sqlite3, unicodedata, numpy.fft, cryptography.x509
"é".encode("idna"), "a".encode("shift_jis")
"""


def receipts_in(output):
    return [Receipt.model_validate_json(line) for line in output.splitlines()]


def changed(a, b):
    return [found.path for found in differences(a.model_dump(mode="json"), b.model_dump(mode="json"))]


def on_host(program, cwd=ROOT, **variables):
    command = [sys.executable, "-I", "-c", START + program]
    return receipts_in(subprocess.check_output(command, cwd=cwd, env=variables, text=True))


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """Receipts of one process on the host, each taken after the step that names it."""
    site = tmp_path_factory.mktemp("site")
    (site / "probe").mkdir()
    (site / "probe/__init__.py").write_text("")
    (site / "probe-1.0.dist-info").mkdir()
    (site / "probe-1.0.dist-info/METADATA").write_text("Name: probe\n")
    (site / "probe-1.0.dist-info/RECORD").write_text("probe/__init__.py,,\n")
    shutil.copy(next(Path(sysconfig.get_path("platlib")).glob("_cffi_backend*.so")), site / "late.so")
    steps = {
        "start": "import sys; sys.path.append('.'); import probe",
        "lazy work": LAZY_WORK + "os.environ.update(TORCH_HUB_TOKEN='secret', TORCHINDUCTOR_CACHE_DIR='/a')",
        "file": "pathlib.Path('probe/__init__.py').write_text('pass')",
        "variable": "os.environ['MKL_NUM_THREADS'] = '2'",
        "library": "ctypes.CDLL('./late.so')",
    }
    receipts = on_host("".join(f"{step}\nshow()\n" for step in steps.values()), cwd=site)
    return dict(zip(steps, receipts, strict=True))


def test_worker_pools_lazy_imports_secrets_and_folders_change_nothing(history):
    assert changed(history["start"], history["lazy work"]) == []


def test_a_changed_file_variable_or_library_is_named(history):
    assert changed(history["lazy work"], history["file"]) == ['image.files["probe/__init__.py"]']
    assert changed(history["file"], history["variable"]) == ["image.environment.MKL_NUM_THREADS"]
    late = changed(history["variable"], history["library"])
    assert [path.partition("[")[0] for path in late] == ["image.loaded", "image.link_maps", "image.files"]
    assert all(path.endswith('/late.so"]') for path in late)
    assert len({receipt.digest(include_host=False) for receipt in history.values()}) == 4


def test_on_a_host_it_has_no_cache_no_home_and_no_package_that_is_unused(history):
    part = history["start"].image
    assert part.id is None
    assert part.torch is None
    assert {"numpy", "urllib3", "probe"} <= set(part.packages)
    assert not {"torch", "scipy", "pytest", "sealrun"} & set(part.packages)
    assert not [path for path in part.files if "__pycache__" in path]
    text = history["start"].model_dump_json()
    assert f"{ROOT}/" not in text
    assert f"/{getpass.getuser()}/" not in text


def test_the_digest_covers_what_is_authorized_and_no_more(history):
    receipt = history["start"]
    updated = receipt.model_copy(update={"recorded": receipt.recorded.model_copy(update={"kernel": "9"})})
    moved = receipt.model_copy(update={"host": receipt.host.model_copy(update={"features": ("other",)})})
    assert updated.digest(include_host=True) == receipt.digest(include_host=True)
    assert moved.digest(include_host=True) != receipt.digest(include_host=True)
    assert moved.digest(include_host=False) == receipt.digest(include_host=False)
    authorized = receipt.model_dump(mode="json", exclude={"recorded"})
    spelled_out = json.dumps(authorized, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    assert receipt.digest(include_host=True) == sha256(spelled_out.encode())


def test_link_maps_agree_with_the_loader():
    import numpy._core._multiarray_umath as extension

    path = os.path.realpath(extension.__file__)
    lines = [line.split() for line in subprocess.check_output(["ldd", path], text=True).splitlines()]
    by_loader = {words[0]: os.path.realpath(words[2]) for words in lines if words[1] == "=>"}
    for loaded in (loaded_libraries(), frozenset()):
        needs = link_maps([path], loaded)[path]
        needs.pop("ld-linux-x86-64.so.2", None)
        assert any("openblas" in name for name in needs)
        assert needs.items() <= by_loader.items()


def test_in_the_image_it_has_every_item_of_the_protocol(engine, image, capfd):
    program = f"{START}import torch\nshow({image.identity!r})\n{LAZY_WORK}"
    program += f"import numpy.fft; torch.set_default_dtype(torch.float64)\nshow({image.identity!r})"
    assert run_python(engine, image, program) == 0
    receipt, after = receipts_in(capfd.readouterr().out)
    assert changed(receipt, after) == ["image.torch.default_dtype"]

    part, site = receipt.image, "/opt/runtime/lib/python3.11/site-packages"
    assert part.id == image.identity
    assert part.packages == lock_of(ROOT).wheels()
    for program in (part.python, part.openssl):
        assert program.sha256 == part.files[program.executable]
    assert part.openssl.version.startswith(part.python.openssl_library)
    assert (part.torch.threads, part.torch.interop_threads, part.torch.deterministic_algorithms) == (
        1,
        1,
        True,
    )
    assert "/opt/runtime/lib/python3.11/__pycache__/os.cpython-311.pyc" in part.files
    assert {f"{site}/torch/lib/libtorch_cpu.so", "/usr/lib64/libm.so.6"} <= set(part.loaded)
    assert part.link_maps[f"{site}/torch/lib/libtorch_cpu.so"]["libc10.so"] == f"{site}/torch/lib/libc10.so"
    assert all(provider in part.files for needs in part.link_maps.values() for provider in needs.values())
    assert part.environment["MKL_CBWR"] == "COMPATIBLE"
    assert sorted(receipt.host.dispatch.values()) == ["AVX2", "Haswell", "X86_V2 X86_V3"]
    assert {"avx2", "fma"} <= set(receipt.host.features)
    assert receipt.host.processor["model name"]


@pytest.mark.parametrize("runs", [2, pytest.param(10, marks=pytest.mark.slow)])
def test_runs_in_a_row_give_one_digest(engine, image, capfd, runs):
    for run in range(runs):
        program = f"{START}show({image.identity!r})"
        assert run_python(engine, image, program, environment={"OMP_NUM_THREADS": str(run + 1)}) == 0
    digests = [receipt.digest(include_host=True) for receipt in receipts_in(capfd.readouterr().out)]
    assert digests == digests[:1] * runs


def test_a_replaced_bytecode_file_shows_in_the_image(engine, image, capfd, tmp_path):
    path = "/opt/runtime/lib/python3.11/__pycache__/this.cpython-311.pyc"
    (tmp_path / "other").write_bytes(b"other")
    program = f"{START}show({image.identity!r})"
    assert run_python(engine, image, program, mounts=[Mount(tmp_path / "other", path)]) == 0
    assert receipts_in(capfd.readouterr().out)[0].image.files[path] == sha256(b"other")
