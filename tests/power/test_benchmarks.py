"""The benchmark's own machinery. No test here judges a speed."""

import subprocess
import sys

from benchmarks.cases import all_cases
from tests.power.dice import ENVIRONMENT
from tests.support.shared import ROOT


def bench(*arguments, **variables):
    command = [sys.executable, "-m", "benchmarks", *arguments]
    return subprocess.run(command, cwd=ROOT, env=ENVIRONMENT | variables, capture_output=True, text=True)


def test_each_oracle_runs_before_the_cases_that_it_is_compared_with():
    earlier = {""}
    for case in all_cases():
        assert case.name not in earlier
        assert case.oracle in earlier
        earlier.add(case.name)


def test_a_table_with_figures_and_a_reason_for_each_skip(tmp_path):
    done = bench("help/job", "qfcr/container", SEALRUN_CACHE=str(tmp_path))
    measured, skipped = [line.split(" | ") for line in done.stdout.splitlines()[4:]]
    assert done.returncode == 0
    assert measured[0] == "| `help/job`"
    assert all(float(figure) > 0 for figure in measured[2:5])
    assert skipped[-1].startswith("skipped: the image's inputs are not cached")


def test_an_unknown_case_is_bad_usage():
    done = bench("help", "qfrc")
    assert (done.returncode, "no case matches qfrc" in done.stderr) == (2, True)
