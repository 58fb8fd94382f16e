"""Copies of the files that define the image, and small stand-ins for its inputs."""

import hashlib
import io
import shutil
import zipfile

from bootstrap.image.lock import LOCK_PATH, Input, Lock
from bootstrap.image.store import place
from tests.support.shared import ROOT

STRANGER = 54321
"""A user and group ID with no entry in /etc/passwd."""
ANY_ID = "sha256:" + "0" * 64
PYTHON = "linux-64/python-3.11.9-0.conda"


def copy_source(folder):
    shutil.copytree(ROOT / "bootstrap", folder / "bootstrap", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("Dockerfile", "protocol.toml"):
        shutil.copy(ROOT / name, folder)
    return folder


def input_of(file, content):
    kind = "wheel" if file.endswith(".whl") else "conda"
    return Input(kind, file, hashlib.sha256(content).hexdigest(), len(content))


def write_lock(source, contents):
    inputs = tuple(input_of(file, content) for file, content in contents.items())
    (source / LOCK_PATH).write_bytes(Lock(ANY_ID, inputs).dump())
    return inputs


def fill_store(store, contents):
    for file, content in contents.items():
        path = place(store, input_of(file, content))
        path.parent.mkdir(parents=True)
        path.write_bytes(content)


def wheel(name, version, *requires, tag="py3-none-any"):
    """The file name and the bytes of an empty but valid wheel."""
    metadata = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}", "Provides-Extra: more"]
    files = {
        "METADATA": "\n".join(metadata + [f"Requires-Dist: {text}" for text in requires]),
        "WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
        "RECORD": "",
    }
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for file, text in files.items():
            archive.writestr(zipfile.ZipInfo(f"{name}-{version}.dist-info/{file}"), text)
    return f"{name}-{version}-{tag}.whl", content.getvalue()
