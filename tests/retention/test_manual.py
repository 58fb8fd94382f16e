"""The manual's examples run as printed."""

import doctest
import re
import shlex
import subprocess
import sys
from pathlib import Path

from job.studies.retention import Status
from tests.support.shared import ROOT

MANUAL = (ROOT / "docs/retention.md").read_text()
README = (ROOT / "README.md").read_text()


def test_the_first_example_in_a_real_process():
    command, printed = re.search(r"```console\n\$ ([^\n]*)\n(.*?)```", MANUAL, re.DOTALL).groups()
    done = subprocess.run(
        [sys.executable, "-m", *shlex.split(command)], capture_output=True, text=True, cwd=ROOT
    )
    assert (done.stdout, done.stderr) == (printed, "")


def test_every_command(retention):
    Path("examples").symlink_to(ROOT / "examples")
    blocks = "".join(re.findall(r"```console\n(.*?)```", README + MANUAL, re.DOTALL)).replace("\\\n", "")
    examples = re.findall(r"^\$ job retention (.*)\n((?:(?!\$ ).*\n)*)", blocks, re.MULTILINE)
    assert len(examples) >= 4
    for command, printed in examples:
        done = retention(*shlex.split(command))
        assert doctest.OutputChecker().check_output(printed, done.out, doctest.ELLIPSIS), done


def test_the_python_example():
    source = "\n".join(re.findall(r"```pycon\n(.*?)```", MANUAL, re.DOTALL))
    results = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(source, {}, "manual", None, 0))
    assert (results.failed, results.attempted > 3) == (0, True)


def test_every_status_is_explained():
    assert all(f"| `{status}` |" in MANUAL for status in Status)


def test_the_example_table_is_what_its_script_makes():
    folder = ROOT / "examples/retention"
    made = subprocess.run([sys.executable, folder / "make_events.py"], capture_output=True, check=True).stdout
    assert made == (folder / "events.csv").read_bytes()
