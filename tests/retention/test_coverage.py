"""The coverage study against published figures, reference data and the plain oracle."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from attest.bundle.evidence import Evidence
from job.execution import on_processes, run_study
from job.studies.retention import study
from job.studies.retention.study import Coverage, CoveragePlan
from job.study import Seed
from tests.retention import oracle
from tests.support.shared import ROOT, shared_data, unavailable

SEED = 20260906
# Column: its published values at n = 100, 300, 1000 and 3000.
PUBLISHED = {
    "mixture": {
        "σ/√n": "0.0622 0.0359 0.0197 0.0114",
        "relative RMSE of SE": "0.168 0.083 0.040 0.022",
        "n·bias": "2.80 2.46 1.70 2.51",
        "plug-in skew": "0.16 -0.12 0.00 -0.02",
        "oracle SD": "1.01 1.01 0.97 1.02",
        "oracle skew": "0.20 -0.02 0.07 0.01",
    },
    "hermite2": {
        "Wald ±": "0.010 0.009 0.007 0.005",
        "relative RMSE of SE": "0.480 0.362 0.278 0.198",
        "n·bias": "3.16 3.80 2.86 2.90",
        "plug-in skew": "0.60 0.63 0.59 0.49",
        "oracle SD": "0.82 0.88 0.96 0.96",
        "oracle skew": "-0.52 -0.43 -0.26 -0.14",
    },
    "fitted": {
        "relative RMSE of SE": "0.403 0.346 0.295 0.242",
        "n·bias": "2.01 2.03 2.70 2.80",
        "plug-in skew": "0.04 0.30 0.50 0.51",
        "oracle SD": "0.73 0.86 0.94 0.96",
        "oracle skew": "-0.63 -0.63 -0.47 -0.25",
    },
    "hermite3": {
        "SD of estimate": "0.0706 0.0579 0.0414 0.0272",
        "mean SE": "0.0394 0.0329 0.0290 0.0222",
        "relative RMSE of SE": "0.761 0.656 0.480 0.362",
        "n·bias": "8.9 12.6 15.0 19.3",
        "plug-in skew": "0.69 0.43 0.82 0.83",
        "oracle SD": "0.43 0.62 0.81 0.92",
        "oracle skew": "-0.55 -0.52 -0.50 -0.45",
    },
    "singular2": {
        "mean estimate": "0.0704 0.0379 0.0199 0.0114",
        "n^((d−r)/d)·mean": "0.704 0.656 0.631 0.627",
        "median Wald half-width / estimate": "2.77 2.90 3.03 2.95",
    },
    "singular3": {
        "n^((d−r)/d)·mean": "0.612 0.571 0.546 0.526",
        "median Wald half-width / estimate": "1.65 1.82 1.81 1.94",
    },
    "arc": {"Wald coverage": "0.996 0.999 0.999 0.999"},
}


def run(seed=SEED, workers=1, **plan):
    return run_study(Coverage(CoveragePlan(**plan), Seed(str(seed))), on_processes(workers))


@pytest.fixture(scope="module")
def full():
    return run()


def column(outcome, name, *laws):
    tables = [table for table in outcome.result.findings.tables if name in table.columns]
    return [row[table.columns.index(name)] for table in tables for row in table.rows if row[0] in laws]


def test_every_reference_figure(full):
    expected = json.loads(shared_data("retention/coverage.json").read_text())["rows"]
    for found, row in zip(full.result.findings.summary["rows"], expected, strict=True):
        assert {key: found[key] for key in row} == pytest.approx(row, abs=1e-9)


def test_reference_first_replicates(full):
    for row in json.loads(shared_data("retention/first-replicates.json").read_text())["rows"]:
        at = full.evidence.layout.axes["setting"].index(f"{row.pop('law')} n={row.pop('n')}")
        assert {key: full.evidence[key][at, 0] for key in row} == pytest.approx(row, rel=1e-9, abs=0)


def test_published_tables_to_their_last_digit(full):
    for law, columns in PUBLISHED.items():
        for name, text in columns.items():
            half_digit = 0.5001 * 10.0 ** -len(text.rpartition(".")[2])
            assert column(full, name, law) == pytest.approx(list(map(float, text.split())), abs=half_digit)


def test_published_remarks(full):
    regular = ("hermite2", "hermite3", "mixture", "fitted")
    assert sum(column(full, "with an empty cell", *regular)) == 4
    assert not full.evidence["empty_cells"].reshape(7, 4, -1)[:, 1:].any()
    estimates, errors = (full.evidence[name].reshape(7, -1) for name in ("estimate", "standard_error"))
    lower, upper = estimates - 1.96 * errors, estimates + 1.96 * errors
    # The published remark is that no regular interval leaves [0, 1]. One does, by the oracle too.
    assert np.argwhere(lower[[0, 1, 4, 5]] < 0).tolist() == [[2, 831]]
    assert upper[[0, 1, 4, 5]].max() < 1
    assert ((lower[2:4] < 0).mean(axis=1) > 0.5).all()
    assert column(full, "n·bias", "arc") == pytest.approx([1.4] * 4, abs=0.07)
    assert column(full, "n·SD", "arc") == pytest.approx([1.55] * 4, abs=0.03)
    assert column(full, "estimate ≥ truth", "arc") == pytest.approx([0.85] * 4, abs=0.03)
    assert column(full, "n^((d−r)/d)·mean", "singular2")[-1] == pytest.approx(2 / np.pi, abs=0.02)
    assert all(1 < width < 1.3 for width in column(full, "default width", *regular))


def test_the_decision_admits_the_shortfall(full):
    findings = full.result.findings
    assert findings.decision == "covers_at_largest_n"
    assert [(gate.figure, gate.bound) for gate in findings.gates if not gate.passed] == [(0.892, 0.92)]
    assert [len(plot.series) for plot in findings.plots] == [7, 7]


def test_the_manual_shows_the_measured_table(full):
    manual = (ROOT / "docs/retention.md").read_text()
    for law, *cells in full.result.findings.tables[0].rows:
        assert f"| {' | '.join(cells)} |" in next(
            line for line in manual.splitlines() if f"| `{law}` |" in line
        )


@pytest.mark.parametrize(
    ("law", "limits", "decision"),
    [
        ("mixture", None, "covers"),
        ("mixture", (0.0, 1.0), "too_wide"),
        ("mixture", (0.5, 0.6), "does_not_cover"),
        ("singular2", None, "covers"),
        ("singular2", (0.01, 0.6), "does_not_cover"),
    ],
)
def test_each_gate_decides(law, limits, decision):
    coverage = Coverage(CoveragePlan(laws=[law], sizes=[300], replicates=200), Seed("1"))
    arrays = dict(coverage.compute(range(1)))
    if limits:
        arrays["lower"][:], arrays["upper"][:] = limits
    assert coverage.decide(Evidence(coverage.layout(), arrays)).decision == decision


@pytest.mark.parametrize("interval", ["both", "wald"])
def test_hits_equal_the_oracles_on_a_256_bit_seed(interval):
    plan = {"sizes": [60, 700], "replicates": 60, "interval": interval}
    rows = run(f"retention:{'9c' * 32}", **plan).result.findings.summary["rows"]
    expected = oracle.coverage(int("9c" * 32, 16), **plan)
    assert [{key: row[key] for key in expected[0]} for row in rows] == expected


def test_bits_depend_on_neither_workers_nor_batches(monkeypatch):
    plan = {"sizes": [10, 700], "replicates": 30}
    expected = run(**plan).result.evidence_sha256
    assert run(workers=2, **plan).result.evidence_sha256 == expected
    monkeypatch.setattr(study, "BLOCK_ROWS", 500)
    assert run(**plan).result.evidence_sha256 == expected


def test_a_run_loads_nothing_late_and_nothing_that_the_image_lacks():
    program = """
import sys
sys.modules.update(dict.fromkeys(["torch", "pyarrow", "pandas", "matplotlib", "scipy"]))
from job.execution import on_processes, run_study
from job.studies.retention.study import Coverage, CoveragePlan
from job.study import Seed
coverage = Coverage(CoveragePlan(sizes=[10, 600], replicates=5), Seed("1"))
before = set(sys.modules)
run_study(coverage, on_processes(1))
print(sorted(name for name in set(sys.modules) - before if not name.startswith(("pydantic.", "encodings."))))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, cwd=ROOT)
    assert (done.stdout, done.stderr) == ("[]\n", "")


def test_command(retention):
    plan = ["--law", "hermite2", "--size", 100, "--workers", 1]
    found = retention("coverage", *plan, "--interval", "wald", "--json").json
    assert (found["rows"][0]["wald_hits"], found["rows"][0]["robust_hits"]) == (1362, None)
    assert found["decision"] == "does_not_cover"
    printed = retention("coverage", *plan, "--details", "--plot", "coverage.svg").out
    assert "0.681 → 0.932" in printed
    assert "0.690666" in printed
    assert "Coverage of the default 95% interval" in Path("coverage.svg").read_text()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--law", "cauchy"], "hermite2"),
        (["--size", 3], "sizes"),
        (["--size", 50, "--size", 50], "repeated"),
        (["--level", 95], "level"),
        (["--plot", "coverage.doc"], ".svg"),
    ],
)
def test_a_bad_plan_is_refused(retention, arguments, cause):
    retention("coverage", *arguments).refused(cause)


@pytest.mark.slow
@pytest.mark.parametrize("cpu", ["Haswell", "EPYC-Rome"])
def test_bits_are_equal_on_other_cpus(cpu):
    if not shutil.which("qemu-x86_64"):
        unavailable("qemu-x86_64 is not installed")
    command = [os.path.realpath(sys.executable), "-m", "job", "retention", "coverage", "--json"]
    command += ["--size=100", "--size=1100", "--replicates=40", "--workers=1"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    native, emulated = (
        subprocess.run([*prefix, *command], capture_output=True, check=True, env=environment).stdout
        for prefix in ([], ["qemu-x86_64", "-cpu", cpu])
    )
    assert json.loads(native) == json.loads(emulated)
