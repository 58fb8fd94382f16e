"""A real scheduler and real `dask worker` processes, all on loopback."""

import json
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from types import SimpleNamespace

import psutil
import pytest

from attest.protocol import StudyEntry
from bootstrap.errors import BadInput, CannotTell
from job.cluster import client
from job.cluster.assignment import Assignment, ShardWork
from job.power.subject import Subject
from tests.power.dice import ENVIRONMENT, edit, finish, has_ended, held, job, start_job, wait_until

pytestmark = pytest.mark.xdist_group("power")

# A worker's own settings, under which numpy is loaded before any task comes.
UNPINNED = {"OPENBLAS_NUM_THREADS": "02", "OPENBLAS_CORETYPE": "Nehalem"}
COVERAGE = ["retention", "coverage", "--size=30", "--replicates=20", "--json"]


@contextmanager
def dask(folder, *arguments):
    command = [sys.executable, "-m", "dask", *arguments, "--host=127.0.0.1", "--no-dashboard"]
    # Dask serves its health pages even with no dashboard.
    command.append("--dashboard-address=127.0.0.1:0")
    environment = ENVIRONMENT | UNPINNED | {"TMPDIR": str(folder)}
    with subprocess.Popen(command, cwd=folder, env=environment, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def local_cluster(folder, size):
    file = folder / "scheduler.json"
    with ExitStack() as stack:
        scheduler = stack.enter_context(dask(folder, "scheduler", "--port=0", f"--scheduler-file={file}"))
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        address = json.loads(file.read_text())["address"]
        worker = ["worker", address, "--nthreads=1", "--no-nanny", "--preload=numpy"]
        workers = [stack.enter_context(dask(folder, *worker)) for _ in range(size)]
        yield SimpleNamespace(option=f"--scheduler={address}", scheduler=scheduler, workers=workers)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with local_cluster(tmp_path_factory.mktemp("cluster"), 2) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def subject():
    return Subject.load(
        "coverage", StudyEntry(entry="job.studies.retention.study:Coverage", domain="d"), None
    )


def test_a_worker_killed_midway_changes_nothing(cluster, repository, one_process):
    (repository / "hold").touch()
    with start_job(repository, "power", "--boards=40", "--out=state", "--json", cluster.option) as running:
        try:
            wait_until(lambda: len(held(repository)) == 2)
            (child,) = [
                pid for pid in held(repository) if psutil.Process(pid).ppid() == cluster.workers[0].pid
            ]
            cluster.workers[0].kill()
            wait_until(lambda: has_ended(child))
        except BaseException:
            running.kill()
            raise
        finally:
            (repository / "hold").unlink()
        assert finish(running).stdout == one_process.json
    assert (repository / "state" / "boards.jsonl").read_bytes() == one_process.journal
    assert all(map(has_ended, held(repository)))


def test_coverage_has_the_bits_of_one_process(cluster, tmp_path):
    alone = start_job(tmp_path, *COVERAGE, "--workers=1")
    spread = job(tmp_path, *COVERAGE, cluster.option)
    assert json.loads(spread.stdout) == json.loads(finish(alone).stdout)


def test_a_worker_with_other_code_is_refused(cluster, repository):
    rewrite = "Path(__file__).write_text(Path(__file__).read_text() + '#')"
    edit(repository / "dice.py", "import time\n", "import sys\nimport time\n")
    edit(
        repository / "dice.py", "HERE =", f"if 'power' not in sys.argv:  # On a worker\n    {rewrite}\nHERE ="
    )
    done = job(repository, "power", "--boards=2", "--out=state", cluster.option)
    assert done.returncode == 3
    assert "on the worker tcp://127.0.0.1" in done.stderr
    assert "the SHA-256 of dice.py" in done.stderr
    assert (repository / "state" / "boards.jsonl").read_text().count("\n") == 1


@pytest.mark.parametrize(
    ("part", "key"),
    [("libraries", "scipy"), ("libraries", "uninstalled"), ("code", "job/study.py"), ("platform", "Python")],
)
def test_each_kind_of_difference_is_named(subject, part, key):
    assignment = Assignment("coverage", subject.entry, None, subject.fingerprint, lambda subject, task: task)
    assert "scipy" in subject.fingerprint.libraries
    other = subject.fingerprint.model_copy(update={part: {**getattr(subject.fingerprint, part), key: "0.1"}})
    with pytest.raises(CannotTell, match=f"because [^;]*{key} is [^;]*, not 0.1\n"):
        replace(assignment, fingerprint=other).perform(1)


@pytest.mark.parametrize("address", [" ", "tcp://127.0.0.1:port", "pigeon://127.0.0.1:0"])
def test_a_wrong_address_is_bad_usage(subject, address):
    with pytest.raises(BadInput, match="address"):
        next(client.map_on_cluster(address, subject, ShardWork("1"), [range(1)]))


def test_a_scheduler_that_does_not_answer(subject, monkeypatch):
    monkeypatch.setattr(client, "CONNECT_SECONDS", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(CannotTell, match="no Dask scheduler answers"):
            next(client.map_on_cluster(address, subject, ShardWork("1"), [range(1)]))


@pytest.mark.slow
def test_a_run_that_loses_its_scheduler_resumes_locally(repository, tmp_path, one_process):
    arguments = ["power", "--boards=40", "--out=state", "--json"]
    (repository / "hold").touch()
    with local_cluster(tmp_path, 1) as cluster:
        running = start_job(repository, *arguments, cluster.option)
        try:
            wait_until(lambda: held(repository))
        finally:
            cluster.scheduler.kill()
            lost = finish(running)
            (repository / "hold").unlink()
    assert (lost.returncode, "was lost" in lost.stderr) == (3, True)
    assert job(repository, *arguments).stdout == one_process.json
