"""Whole builds, each from its own folder, at its own time, with its own umask and nothing cached.

The users who are not root then rehearse the whole ceremony in the image that they built.
"""

import os
import pwd
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from attest.bundle.opened import open_bundle
from attest.image.fetch import fetch_inputs
from bootstrap.errors import CheckFailed
from bootstrap.image.build import ensure_image
from bootstrap.image.lock import lock_of
from bootstrap.image.recipe import SCRIPT_PATH
from bootstrap.image.store import archive_inputs
from bootstrap.objects import write_files
from tests.image.sources import STRANGER
from tests.support.shared import ROOT, unavailable
from tests.support.study import study_files

pytestmark = pytest.mark.slow

BUILD_AND_USE = """
from pathlib import Path
from bootstrap.engine import Mount, find_engine
from bootstrap.image.build import ensure_image
engine = find_engine()
image = ensure_image(engine, Path(), [Path("../archive")], rebuild=True)
command = ["python", "-c", "import getpass, torch; open('/out/made', 'w').write(getpass.getuser())"]
mounts = [Mount(Path(), "/out", writable=True)]
code = engine.run(image.reference, command, mounts=mounts, network=False, environment={})
print(engine.name, image.identity, code)
"""


@contextmanager
def home_of(user):
    """A copy of the source with an archive of the inputs, and an empty cache."""
    fetch_inputs(ROOT)
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        source = home / "my study, 2"
        write_files(study_files(), source)
        archive_inputs(source, home / "archive")
        (home / "run").mkdir(0o700)
        for path in [home, *home.rglob("*")]:
            os.chown(path, user, -1)
        yield home, source


def check_build(engine, source, umask, variables, **identity):
    # Another user may be unable to reach this Python, so they take the system's, with our packages.
    python = shutil.which("python3", path=os.defpath) if identity else sys.executable
    cache = source.parent / "a cache"
    variables = variables | {"SEALRUN_ENGINE": engine, "SEALRUN_CACHE": str(cache)}

    def run(*arguments, **more):
        options = {"cwd": source, "env": variables | more, "umask": umask, **identity}
        return subprocess.run([python, *arguments], capture_output=True, text=True, **options)

    done = run("-c", BUILD_AND_USE)
    assert done.stdout.split() == [engine, lock_of(ROOT).image_id, "0"], done.stderr
    if identity:
        (source.parent / "archive").rename(cache / "inputs")
        done = run("-m", "attest", "rehearse", "--runner=container", PYTHONPATH=sysconfig.get_path("purelib"))
        assert done.returncode == 0, done.stderr
        assert open_bundle(source / "results/demo/bundle").origin.start.image == lock_of(ROOT).image_id
    assert {path.stat().st_uid for path in source.rglob("*")} == {identity.get("user", os.getuid())}


def test_podman_gives_the_committed_id():
    if not shutil.which("podman"):
        unavailable("podman is not installed")
    with home_of(os.getuid()) as (_, source):
        check_build("podman", source, 0o077, os.environ | {"TZ": "Asia/Tokyo"})


def test_docker_gives_the_committed_id_to_a_user_with_no_passwd_entry(docker_daemon):
    with pytest.raises(KeyError):
        pwd.getpwuid(STRANGER)
    with home_of(STRANGER) as (_, source):
        variables = docker_daemon | {"PATH": os.environ["PATH"]}
        check_build("docker", source, 0o027, variables, user=STRANGER, group=STRANGER, extra_groups=[])


def test_rootless_podman_gives_the_committed_id():
    users = [user for user in pwd.getpwall() if user.pw_name == "sealrun-rootless"]
    if os.geteuid() != 0 or not users:
        unavailable("this needs root and the user sealrun-rootless (.ci/setup --slow)")
    identity = {"user": users[0].pw_uid, "group": users[0].pw_gid, "extra_groups": []}
    with home_of(users[0].pw_uid) as (home, source):
        variables = {"PATH": "/usr/sbin:/usr/bin", "HOME": str(home), "XDG_RUNTIME_DIR": str(home / "run")}
        try:
            check_build("podman", source, 0o002, variables, **identity)
        finally:
            # Podman keeps a process that holds this user's namespace, and this ends it.
            subprocess.run(["podman", "system", "migrate"], env=variables, cwd=home, **identity)


def test_a_changed_script_gives_another_id_which_is_refused(engine, source):
    fetch_inputs(source)
    (source / SCRIPT_PATH).write_text("import tarfile; tarfile.open('/out/layer.tar', 'w').close()")
    with pytest.raises(CheckFailed, match="does not give the image") as refusal:
        ensure_image(engine, source)
    assert refusal.value.expected == lock_of(ROOT).image_id
    assert refusal.value.found.removeprefix("sha256:") not in engine.ask("images", "--no-trunc")
