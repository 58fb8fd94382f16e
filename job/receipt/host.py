"""The machine, without anything that changes from run to run."""

import ctypes
import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from attest.custody.receipt import HostPart, RecordedPart
from job.determinism import first_processor

CACHES = Path("/sys/devices/system/cpu/cpu0/cache")
CACHE_FIELDS = ("level", "type", "size", "ways_of_associativity", "coherency_line_size")
PROCESSOR_FIELDS = ("vendor_id", "cpu family", "model", "model name", "stepping", "cache size")

# The kernel's other flags are mostly mitigations, which come and go with updates.
_INSTRUCTION_SET = re.compile(r"(sse|ssse|avx|amx|fma|bmi).*|abm|adx|f16c|mmx|movbe|pni|popcnt")


def describe_host(libraries: Iterable[str]) -> HostPart:
    processor = first_processor()
    return HostPart(
        system=os.uname().sysname,
        machine=os.uname().machine,
        processor={field: processor[field] for field in PROCESSOR_FIELDS if field in processor},
        caches=tuple(_describe_cache(folder) for folder in sorted(CACHES.glob("index*"))),
        features=tuple(sorted(filter(_INSTRUCTION_SET.fullmatch, processor.get("flags", "").split()))),
        dispatch=_dispatch(libraries),
    )


def describe_system() -> RecordedPart:
    processor = first_processor()
    return RecordedPart(
        kernel=os.uname().release,
        microcode=processor.get("microcode", ""),
        kernel_cpu_flags=tuple(sorted(processor.get("flags", "").split())),
    )


def _describe_cache(folder: Path) -> str:
    files = [folder / field for field in CACHE_FIELDS]
    return " ".join(f"{file.name}={file.read_text().strip()}" for file in files if file.exists())


def _dispatch(libraries: Iterable[str]) -> dict[str, str]:
    extensions = np.show_config(mode="dicts")["SIMD Extensions"]
    dispatch = {"numpy": " ".join([*extensions.get("baseline", ()), *extensions.get("found", ())])}
    if torch := sys.modules.get("torch"):
        dispatch["torch"] = torch.backends.cpu.get_cpu_capability()
    for library in sorted(map(Path, libraries)):
        if library.name.startswith("libscipy_openblas"):
            suffix = "64_" if "openblas64_" in library.name else ""
            core_name = ctypes.CDLL(str(library))[f"scipy_openblas_get_corename{suffix}"]
            core_name.restype = ctypes.c_char_p
            dispatch[library.name] = core_name().decode()
    return dispatch
