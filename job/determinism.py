"""The settings that give equal bits on every CPU with AVX2 and FMA."""

import os
import re
import sys
from itertools import takewhile
from pathlib import Path

from bootstrap.errors import BadInput, CannotTell

CPUINFO = Path("/proc/cpuinfo")
REQUIRED_FEATURES = frozenset({"avx2", "fma"})

ONE_THREAD = {"MKL_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
ONE_INSTRUCTION_SET = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_CBWR": "COMPATIBLE",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "OPENBLAS_CORETYPE": "Haswell",
}

_STEERING = re.compile(
    r"(ATEN|BLIS|DNNL|FBGEMM|GOMP|GOTO|GOTOBLAS|KMP|MKL|MKLDNN|NPY|NUMEXPR|NUMPY|OMP|ONEDNN|OPENBLAS|PYTORCH"
    r"|SCIPY|TORCH[A-Z]*|VECLIB)_.*|.*_NUM_THREADS|GLIBC_TUNABLES"
)


def steers_arithmetic(variable: str) -> bool:
    """Whether a variable can select a kernel, a library or a number of threads. Folders cannot."""
    return bool(_STEERING.fullmatch(variable)) and not variable.endswith(("_DIR", "_HOME"))


def first_processor() -> dict[str, str]:
    """The kernel's description of CPU 0; empty where there is none."""
    if not CPUINFO.exists():
        return {}
    with CPUINFO.open() as lines:
        fields = [line.partition(":") for line in takewhile(str.strip, lines)]
    return {name.strip(): value.strip() for name, _, value in fields}


def missing_features() -> frozenset[str]:
    return REQUIRED_FEATURES - set(first_processor().get("flags", "").split())


def require_supported_cpu() -> None:
    if missing := missing_features():
        raise CannotTell(
            "this CPU cannot give the same evidence bits as other machines",
            expected="Linux on x86-64 with AVX2 and FMA",
            found=f"{os.uname().machine} without {' and '.join(sorted(missing)).upper()}",
            advice="Use another machine. Nothing is spent, and development runs work on this one.",
        )


def pin_process() -> None:
    """Call this first: the numerical libraries read their settings as they load."""
    # The C library picked its exp, log and sin when the process started, so only a restart undoes this.
    restart = "glibc.cpu" in os.environ.get("GLIBC_TUNABLES", "")
    for variable in list(filter(steers_arithmetic, os.environ)):
        del os.environ[variable]
    os.environ.update(ONE_THREAD)
    if not missing_features():
        os.environ.update(ONE_INSTRUCTION_SET)
    if restart:
        if sys.argv[0] in ("", "-"):
            raise BadInput("GLIBC_TUNABLES changes arithmetic", advice="Unset it, and start Python again.")
        os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])


def pin_torch() -> None:
    """One thread and deterministic algorithms. Safe to call twice."""
    import torch

    torch.set_num_threads(1)
    if torch.get_num_interop_threads() != 1:
        torch.set_num_interop_threads(1)
    torch.set_deterministic_debug_mode("error")
