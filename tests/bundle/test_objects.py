"""The reader of git objects agrees with git, and refuses what git would never write."""

from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bootstrap.errors import BadInput
from bootstrap.objects import Objects, object_id
from bootstrap.repository import Repository


class Forged:
    """Objects that have the right hashes, whatever is in them."""

    def __init__(self):
        self.batch = b""

    def add(self, kind, content):
        self.batch += f"{object_id(kind, content)} {kind} {len(content)}\n".encode() + content + b"\n"
        return object_id(kind, content)

    def tree(self, *entries):
        return self.add(
            "tree", b"".join(mode + b" " + name + b"\0" + bytes.fromhex(to) for mode, name, to in entries)
        )

    def files(self, tree):
        commit = self.add("commit", f"tree {tree}\nauthor x".encode())
        return Objects(self.batch).files(commit)


def test_an_export_has_the_committed_bytes_whatever_git_would_make_of_them(tmp_path):
    repository = Repository(tmp_path)
    repository.git("init", "--quiet")
    files = {
        ".gitattributes": b"* eol=crlf export-subst\nrun export-ignore\n",
        "a b/é.txt": b"$Format:%H$\n",
        "run": b"x\n",
    }
    for name, content in (files | {"__pycache__/study.cpython-311.pyc": b"doctored"}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    (tmp_path / "run").chmod(0o755)
    (tmp_path / "link").symlink_to("../elsewhere")
    repository.git("add", "--all", "--force")
    repository.git(
        "-c", "user.name=x", "-c", "user.email=x@example.org", "commit", "--no-gpg-sign", "-m", "x"
    )

    head, export = repository.head(), tmp_path / "export"
    repository.objects(head).export(head, export)
    exported = {
        str(path.relative_to(export)): path.read_bytes() for path in export.rglob("*") if path.is_file()
    }
    assert exported == files | {"link": b"../elsewhere"}
    assert (export / "run").stat().st_mode & 0o100


@pytest.mark.parametrize("name", [b"..", b".", b".git", b".GIT", b"a/b", b"/etc", b""])
def test_no_name_leaves_the_source(name):
    forged = Forged()
    with pytest.raises(BadInput, match="malformed"):
        forged.files(forged.tree((b"100644", name, forged.add("blob", b""))))


def test_repeated_names_bombs_and_damage_are_refused():
    forged = Forged()
    blob = forged.add("blob", b"x" * (1 << 20))
    with pytest.raises(BadInput, match="twice"):
        forged.files(forged.tree((b"100644", b"a", blob), (b"40000", b"a", forged.tree())))
    with pytest.raises(BadInput, match="MiB"):
        forged.files(forged.tree(*((b"100644", b"%d" % number, blob) for number in range(600))))
    deep = wide = forged.tree()
    for _ in range(30):
        wide = forged.tree((b"40000", b"a", wide), (b"40000", b"b", wide))
    with pytest.raises(BadInput, match="100,000"):
        forged.files(wide)
    for _ in range(70):
        deep = forged.tree((b"40000", b"a", deep))
    with pytest.raises(BadInput, match="deep"):
        forged.files(deep)
    with pytest.raises(BadInput, match="damaged"):
        Objects(forged.batch.replace(b"xx", b"xy", 1))


@given(st.binary(), st.binary(), st.binary())
def test_any_bytes_give_files_or_a_clear_error(batch, tree, commit):
    forged = Forged()
    with suppress(BadInput):
        assert Objects(batch).batch == b""
    with suppress(BadInput):
        assert forged.files(forged.add("tree", tree)) == {}
    name = forged.add("commit", commit)
    with pytest.raises(BadInput):
        Objects(forged.batch).parents(name)


@given(st.lists(st.tuples(st.integers(0, 200), st.binary(max_size=3)), min_size=1, max_size=3), st.booleans())
def test_a_nearly_right_tree_or_batch_gives_safe_paths_or_a_clear_error(edits, in_tree):
    def edited(data):
        for at, patch in edits:
            data = data[: at % len(data)] + patch + data[at % len(data) + 1 :]
        return data

    forged = Forged()
    blob = forged.add("blob", b"x")
    entries = [(b"100644", b".a", blob), (b"40000", b"b.", forged.tree((b"100755", b"c", blob)))]
    content = b"".join(mode + b" " + name + b"\0" + bytes.fromhex(to) for mode, name, to in entries)
    tree = forged.add("tree", edited(content) if in_tree else content)
    forged.batch = forged.batch if in_tree else edited(forged.batch)
    with suppress(BadInput):
        for path, content in forged.files(tree).items():
            assert {"", ".", ".."}.isdisjoint(path.split("/"))
            assert content == b"x"
