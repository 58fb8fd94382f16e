import gzip
import hashlib
import io
import json
import tarfile
import tracemalloc
import uuid

import pytest

from attest.audit.diff import layers
from bootstrap.engine import find_engine
from bootstrap.errors import BadInput, CannotTell
from tests.support.shared import unavailable

FOLDER = {"type": tarfile.DIRTYPE}
BASE = {"etc": FOLDER, "etc/a": b"one", "etc/b": b"two", "lib": {"type": tarfile.SYMTYPE, "linkname": "usr"}}


def tar(entries):
    """An entry is a file's content, or the fields of its header."""
    output = io.BytesIO()
    with tarfile.open(fileobj=output, mode="w") as archive:
        for name, entry in entries.items():
            header, content = tarfile.TarInfo(name), entry if isinstance(entry, bytes) else b""
            header.size = len(content)
            for field, value in (entry if isinstance(entry, dict) else {}).items():
                setattr(header, field, value)
            archive.addfile(header, io.BytesIO(content))
    return output.getvalue()


def digest(data):
    return "sha256:" + hashlib.sha256(data).hexdigest()


@pytest.fixture
def save(tmp_path):
    def save(*contents, oci=False, environment="A=1", tag=None):
        stack = [tar(entries) for entries in contents]
        configuration = {
            "architecture": "amd64",
            "os": "linux",
            "config": {"Env": [environment]},
            "rootfs": {"type": "layers", "diff_ids": [digest(layer) for layer in stack]},
        }
        blobs = [json.dumps(configuration).encode(), *(map(gzip.compress, stack) if oci else stack)]
        first, *rest = ({"digest": digest(blob)} for blob in blobs)
        manifest = json.dumps({"config": first, "layers": rest}).encode()
        names = ["blobs/" + digest(blob).replace(":", "/") for blob in (*blobs, manifest)]
        index = (
            {"index.json": {"manifests": [{"digest": digest(manifest)}]}}
            if oci
            else {"manifest.json": [{"Config": names[0], "Layers": names[1:-1], "RepoTags": tag and [tag]}]}
        )
        files = dict(zip(names, (*blobs, manifest), strict=True))
        path = tmp_path / uuid.uuid4().hex
        path.write_bytes(tar(files | {name: json.dumps(value).encode() for name, value in index.items()}))
        return path

    return save


def test_one_image_is_the_same_in_every_form(save, diff):
    docker, zipped = save(BASE), save(BASE)
    zipped.write_bytes(gzip.compress(zipped.read_bytes()))
    assert not diff(docker, save(BASE, oci=True)).differs
    assert not diff(docker, zipped).differs


def test_files_metadata_and_configuration_are_named(save, diff):
    changes = {"etc": FOLDER | {"mode": 0o700, "uid": 7, "mtime": 9}, "etc/a": b"uno", "bin": b""}
    changes["lib"] = BASE["lib"] | {"linkname": "opt"}
    topics = diff(save(BASE), save(BASE | changes, environment="A=2")).topics
    assert list(topics) == ["Image ID", "Files", "File metadata", "Configuration", "Layers"]
    assert [line.partition(":")[0] for line in topics["Files"]] == ["/etc/a", "/lib", "/bin"]
    assert digest(b"uno")[7:] in topics["Files"][0]
    assert topics["File metadata"] == [
        "/etc: mode 0644 != 0700",
        "/etc: owner 0:0 != 7:0",
        "/etc: modified at 0 != 9 (seconds since 1970)",
    ]
    assert topics["Configuration"][0] == 'config.Env[0]: "A=1" != "A=2"'


@pytest.mark.parametrize(
    ("upper", "remaining"),
    [
        ({"./etc/.wh.a": b""}, {"etc": FOLDER, "etc/b": b"two"}),
        ({".wh.etc": b""}, {}),
        ({"etc/c": b"new", "etc/.wh..wh..opq": b""}, {"etc": FOLDER, "etc/c": b"new"}),
        ({"etc": b"a file now"}, {"etc": b"a file now"}),
        ({"etc/b": {"type": tarfile.LNKTYPE, "linkname": "etc/a"}}, BASE | {"etc/b": b"one"}),
    ],
)
def test_layers_add_up_as_in_an_engine(save, diff, upper, remaining):
    topics = diff(save(BASE, upper), save(remaining | {"lib": BASE["lib"]})).topics
    assert list(topics) == ["Image ID", "Configuration", "Layers"]


def test_a_doctored_layer_under_the_same_id_is_found(save, diff):
    doctored = save(BASE)
    doctored.write_bytes(doctored.read_bytes().replace(b"two", b"owt"))
    topics = diff(save(BASE), doctored).topics
    assert list(topics) == ["Files", "Layers"]
    assert topics["Layers"][0].startswith("the layers of B are not those of its configuration")


def test_a_large_file_is_neither_held_in_memory_nor_extracted(save, diff, tmp_path):
    left, right = (save({"../escaped": bytes(size)}, oci=True) for size in (1, 24 << 20))
    tracemalloc.start()
    try:
        shown = diff(left, right)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert shown.topics["Files"][0].startswith("/escaped: 1 bytes")
    assert peak < 4 << 20
    assert set(tmp_path.iterdir()) == {left, right}


@pytest.mark.parametrize(
    ("members", "problem"),
    [
        ({"notes.txt": b""}, "neither manifest.json nor index.json"),
        ({"manifest.json": b"[{}, {}]"}, "holds 2 images"),
        ({"manifest.json": b'[{"Config": "../config.json"}]'}, "lacks ../config.json"),
        (
            {"manifest.json": b'[{"Config": "c", "Layers": ["l"]}]', "c": b"{}", "l": b"\x28\xb5\x2f\xfd"},
            "zstd",
        ),
        ({"manifest.json": {"type": tarfile.SYMTYPE, "linkname": "manifest.json"}}, "cannot be read"),
        ({"n" * (2 << 20): b""}, "over 1 MiB"),
    ],
)
def test_an_odd_archive_is_refused(save, diff, tmp_path, members, problem):
    (tmp_path / "odd.tar").write_bytes(tar(members))
    with pytest.raises(BadInput, match=problem):
        diff(save(BASE), tmp_path / "odd.tar")


@pytest.mark.parametrize("limit", ["MAX_ENTRIES", "MAX_CONTENT_BYTES", "MAX_NAME_TEXT", "MAX_PATH_LENGTH"])
def test_an_image_past_a_limit_is_refused(save, diff, monkeypatch, limit):
    monkeypatch.setattr(layers, limit, 3)
    with pytest.raises(BadInput, match=r"(is|are) over"):
        diff(save(BASE), save(BASE))


def test_an_image_in_the_engine_compares_by_name_or_id(save, diff, tmp_path, monkeypatch):
    try:
        engine = find_engine()
    except CannotTell as error:
        unavailable(error.problem)
    monkeypatch.setenv("SEALRUN_CACHE", str(tmp_path / "cache"))
    unique = uuid.uuid4().hex
    tag, files = f"localhost/sealrun-test:{unique}", BASE | {"unique": unique.encode()}
    archive = save(files, tag=tag)
    with pytest.raises(BadInput, match="holds no such image"):
        diff(tag, archive)
    engine.ask("load", f"--input={archive}")
    try:
        assert not diff(tag, archive).differs
        identity = engine.ask("image", "inspect", "--format={{.Id}}", tag)
        assert diff(identity, save(files | {"more": b""})).topics["Files"] == ["/more: only in B"]
    finally:
        engine.ask("rmi", tag)
    assert not list((tmp_path / "cache").iterdir())
