"""Measures a command from outside, or a call from inside."""

import ctypes
import os
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

PR_SET_CHILD_SUBREAPER = 36
ORPHAN_SECONDS = 2.0


class Skipped(Exception):
    """This machine cannot run the case."""


class Failed(Exception):
    """The case's command did not succeed."""


@dataclass(frozen=True)
class Usage:
    """Seconds, and the peak in MB. None is what could not be seen."""

    cpu: float | None
    wall: float
    memory: float | None
    note: str = ""

    @classmethod
    def median(cls, runs: Sequence[Self]) -> Self:
        def middle(values: list[float | None]) -> float | None:
            known = [value for value in values if value is not None]
            return statistics.median(known) if known else None

        wall = statistics.median(run.wall for run in runs)
        return cls(
            middle([run.cpu for run in runs]), wall, middle([run.memory for run in runs]), runs[0].note
        )


def measure_command(command: Sequence[object], folder: Path, success: int = 0) -> tuple[Usage, str]:
    """The usage of a command and all that it starts, and what it printed.

    A child's peak memory starts at its parent's, so the caller must stay small: no numpy here.
    """
    # podman detaches its containers. As their reaper, this process still gets their usage.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
    with tempfile.TemporaryFile("w+") as printed, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)), cwd=folder, stdin=subprocess.DEVNULL, stdout=printed, stderr=errors
        )
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        usages = [(usage.ru_utime + usage.ru_stime, usage.ru_maxrss), *_reap_orphans()]
        printed.seek(0)
        errors.seek(0)
        if process.returncode != success:
            raise Failed(f"exit code {process.returncode}\n{printed.read()[-1000:]}{errors.read()[-2000:]}")
        cpu, peak = sum(cpu for cpu, _ in usages), max(peak for _, peak in usages)
        return Usage(cpu, wall, peak * 1024 / 1e6), printed.read()


def measure_call(call: Callable[[], object]) -> Usage:
    """The usage of one call. Its memory is the peak above what the process held before."""
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before, cpu, wall = _megabytes("VmRSS"), time.process_time(), time.perf_counter()
    call()
    return Usage(time.process_time() - cpu, time.perf_counter() - wall, _megabytes("VmHWM") - before)


def _reap_orphans() -> list[tuple[float, int]]:
    usages = []
    deadline = time.monotonic() + ORPHAN_SECONDS
    while time.monotonic() < deadline:
        try:
            pid, _, usage = os.wait4(-1, os.WNOHANG)
        except ChildProcessError:
            break
        if pid:
            usages.append((usage.ru_utime + usage.ru_stime, usage.ru_maxrss))
        else:
            time.sleep(0.02)
    return usages


def _megabytes(field: str) -> float:
    return int(re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6
