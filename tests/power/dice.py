"""A quick study with known odds, in a repository of its own, and ways to watch its processes."""

import os
import subprocess
import sys
import time

import psutil

from tests.support.shared import ROOT

PROTOCOL = """
version = 1
[beacon]
kind = "drand"
[studies.dice]
entry = "dice:Dice"
domain = "dice-v1"
[studies.dice.plan]
least = 4
[studies.dice.inputs.note]
path = "note.txt"
[studies.generous]
entry = "dice:Dice"
domain = "generous-v1"
plan = { least = 1 }
"""

STUDY = """
import os
import time
from pathlib import Path

import numpy as np

from job.study import Findings, Gate, Layout, Measure, Plan, Study

HERE = Path(__file__).parent


class DicePlan(Plan):
    least: int


class Dice(Study[DicePlan]):
    def preconditions(self):
        return [Gate.judge("first roll", self.seed.generator(0).integers(1, 7), ">", 1)]

    def layout(self):
        measures = {name: Measure(axes=["roll"]) for name in ("face", "bits")}
        return Layout(axes={"roll": ["second"]}, measures=measures)

    def compute(self, rows):
        print("chatter")
        with (HERE / "calls").open("a") as calls:
            print(self.seed.text, os.getpid(), file=calls)
        while (HERE / "hold").exists() and int(self.seed.text.rpartition("/")[2]) > 10:
            time.sleep(0.01)
        generator = self.seed.generator(1)
        face = generator.integers(1, 7) + float((HERE / "undeclared.txt").read_text())
        matrix = generator.normal(size=(64, 64))
        # These differ between kernels of BLAS, and the variable shows the pinning on any CPU.
        bits = np.sin(1e9 * (matrix @ matrix)).sum() + len(os.environ["OPENBLAS_NUM_THREADS"])
        return {"face": np.array([face]), "bits": np.array([bits])}

    def decide(self, evidence):
        gate = Gate.judge("second roll", evidence["face"][0], ">=", self.plan.least)
        return Findings(decision="high" if gate.passed else "low", gates=[gate])
"""

ENVIRONMENT = os.environ | {"PYTHONPATH": str(ROOT), "PYTHONDONTWRITEBYTECODE": "1"}


def make_repository(folder):
    folder.mkdir(exist_ok=True)
    files = {"protocol.toml": PROTOCOL, "dice.py": STUDY, "note.txt": "fair", "undeclared.txt": "0"}
    for name, text in files.items():
        (folder / name).write_text(text)
    return folder


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def start_job(folder, *arguments, without=()):
    """`without` names modules that cannot be imported, as if they were not installed."""
    program = f"import sys; sys.modules.update(dict.fromkeys({list(without)})); "
    program += "from job.__main__ import main; main()"
    return subprocess.Popen(
        [sys.executable, "-P", "-c", program, *map(str, arguments)],
        cwd=folder,
        env=ENVIRONMENT,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process):
    with process:
        try:
            stdout, stderr = process.communicate(timeout=120)
        finally:
            process.kill()
    assert "Traceback" not in stderr, stderr
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def job(folder, *arguments, without=()):
    return finish(start_job(folder, *arguments, without=without))


def calls(folder):
    """The board and the process of each call of `compute`."""
    path = folder / "calls"
    lines = [line.split() for line in path.read_text().split("\n")[:-1]] if path.exists() else []
    return [(int(seed.rpartition("/")[2]), int(pid)) for seed, pid in lines]


def held(folder):
    """The processes that wait while the file `hold` exists."""
    return {pid for number, pid in calls(folder) if number > 10}


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def wait_until(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
