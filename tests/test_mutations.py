"""The tests bite: with any one custody check or decision gate switched off, one of them fails."""

import ast
import os
import shutil
import subprocess
import sys

import pytest

from tests.support.shared import ROOT

pytestmark = pytest.mark.slow

OUTSIDE = ["tests/custody", "--ignore=tests/custody/test_commits.py"]
COMMITS = ["tests/custody/test_commits.py"]
VERIFY = ["tests/audit/test_verify.py", "-k", "not any_byte"]


def runs(selection):
    return ["tests/ceremony/test_checks.py", "tests/ceremony/test_faults.py", "-k", selection]


# Each file with checks or gates, and the tests that should notice.
WATCHED = {
    **{
        f"attest/custody/{name}.py": OUTSIDE
        for name in ("branch", "drand", "history", "nist", "pulse", "pushes", "timestamp")
    },
    "attest/custody/authorization.py": COMMITS,
    "attest/custody/commits.py": COMMITS,
    "attest/custody/runtime.py": VERIFY,
    "attest/custody/verified.py": runs("early_pulse or just_before"),
    "attest/audit/verify.py": VERIFY,
    "attest/bundle/contents.py": VERIFY,
    "attest/bundle/evidence.py": ["tests/bundle/test_evidence.py"],
    "attest/bundle/results.py": ["tests/bundle/test_evidence.py", *VERIFY],
    "attest/bundle/files.py": VERIFY,
    "attest/bundle/manifest.py": VERIFY,
    "attest/bundle/signature.py": [
        *VERIFY,
        "tests/ceremony/test_checks.py::test_the_wrong_key_is_caught_before_the_pulse",
    ],
    "bootstrap/output.py": runs("c14 or two_runs"),
    "bootstrap/repository.py": runs("c1_wants"),
    "job/receipt/closure.py": runs("misbehaves"),
    "job/studies/qfcr/decision.py": ["tests/qfcr/test_decision.py"],
    "job/studies/qfcr/study.py": ["tests/qfcr/test_study.py"],
    "job/studies/retention/findings.py": ["tests/retention/test_coverage.py"],
}


def stand_in(node):
    """What switches off this node, if it is a check or a gate."""
    match node:
        case ast.Raise(exc=ast.Call(func=ast.Name(id="CheckFailed" | "TooEarly"))):
            return "pass"
        case ast.Expr(value=ast.Call(func=ast.Name(id=name))) if name.lstrip("_").startswith("check_"):
            return "pass"
        case ast.Call(func=ast.Attribute(value=ast.Name(id="Gate"), attr="judge"), args=[name, *_]):
            return f"Gate.judge({ast.unparse(name)}, 0, '==', 0)"
    return None


def mutants():
    for path in WATCHED:
        source = (ROOT / path).read_bytes()
        lines = source.splitlines(keepends=True)
        for node in ast.walk(ast.parse(source)):
            if replacement := stand_in(node):
                head = b"".join(lines[: node.lineno - 1]) + lines[node.lineno - 1][: node.col_offset]
                tail = lines[node.end_lineno - 1][node.end_col_offset :] + b"".join(lines[node.end_lineno :])
                yield pytest.param(path, head + replacement.encode() + tail, id=f"{path}:{node.lineno}")


def run_tests(folder, selection, changed):
    copy = shutil.copytree(
        ROOT, folder / "main", ignore=shutil.ignore_patterns(".venv", ".git", ".*_cache", "results")
    )
    (folder / "shared").symlink_to(ROOT.parent / "shared")
    for path, source in changed.items():
        (copy / path).write_bytes(source)
    command = [sys.executable, "-m", "pytest", "-x", "-q", f"--basetemp={folder / 'tmp'}", *selection]
    done = subprocess.run(
        command, cwd=copy, env=os.environ | {"PYTHONPATH": str(copy)}, capture_output=True, text=True
    )
    shutil.rmtree(folder)
    return done


@pytest.mark.parametrize(
    "selection", sorted({tuple(selection) for selection in WATCHED.values()}), ids=" ".join
)
def test_the_tests_pass_on_an_unchanged_copy(tmp_path, selection):
    done = run_tests(tmp_path, selection, {})
    assert done.returncode == pytest.ExitCode.OK, done.stdout


@pytest.mark.parametrize(("path", "source"), list(mutants()))
def test_a_test_fails_without_it(tmp_path, path, source):
    assert run_tests(tmp_path, WATCHED[path], {path: source}).returncode == pytest.ExitCode.TESTS_FAILED
