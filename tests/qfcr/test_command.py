"""`job qfcr`, as a user runs it."""

import json
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest

from attest.bundle.results import parse_outcome
from tests.support.shared import ROOT, unavailable

SMALL_PLAN = re.search(r"```toml\n(.*?)```", (ROOT / "docs/fault-recovery.md").read_text(), re.DOTALL)[1]


def job(folder, *arguments, plan=SMALL_PLAN, seed="a seed", out="out", launcher=(), **variables):
    (folder / "plan.toml").write_bytes(plan.encode() if isinstance(plan, str) else plan)
    options = ["--seed", seed, "--out", out, "--plan", "plan.toml", *arguments]
    return subprocess.run(
        [*launcher, sys.executable, "-m", "job", "qfcr", *options],
        cwd=folder,
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )


def summary_in(folder):
    return json.loads((folder / "out/summary.json").read_text())


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    done = job(folder)
    assert done.returncode == 0, done.stderr
    return folder, done


def test_a_run_of_the_documented_plan(first):
    folder, done = first
    summary = summary_in(folder)
    outcome = parse_outcome(
        *((folder / "out" / name).read_bytes() for name in ("result.json", "evidence.npz"))
    )
    assert summary == outcome.result.findings.summary | {"evidence_sha256": outcome.evidence.sha256()}
    assert f"Decision: {summary['decision']}" in done.stdout
    assert re.search(r"margin +qf_causal +euclidean_equal_step", done.stdout)
    assert "development result" in done.stdout
    with np.load(folder / "out/evidence.npz") as evidence:
        assert evidence["transitions"].shape == (summary["faults"], 2, 2, 4, 5, 3, 8)


def test_a_repeat_gives_the_same_result_whatever_the_workers_variables_and_line_ends(first, tmp_path):
    shutil.copytree(first[0] / "out", tmp_path / "out")
    (tmp_path / "out/summary.json").unlink()
    plan = "\ufeff" + SMALL_PLAN.replace("\n", "\r\n")
    done = job(
        tmp_path, "--workers", "3", plan=plan, OPENBLAS_CORETYPE="Nehalem", ATEN_CPU_CAPABILITY="default"
    )
    assert done.returncode == 0, done.stderr
    assert summary_in(tmp_path) == summary_in(first[0])


def test_another_seed_s_result_is_never_replaced(first):
    folder, _ = first
    before = summary_in(folder)
    done = job(folder, seed="another")
    assert done.returncode == 2
    assert "not of this seed and plan" in done.stderr
    assert summary_in(folder) == before


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"out": "plan.toml"}, "cannot write in plan.toml"),
        ({"out": "plan.toml/below"}, "cannot write in plan.toml/below"),
        ({"seed": ""}, "empty or not UTF-8"),
        ({"seed": "\udcff"}, "empty or not UTF-8"),
        ({"plan": "margins = ["}, "plan.toml is not valid TOML"),
        ({"plan": b"\xff"}, "plan.toml is not valid TOML"),
        ({"plan": "margins = [0.3]"}, "give it a `name` of its own"),
    ],
)
def test_bad_input_fails_before_torch_loads(tmp_path, options, cause):
    done = job(tmp_path, **options, PYTHONPROFILEIMPORTTIME="1")
    assert done.returncode == 2
    assert cause in done.stderr
    assert "Traceback" not in done.stderr
    assert not re.search(r"\| +torch\n", done.stderr)
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
@pytest.mark.parametrize("cpu", ["Haswell", "EPYC-Rome"])
def test_other_processors_give_the_same_bits(first, tmp_path, cpu):
    if not shutil.which("qemu-x86_64"):
        unavailable("qemu-x86_64 is not installed")
    done = job(tmp_path, launcher=["qemu-x86_64", "-cpu", cpu])
    assert done.returncode == 0, done.stderr
    assert summary_in(tmp_path) == summary_in(first[0])
