"""Each item of the receipt, against the machine itself. No engine is needed."""

import hashlib
import os
import platform
import subprocess
import sys
import sysconfig
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import pytest

from attest.custody.receipt import Receipt
from job.receipt import host
from tests.support.shared import ROOT

pytestmark = pytest.mark.xdist_group("receipt with torch")

VARIABLES = dict.fromkeys(
    [
        *("TORCH_SHOW_CPP_STACKTRACES", "PYTORCH_ENABLE_MPS_FALLBACK", "TORCHDYNAMO_DISABLE"),
        *("ATEN_CPU_CAPABILITY", "ONEDNN_MAX_CPU_ISA", "NPY_DISABLE_CPU_FEATURES", "GLIBC_TUNABLES"),
        *("MKL_CBWR", "OPENBLAS_CORETYPE", "BLIS_ARCH_TYPE", "VECLIB_MAXIMUM_THREADS"),
        *("CUDA_VISIBLE_DEVICES", "CUBLAS_WORKSPACE_CONFIG", "MPS_DEVICE"),
        *("OMP_DYNAMIC", "KMP_BLOCKTIME", "GOMP_SPINCOUNT", "RAYON_NUM_THREADS", "LD_BIND_NOW"),
    ],
    "1",
)
# The variables are set late, since the libraries would not start with these values.
PROGRAM = f"""
import os, torch
from job.receipt.runtime import take_receipt
torch.set_num_threads(3)
torch.backends.cpu.get_cpu_capability()
os.environ.update({VARIABLES}, EDITOR="ed")
print(take_receipt(None).model_dump_json())
"""


@pytest.fixture(scope="module")
def receipt():
    return Receipt.model_validate_json(
        subprocess.check_output([sys.executable, "-I", "-c", PROGRAM], cwd=ROOT, env={})
    )


def on_disk(name):
    return Path(name.replace("$VENV", sys.prefix).replace("$PYTHON", sys.base_prefix))


def sha256_of(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def tree(root):
    found = set()
    for folder, folders, files in os.walk(root):
        folders[:] = set(folders) - {"__pycache__", "site-packages", "dist-packages"}
        found |= {Path(folder, name) for name in files}
    return found


def torch_folder():
    return Path(find_spec("torch").origin).parent


def test_python_and_openssl(receipt):
    python, openssl = receipt.image.python, receipt.image.openssl
    assert on_disk(python.executable) == Path(sys.executable).resolve()
    assert (python.version, python.implementation) == (sys.version, platform.python_implementation())
    assert python.sha256 == sha256_of(Path(sys.executable))
    if openssl:
        assert openssl.sha256 == sha256_of(on_disk(openssl.executable))
        assert openssl.version.startswith("OpenSSL ")


def test_the_trees_of_the_standard_library_and_of_torch_are_complete(receipt):
    hashes = {on_disk(name): digest for name, digest in receipt.image.files.items()}
    for root in (Path(sysconfig.get_path("stdlib")), torch_folder()):
        files = tree(root)
        assert len(files) > 500
        assert files - hashes.keys() == set()
        for path in sorted(files)[::200]:
            assert path.is_symlink() or hashes[path] == sha256_of(path)


def test_every_native_file_of_torch_has_a_link_map_whose_providers_are_hashed(receipt):
    part = receipt.image
    natives = {path for path in torch_folder().rglob("*.so*") if not path.is_symlink()}
    assert torch_folder() / "lib/libtorch_cpu.so" in natives & set(map(on_disk, part.loaded))
    assert natives <= set(map(on_disk, part.link_maps))
    providers = {path for needs in part.link_maps.values() for path in needs.values() if path}
    assert any(Path(path).name.startswith("libc.so") for path in providers)
    assert providers <= part.files.keys()
    assert part.loaded.items() <= part.files.items()


def test_torch_is_pinned_before_the_receipt_describes_it(receipt):
    torch = receipt.image.torch
    assert (torch.version, torch.default_dtype) == (version("torch"), "torch.float32")
    assert (torch.threads, torch.interop_threads) == (1, 1)
    assert (torch.deterministic_algorithms, torch.warn_only) == (True, False)


def test_variables_for_torch_dispatch_blas_accelerators_and_threads_are_recorded(receipt):
    assert receipt.image.environment.items() >= VARIABLES.items()
    assert "EDITOR" not in receipt.image.environment


def test_the_host_has_its_platform_model_caches_and_features_but_no_speed(tmp_path, monkeypatch):
    model = {"vendor_id": "Acme", "cpu family": "6", "model": "7", "model name": "Acme 7", "stepping": "2"}
    volatile = {"cpu MHz": "2345.678", "bogomips": "4691.35", "microcode": "0x1f"}
    monkeypatch.setattr(host, "first_processor", lambda: model | volatile | {"flags": "sse2 pti fma avx2"})
    monkeypatch.setattr(host, "CACHES", tmp_path)
    for index, size in enumerate(["32K", "1024K"]):
        (tmp_path / f"index{index}").mkdir()
        (tmp_path / f"index{index}/level").write_text(f"{index + 1}\n")
        (tmp_path / f"index{index}/size").write_text(f"{size}\n")

    part, recorded = host.describe_host([]), host.describe_system()
    assert (part.system, part.machine) == (platform.system(), platform.machine())
    assert part.processor == model
    assert part.caches == ("level=1 size=32K", "level=2 size=1024K")
    assert part.features == ("avx2", "fma", "sse2")
    assert (recorded.kernel, recorded.microcode) == (platform.release(), "0x1f")
    assert recorded.kernel_cpu_flags == ("avx2", "fma", "pti", "sse2")
