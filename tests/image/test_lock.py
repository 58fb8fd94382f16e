import json
from contextlib import suppress

import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator
from hypothesis import given
from hypothesis import strategies as st
from packageurl import PackageURL

from attest.image.requirements import uncovered
from attest.image.sbom import bill_of_materials
from bootstrap.errors import BadInput
from bootstrap.image.lock import LOCK_PATH, Lock, lock_of, read_lock
from bootstrap.image.wheels import BASE_WHEELS, protocol_wheels
from tests.image.sources import ANY_ID, PYTHON, input_of
from tests.support.shared import ROOT

ENTRY = {"kind": "wheel", "file": "one-1.0-py3-none-any.whl", "sha256": "0" * 64, "size": 1}
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=4,
)


def document(**changes):
    return json.dumps({"version": 1, "image_id": ANY_ID, "inputs": [ENTRY]} | changes).encode()


def test_the_committed_lock_covers_the_project_and_names_no_registry():
    text = (ROOT / LOCK_PATH).read_text()
    assert read_lock(text.encode()).dump().decode() == text
    assert "://" not in text
    assert uncovered(lock_of(ROOT), [*BASE_WHEELS, *protocol_wheels(ROOT)]) == []


@pytest.mark.parametrize(
    "change",
    [
        {"file": "../one-1.0-py3-none-any.whl"},
        {"file": "-r-1.0-py3-none-any.whl"},
        {"file": "one-1.0 --pre-py3-none-any.whl"},
        {"file": "one-1.0-py3-none-any.whl\n"},
        {"file": "one-1.0.tar.gz"},
        {"kind": "conda", "file": "../other/linux-64/one-1-0.conda"},
        {"kind": "sdist"},
        {"sha256": "../" + "0" * 61},
        {"size": -1},
        {"size": 1.5},
        {"size": "1"},
        {"url": "http://localhost/"},
    ],
)
def test_an_entry_that_is_more_than_a_name_is_refused(change):
    assert read_lock(document()).wheels() == {"one": "1.0"}
    with pytest.raises(BadInput, match="is not a lock"):
        read_lock(document(inputs=[ENTRY | change]))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (document(version=2), "unknown version"),
        (document(image_id="latest"), "not a SHA-256"),
        (document(inputs=[ENTRY, ENTRY]), "repeats a file"),
        (b"[" * 100_000, "is not a lock"),
    ],
    ids=["version", "id", "repeat", "nesting"],
)
def test_a_malformed_lock_is_refused(data, message):
    with pytest.raises(BadInput, match=message):
        read_lock(data)


@given(st.sampled_from(["version", "image_id", "inputs", *ENTRY]), JSON)
def test_any_value_gives_a_usable_lock_or_a_clear_error(field, value):
    data = document(inputs=[ENTRY | {field: value}]) if field in ENTRY else document(**{field: value})
    with suppress(BadInput):
        lock = read_lock(data)
        assert read_lock(lock.dump()) == lock


def test_uncovered_requirements_are_judged_for_the_image():
    files = [PYTHON, "scikit_learn-1.5.0-py3-none-any.whl", "torch-2.13.0+cpu-py3-none-any.whl"]
    lock = Lock(ANY_ID, tuple(input_of(file, b"") for file in files))
    met = ["Scikit.Learn>=1.5", "torch==2.13.0+cpu", "tomli; python_version < '3.11'"]
    unmet = ["scikit-learn>=1.6", "scipy", "six; python_version == '3.11'"]
    assert uncovered(lock, met + unmet) == unmet


@pytest.mark.parametrize("text", ["--pre", "./folder", "one @ http://localhost/one.whl", "one two"])
def test_only_names_and_versions_are_requirements(text):
    with pytest.raises(BadInput, match="Write a name from PyPI"):
        uncovered(lock_of(ROOT), [text])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[image]\nwheels = ["Torch>=2"]', "CUDA build"),
        ('[image]\nwheels = "scipy"', "not a list"),
        ("[image", "not valid TOML"),
    ],
)
def test_bad_wheels_in_the_protocol_are_explained(tmp_path, text, message):
    (tmp_path / "protocol.toml").write_text(text)
    with pytest.raises(BadInput, match=message):
        protocol_wheels(tmp_path)


def test_the_bill_of_materials_is_valid_complete_and_independent_of_order():
    lock = lock_of(ROOT)
    bill = bill_of_materials(lock)
    assert JsonStrictValidator(SchemaVersion.V1_6).validate_str(bill.decode()) is None
    assert bill == bill_of_materials(Lock(lock.image_id, lock.inputs[::-1]))
    components = json.loads(bill)["components"]
    assert {part["hashes"][0]["content"] for part in components} == {item.sha256 for item in lock.inputs}
    for part in components:
        url = PackageURL.from_string(part["purl"])
        assert (url.name, url.version) == (part["name"], part["version"])
