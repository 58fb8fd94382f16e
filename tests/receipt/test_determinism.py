import json
import os
import subprocess
import sys

import pytest

from bootstrap.errors import CannotTell
from job import determinism
from tests.support.shared import ROOT

needs_avx2 = pytest.mark.skipif(bool(determinism.missing_features()), reason="this CPU has no AVX2 and FMA")
PIN = "from job.determinism import pin_process; pin_process()\n"


def output_of(program, **variables):
    command = [sys.executable, "-Werror", "-c", program]
    return subprocess.check_output(command, cwd=ROOT, env=variables, text=True)


@needs_avx2
def test_the_callers_settings_are_replaced_and_other_variables_stay():
    program = PIN + "import json, os; print(json.dumps(dict(os.environ)))"
    kept = {"LANG": "C.UTF-8", "CUDA_VISIBLE_DEVICES": "", "TORCH_HOME": "/models"}
    found = output_of(program, MKL_DYNAMIC="1", OMP_NUM_THREADS="8", GOTO_NUM_THREADS="8", **kept)
    assert json.loads(found) == kept | determinism.ONE_THREAD | determinism.ONE_INSTRUCTION_SET


@needs_avx2
def test_numpy_has_no_target_beyond_avx2_that_is_left_on():
    from numpy._core._multiarray_umath import __cpu_dispatch__

    disabled = determinism.ONE_INSTRUCTION_SET["NPY_DISABLE_CPU_FEATURES"].split()
    assert sorted(__cpu_dispatch__) == sorted(["X86_V3", *disabled])


@needs_avx2
def test_the_c_librarys_choice_of_kernels_is_undone():
    program = "import math; print(hash(tuple(math.exp(n / 977) for n in range(50_000))))"
    without_fma = {"GLIBC_TUNABLES": "glibc.cpu.hwcaps=-FMA,-FMA4,-AVX2"}
    assert output_of(program, **without_fma) != output_of(program)
    assert output_of(PIN + program, **without_fma) == output_of(program)


@pytest.mark.parametrize("cpuinfo", ["flags\t: sse2 avx fma\n", "Features\t: fp asimd\n", None])
def test_another_cpu_can_develop_but_not_run_officially(cpuinfo, tmp_path, monkeypatch):
    if cpuinfo:
        (tmp_path / "cpuinfo").write_text(cpuinfo)
    monkeypatch.setattr(determinism, "CPUINFO", tmp_path / "cpuinfo")
    monkeypatch.setattr(os, "environ", {"ATEN_CPU_CAPABILITY": "avx2"})
    determinism.pin_process()
    assert os.environ == determinism.ONE_THREAD
    with pytest.raises(CannotTell, match="without AVX2"):
        determinism.require_supported_cpu()


def test_importing_leaves_the_callers_process_alone():
    program = """
import os, torch
torch.set_num_threads(3)
before = dict(os.environ)
import job.receipt.runtime, job.studies.qfcr.study, job.studies.retention.study
print(dict(os.environ) == before, torch.get_num_threads(), torch.are_deterministic_algorithms_enabled())
"""
    assert output_of(program).split() == ["True", "3", "False"]
