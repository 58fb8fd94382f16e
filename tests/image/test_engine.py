import json
import os
import signal
import ssl
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from attest.image.fetch import fetch_inputs
from bootstrap.engine import ENGINES, Mount, find_engine
from bootstrap.errors import BadInput, CannotTell
from bootstrap.image.build import ensure_image
from tests.support.engine import require_engine, require_image, run_python
from tests.support.shared import ROOT


@pytest.fixture(params=["installed", pytest.param("docker", marks=pytest.mark.slow)])
def container(request, monkeypatch):
    """An engine and the image in it."""
    if request.param == "installed":
        return require_engine(), require_image()
    for name, value in request.getfixturevalue("docker_daemon").items():
        monkeypatch.setenv(name, value)
    fetch_inputs(ROOT)
    return find_engine(), ensure_image(find_engine(), ROOT)


def test_the_container_has_no_privilege_and_no_network(container, capfd):
    program = """
import json, os, socket
status = dict(line.rstrip().partition(":\\t")[::2] for line in open("/proc/self/status"))
print(json.dumps({
    "capabilities": int(status["CapBnd"], 16),
    "no new privileges": status["NoNewPrivs"],
    "read-only": [path for path in ("/", "/source", "/tmp") if os.statvfs(path).f_flag & os.ST_RDONLY],
    "routes": open("/proc/net/route").readlines()[1:],
    "host's network": os.readlink("/proc/self/ns/net") == os.environ["HOSTS"],
}))
"""
    environment = {"HOSTS": str(Path("/proc/self/ns/net").readlink())}
    assert run_python(*container, program, environment=environment) == 0
    assert json.loads(capfd.readouterr().out) == {
        "capabilities": 0,
        "no new privileges": "1",
        "read-only": ["/", "/source"],
        "routes": [],
        "host's network": False,
    }


def test_the_command_gets_exactly_its_variables_and_its_input(container, capfd, monkeypatch, tmp_path):
    proxy = "http://127.0.0.1:9"
    (tmp_path / "config.json").write_text(json.dumps({"proxies": {"default": {"httpProxy": proxy}}}))
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    monkeypatch.setenv("HTTPS_PROXY", proxy)
    program = "import json, os; print(json.dumps([dict(os.environ), sys.stdin.buffer.read().hex()]))"
    data = bytes(range(256)) * 1000
    assert run_python(*container, program, environment={"TEXT": 'two\n"lines" é'}, stdin=data) == 0
    variables, received = json.loads(capfd.readouterr().out)
    assert variables == {
        "HOME": "/tmp",
        "LANG": "C.UTF-8",
        "PATH": "/opt/runtime/bin",
        "TEXT": 'two\n"lines" é',
        "USER": "sealrun",
    }
    assert bytes.fromhex(received) == data


def test_the_caller_owns_what_is_written_under_an_awkward_path(container, tmp_path):
    folder = tmp_path / 'a b,readonly:ro="é"'
    folder.mkdir()
    program = "open('/out/file', 'w').write('made')"
    assert run_python(*container, program, mounts=[Mount(folder, "/out", writable=True)]) == 0
    assert (folder / "file").read_text() == "made"
    assert (folder / "file").stat().st_uid == os.getuid()


@pytest.mark.parametrize("name", ["absent", "line\nbreak"])
def test_a_path_that_cannot_be_mounted_is_refused(tmp_path, name):
    (tmp_path / "line\nbreak").mkdir()
    with pytest.raises(BadInput, match="cannot be mounted"):
        Mount(tmp_path / name, "/out").option()


def test_only_the_commands_own_exit_code_is_returned(container):
    engine, image = container
    assert run_python(engine, image, "sys.exit(1)") == 1
    with pytest.raises(CannotTell, match="killed by signal 9"):
        run_python(engine, image, "import os; os.kill(os.getpid(), 9)")
    with pytest.raises(CannotTell, match="could not run the container"):
        engine.run("localhost/sealrun:absent", ["python"], mounts=[], network=False, environment={})


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_container_hides_its_secrets_and_ends_with_its_caller(container, tmp_path, how):
    engine, image = container
    program = f"""
import os, pathlib, signal
from bootstrap.engine import Mount, find_engine
signal.signal(signal.SIGINT, signal.default_int_handler)
command = ["python", "-c", "import os, time; print(os.uname().nodename, flush=True); time.sleep(60)"]
find_engine().run({image.reference!r}, command, mounts=[], network=False, environment=dict(A=input()))
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", program], cwd=ROOT, text=True, **pipes) as caller:
        print("a-secret-token", file=caller.stdin, flush=True)
        name = caller.stdout.readline().strip()
        assert "a-secret-token" not in engine.ask("inspect", name)
        caller.send_signal(how)
        deadline = time.monotonic() + 30
        while name in engine.ask("ps", "--all", "--quiet"):
            assert time.monotonic() < deadline
            time.sleep(0.2)


def test_https_works_by_host_name_with_the_hosts_network(container, tmp_path, capfd):
    engine, image = container
    make = ["openssl", "req", "-x509", "-newkey", "ed25519", "-noenc", "-config", "/dev/null"]
    make += ["-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost"]
    make += ["-keyout", "/keys/key", "-out", "/keys/certificate"]
    keys = [Mount(tmp_path, "/keys", writable=True)]
    assert engine.run(image.reference, make, mounts=keys, network=False, environment={}) == 0

    class Teapot(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(418)

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "certificate", tmp_path / "key")
    with HTTPServer(("127.0.0.1", 0), Teapot) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.handle_request, daemon=True).start()
        program = f"""
import certifi, requests, ssl
print(requests.get("https://localhost:{server.server_port}", verify="/keys/certificate").status_code)
print(len(ssl.create_default_context(cafile=certifi.where()).get_ca_certs()) > 50)
"""
        assert run_python(engine, image, program, mounts=keys, network=True) == 0
    assert capfd.readouterr().out.split() == ["418", "True"]


def test_without_an_engine_the_error_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.delenv("SEALRUN_ENGINE", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(CannotTell, match=r"(?s)podman is not installed.*Install podman"):
        find_engine()


def test_a_client_without_a_daemon_is_no_engine(monkeypatch, tmp_path):
    monkeypatch.setenv("SEALRUN_ENGINE", "Docker")
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent")
    with pytest.raises(CannotTell, match="no container engine answers"):
        find_engine()


def test_an_unknown_engine_is_refused(monkeypatch):
    monkeypatch.setenv("SEALRUN_ENGINE", "lxc")
    with pytest.raises(BadInput, match="podman or docker"):
        find_engine()


@pytest.mark.slow
def test_both_engines_give_one_receipt(docker_daemon, monkeypatch, capfd):
    program = """
from job.determinism import pin_process
pin_process()
import torch
from job.receipt.runtime import take_receipt
print(take_receipt(input()).digest(include_host=True))
"""
    fetch_inputs(ROOT)
    for name, value in docker_daemon.items():
        monkeypatch.setenv(name, value)
    for name in ENGINES:
        monkeypatch.setenv("SEALRUN_ENGINE", name)
        engine = require_engine()
        image = ensure_image(engine, ROOT)
        assert run_python(engine, image, program, stdin=image.identity.encode()) == 0
    under_podman, under_docker = capfd.readouterr().out.split()
    assert under_podman == under_docker
