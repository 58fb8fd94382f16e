import io
import json
import random
import shutil
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from attest.audit.diff.bundles import compare_bundles
from attest.audit.diff.documents import compare_file
from attest.audit.diff.topics import MAX_LINE_LENGTH, as_line
from attest.bundle.files import read_folder
from bootstrap.errors import BadInput
from bootstrap.objects import Objects
from tests.support.author import attest
from tests.support.bundles import edit_json

EVIDENCE, RESULT = "studies/coins/evidence.npz", "studies/coins/result.json"


def change_evidence(bundle, change, save=np.savez):
    arrays = dict(np.load(io.BytesIO((bundle / EVIDENCE).read_bytes())))
    change(arrays)
    save(bundle / EVIDENCE, **arrays)


def change_source(bundle, folder, change):
    """Put a new commit into the bundle, as another freeze would."""

    def git(*arguments):
        identity = ["-c", "user.name=A", "-c", "user.email=a@example.invalid", "-c", "commit.gpgsign=false"]
        return subprocess.check_output(["git", *identity, *arguments], cwd=folder)

    commit = json.loads((bundle / "start.json").read_bytes())["commit"]
    Objects((bundle / "source/objects").read_bytes()).export(commit, folder)
    change(folder)
    for command in (["init", "-q"], ["add", "--all", "--force"], ["commit", "-qm", "Change"]):
        git(*command)
    (bundle / "source/objects").write_bytes(git("cat-file", "--batch", "--batch-all-objects"))
    edit_json(
        bundle / "start.json", lambda start: start.update(commit=git("rev-parse", "HEAD").decode().strip())
    )


def test_the_exit_codes(rehearsal_bundle, bundle):
    assert attest("diff", rehearsal_bundle, bundle).returncode == 0
    (bundle / "extra").touch()
    done = attest("diff", rehearsal_bundle, bundle)
    assert done.returncode == 1
    assert "  extra: only in B\n" in done.stdout
    done = attest("diff", bundle, bundle / "receipts/before.json")
    assert (done.returncode, done.stdout) == (2, "")
    assert "is a bundle, but" in done.stderr


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_a_changed_record_is_named_with_its_size(rehearsal_bundle, bundle, diff, save):
    change_evidence(bundle, lambda arrays: np.add.at(arrays["draw"], [2, 3], [0.25, 0.5]), save)
    topics = diff(rehearsal_bundle, bundle).topics
    assert list(topics) == ["Evidence"]
    (line,) = topics["Evidence"]
    assert line.startswith("coins: draw first differs at coin=c: ")
    assert line.endswith("by 0.25 (2 of 4 values differ, by at most 0.5)")


def test_a_flipped_bit_is_named_although_the_checksum_fails(rehearsal_bundle, bundle, diff):
    data = bytearray((bundle / EVIDENCE).read_bytes())
    data[data.index(np.load(io.BytesIO(data))["draw"][1].tobytes())] ^= 1
    (bundle / EVIDENCE).write_bytes(data)
    (bundle / RESULT).write_text("not JSON")
    topics = diff(rehearsal_bundle, bundle).topics
    assert "draw first differs at coin=b" in topics["Evidence"][0]
    assert topics["Decisions"] == ["coins: result.json cannot be read in B"]


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"draw": np.zeros(3)}, "draw: float64 (4,) != float64 (3,)"),
        ({"draw": np.full(4, np.nan)}, "against nan"),
        ({"draw": np.array([None] * 4)}, "B cannot be read"),
        ({"bonus": np.zeros(4)}, "bonus: only in B"),
        ({"axis.coin": np.array(list("abdc"))}, "label 3 is the first to differ: 'c' != 'd'"),
        ({"axis.coin": np.array(list("abc"))}, "axis.coin: 4 labels != 3 labels"),
    ],
)
def test_doctored_evidence_is_explained(rehearsal_bundle, bundle, diff, changes, said):
    change_evidence(bundle, lambda arrays: arrays.update(changes))
    assert said in diff(rehearsal_bundle, bundle).topics["Evidence"][0]


def test_what_matters_comes_before_what_always_differs(rehearsal_bundle, bundle, diff):
    edit_json(bundle / "start.json", lambda start: start.update(reservation="0", image="sha256:1"))
    edit_json(bundle / RESULT, lambda result: result["findings"].update(decision="edge"))
    edit_json(bundle / "receipts/after.json", lambda receipt: receipt["image"]["packages"].update(numpy="0"))
    change_evidence(bundle, lambda arrays: arrays["draw"].fill(0))
    shown = diff(rehearsal_bundle, bundle)
    assert list(shown.topics) == [
        "Decisions",
        "Evidence",
        "Image",
        "Receipts",
        "Result files",
        "Custody records",
    ]
    assert shown.topics["Decisions"][0].endswith('!= "edge"')
    assert shown.topics["Receipts"][0].startswith("receipts/after.json: image.packages.numpy: ")
    assert shown.topics["Custody records"] == ['start.json: image: null != "sha256:1" (and 1 more)']
    assert len(diff(rehearsal_bundle, bundle, everything=True).topics["Custody records"]) == 2


def test_source_differences_are_named_by_path(rehearsal_bundle, bundle, diff, tmp_path):
    def change(root):
        for name, old, new in [
            ("study.py", '">", 0.5', '">", 0.4'),
            ("protocol.toml", "coins-v1", "coins-v2"),
        ]:
            (root / name).write_text((root / name).read_text().replace(old, new))
        (root / "Makefile").chmod(0o755)
        (root / "job/pool.py").unlink()

    change_source(bundle, tmp_path / "source", change)
    mode, protocol, edited, removed = diff(rehearsal_bundle, bundle).topics["Source"]
    assert (mode, removed) == ("Makefile: mode 100644 != 100755", "job/pool.py: only in A")
    assert edited.startswith("study.py: first differs in line ")
    assert edited.endswith("0.4)'")
    assert protocol == 'protocol.toml: studies.coins.domain: "coins-v1" != "coins-v2"'


def test_a_git_object_that_was_edited_in_place_is_named_by_path(rehearsal_bundle, bundle, diff):
    objects = bundle / "source/objects"
    objects.write_bytes(objects.read_bytes().replace(b"coins in the purse", b"coins in the chest"))
    assert diff(rehearsal_bundle, bundle).topics["Source"][0].startswith("study.py: in B, the git object ")


def test_no_change_to_any_file_passes_as_the_same(rehearsal_bundle):
    files, chance = read_folder(rehearsal_bundle), random.Random(4)
    for name, content in files.items():
        flipped = bytearray(content)
        flipped[chance.randrange(len(content))] ^= 1
        rest = {other: data for other, data in files.items() if other != name}
        for changed in (rest, *(rest | {name: bytes(data)} for data in (flipped, content + b" ", b"[]"))):
            assert [line for topic in compare_bundles(files, changed, False) for line in topic.lines], name


def test_folders_of_studies_compare_too(rehearsal_bundle, bundle, diff):
    assert not diff(rehearsal_bundle / "studies", bundle / "studies").differs
    edit_json(bundle / RESULT, lambda result: result.update(seed="mine"))
    change_evidence(bundle, lambda arrays: arrays["draw"].fill(0))
    topics = diff(rehearsal_bundle / "studies/coins", bundle / "studies/coins").topics
    assert topics["Seeds and plans"][0].endswith('!= "mine"')
    assert topics["Evidence"][0].startswith("draw first differs at coin=a")
    shutil.rmtree(bundle / "studies/coins")
    assert diff(rehearsal_bundle, bundle).topics["Evidence"] == [f"{EVIDENCE}: only in A"]


def test_receipts_compare_by_field_whatever_their_layout(rehearsal_bundle, bundle, diff):
    before, after = rehearsal_bundle / "receipts/before.json", bundle / "receipts/after.json"
    edit_json(after, lambda receipt: None)
    assert not diff(before, after).differs
    edit_json(after, lambda receipt: receipt["host"].update(machine="abacus"))
    edit_json(after, lambda receipt: receipt["image"]["files"].update({f"/{n}": "0" for n in range(1020)}))
    topics = diff(before, after).topics
    assert list(topics) == ["Software", "Host"]
    assert topics["Software"][0] == 'image.files["/0"]: (absent) != "0"'
    assert topics["Software"][20:] == ["… and 1,000 more; --all shows them"]
    assert len(diff(before, after, everything=True).topics["Software"]) == 1020


@pytest.mark.parametrize(
    ("name", "problem"),
    [
        ("..", "Name .*bundle"),
        ("start.json", "not a runtime receipt"),
        ("signer.pem", "not a tar archive"),
        (EVIDENCE, "Name its folder"),
        ("no such file", "there is no file"),
    ],
)
def test_what_cannot_be_compared_is_refused(bundle, diff, name, problem):
    with pytest.raises(BadInput, match=problem):
        diff(bundle / name, bundle / name)


def test_a_name_cannot_fake_a_line_of_the_output_or_of_an_error(rehearsal_bundle, bundle, diff):
    name = "x\nSAME: everything.\x1b[2J\u2028"
    (bundle / name).touch()
    assert diff(rehearsal_bundle, bundle).topics == {
        "Other files": [r"x\nSAME: everything.\x1b[2J\u2028: only in B"]
    }
    (bundle / f"{name}link").symlink_to("start.json")
    with pytest.raises(BadInput, match="is a link") as refusal:
        diff(rehearsal_bundle, bundle)
    assert str(refusal.value).isprintable()


@given(st.text(), st.integers(0, 3000))
def test_any_text_becomes_one_short_line(text, padding):
    line = as_line(text + " " * padding + text + "x" * padding)
    assert line.isprintable()
    assert " " * 20 not in line
    assert len(line) <= 10 * MAX_LINE_LENGTH


def test_a_long_key_is_not_copied_for_each_value_below_it():
    left, right = (json.dumps({"k" * 100_000: [value] * 1000}).encode() for value in (0, 1))
    assert max(map(len, compare_file("a.json", left, right))) < 400


def test_json_that_would_exhaust_memory_is_compared_as_bytes():
    left, right = (json.dumps([value] * 2_000_001).encode() for value in (0, 1))
    (line,) = compare_file("a.json", left, right)
    assert "first differs in line 1" in line
    assert "over 2,000,000 values" in line
