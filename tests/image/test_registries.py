"""Fetching, resolving and set-up, with the real pip against registries on loopback."""

import os
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote

import pytest
from packaging.requirements import Requirement

from attest.image.fetch import fetch_inputs
from attest.image.locking import resolve_wheels
from attest.records import sha256
from bootstrap.errors import CannotTell
from bootstrap.image.store import cache_store, find, place
from tests.image.sources import PYTHON, fill_store, input_of, wheel, write_lock

TORCH = wheel("torch", "2.13.0+cpu", tag="cp311-cp311-manylinux_2_28_x86_64")


class Registries:
    def __init__(self, folder):
        self.folder = folder
        self.asked = []

    def add(self, index, file, content):
        path = self.folder / index / ("" if index in ("conda", "links") else file.split("-")[0]) / file
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        if index in ("pypi", "cpu"):
            with path.with_name("index.html").open("a") as page:
                page.write(f'<a href="{quote(file)}#sha256={sha256(content)}">{file}</a>\n')


@pytest.fixture
def registries(tmp_path, monkeypatch, empty_cache):
    served = Registries(tmp_path / "served")
    (served.folder / "links").mkdir(parents=True)

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            served.asked.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=served.folder)) as server:
        address = f"http://127.0.0.1:{server.server_port}"
        for name in [name for name in os.environ if name.startswith("PIP_")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
        monkeypatch.setenv("PIP_NO_CACHE_DIR", "1")
        monkeypatch.setenv("PIP_FIND_LINKS", str(served.folder / "links"))
        monkeypatch.setenv("PIP_INDEX_URL", f"{address}/pypi")
        monkeypatch.setenv("SEALRUN_TORCH_INDEX", f"{address}/cpu")
        monkeypatch.setenv("SEALRUN_CONDA_CHANNEL", f"{address}/conda")
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield served
        server.shutdown()


def test_each_input_comes_from_its_own_registry_once(registries, source):
    locked = wheel("one", "1.0", tag="cp311-cp311-manylinux2014_x86_64")
    contents = dict([(PYTHON, b"python"), locked, TORCH])
    inputs = write_lock(source, contents)
    registries.add("conda", PYTHON, b"python")
    registries.add("pypi", *locked)
    registries.add("pypi", *wheel("one", "1.0", tag="cp311-cp311-manylinux_2_28_x86_64"))
    registries.add("cpu", *TORCH)
    fetch_inputs(source)
    assert {item.file: place(cache_store(), item).read_bytes() for item in inputs} == contents
    registries.asked.clear()
    fetch_inputs(source)
    assert registries.asked == []


def test_what_is_at_hand_is_not_downloaded(registries, source, tmp_path):
    python, torch = write_lock(source, dict([(PYTHON, b"python"), TORCH]))
    fill_store(tmp_path / "archive", {PYTHON: b"python"})
    registries.add("links", *TORCH)
    fetch_inputs(source, [tmp_path / "archive"])
    assert registries.asked == []
    assert find(torch, [])
    assert not find(python, [])


@pytest.mark.parametrize("served", [b"pythom", b"python and more", None])
def test_a_wrong_or_absent_download_is_never_cached(registries, source, served):
    (python,) = write_lock(source, {PYTHON: b"python"})
    if served:
        registries.add("conda", PYTHON, served)
    with pytest.raises(CannotTell, match=r"cannot rebuild.*python-3\.11\.9-0\.conda"):
        fetch_inputs(source)
    assert not find(python, [])


def test_a_source_distribution_is_never_fetched(registries, source):
    write_lock(source, {PYTHON: b"python", "one-1.0-py3-none-any.whl": b"source"})
    fill_store(cache_store(), {PYTHON: b"python"})
    registries.add("pypi", "one-1.0.tar.gz", b"source")
    with pytest.raises(CannotTell, match=r"one==1\.0"):
        fetch_inputs(source)
    assert registries.asked == ["/pypi/one/"]


def resolved(texts, pins=(), python="3.11.9"):
    pinned = [input_of(*pin) for pin in pins]
    inputs = resolve_wheels(list(map(Requirement, texts)), python, {item.name: item for item in pinned})
    assert all(find(item, []) for item in inputs)
    return {item.name: item.version for item in inputs}


def test_locking_moves_only_the_pins_that_it_must(registries):
    old = [wheel(name, "1.0") for name in ("kept", "moved", "dropped")]
    for built in [*old, wheel("kept", "2.0"), wheel("moved", "2.0"), wheel("added", "1.0", "kept")]:
        registries.add("pypi", *built)
    assert resolved(["added", "moved>=2"], old) == {"added": "1.0", "kept": "1.0", "moved": "2.0"}


def test_locking_reads_markers_for_the_image_and_not_the_host(registries):
    needs = ["old; python_version < '3.11'", "new; python_version >= '3.11'", "opt; extra == 'more'"]
    for built in [wheel("one", "1.0", *needs), *(wheel(name, "1.0") for name in ("old", "new", "opt"))]:
        registries.add("pypi", *built)
    assert set(resolved(["one[more]"], python="3.10.1")) == {"one", "old", "opt"}


def test_torch_is_locked_only_as_a_cpu_build(registries):
    registries.add("pypi", *wheel("one", "1.0", "torch"))
    registries.add("pypi", *wheel("torch", "2.14.0"))
    registries.add("cpu", *TORCH)
    with pytest.raises(CannotTell, match=r"list its \+cpu version"):
        resolved(["one"])
    assert resolved(["one", "torch==2.13.0+cpu"]) == {"one": "1.0", "torch": "2.13.0+cpu"}


BACKEND = """
import shutil
def build_editable(folder, *_, **__):
    return shutil.copy("study-1.0-py3-none-any.whl", folder).rpartition("/")[2]
"""


@pytest.mark.slow
def test_set_up_installs_the_locked_versions_and_survives_an_outdated_lock(registries, source):
    project = wheel("study", "1.0", "one")
    (source / project[0]).write_bytes(project[1])
    (source / "backend.py").write_text(BACKEND)
    (source / "pyproject.toml").write_text(
        '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]'
    )
    torch = wheel("torch", "2.13.0+cpu")
    write_lock(source, dict([wheel("one", "1.0"), torch]))
    registries.add("cpu", *torch)
    for built in [wheel("one", "1.0"), wheel("one", "2.0"), wheel("torch", "2.14.0")]:
        registries.add("pypi", *built)

    def set_up(wheels):
        (source / "protocol.toml").write_text(f"[image]\nwheels = {wheels}")
        command = [sys.executable, "-m", "bootstrap.environment"]
        done = subprocess.run(command, cwd=source, capture_output=True, text=True)
        assert (done.returncode, done.stdout) == (0, ""), done.stderr
        return {path.stem for path in source.glob(".venv/lib/*/site-packages/*.dist-info")}, done.stderr

    installed, said = set_up(["torch==2.13.0+cpu"])
    assert installed >= {"study-1.0", "one-1.0", "torch-2.13.0+cpu"}
    assert "make lock" not in said
    installed, said = set_up(["torch==2.13.0+cpu", "one>=2"])
    assert "one-2.0" in installed
    assert "make lock" in said
