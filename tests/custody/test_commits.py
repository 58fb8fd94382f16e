"""C2 to C4 on real git commits, one change at a time."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from attest.custody.authorization import verify_authorization
from attest.custody.commits import verify_registration, verify_source
from attest.records import canonical
from bootstrap.errors import CheckFailed

SOURCE = "a" * 40
FIELDS = {
    "version": 1,
    "source_commit": SOURCE,
    "pulse": {"beacon": "nist", "chain": 2, "index": 1862119},
    "delay_seconds": 21600,
    "receipt_sha256": "b" * 64,
}
GOOD = canonical(FIELDS)
RECEIPT = {"receipt_sha256": "0" * 64}


def fails(author, verify, message):
    head = author.git("rev-parse", "HEAD")
    with pytest.raises(CheckFailed, match=message):
        verify(author.steps.repository.objects(head), head)


def test_c2(author):
    fails(author, verify_source, "C2 failed: commit .* was not frozen")
    author.write_freeze(paths=["protocol.toml", "study.py"])
    author.commit()
    fails(author, verify_source, "C2 failed: .* exactly the frozen paths")
    author.commit()
    fails(author, verify_source, "C2 failed: the anchor is not")

    author.git("reset", "--hard", author.anchor)
    author.write_freeze()
    (author.root / "study.py").chmod(0o755)
    author.commit()
    fails(author, verify_source, "C2 failed: .* exactly the frozen paths")

    author.git("reset", "--hard", author.anchor)
    author.write_freeze(paths=["protocol.toml", "authorization.json"])
    author.commit(**{"authorization.json": "{}"})
    fails(author, verify_source, "C2 failed: the source commit holds authorization.json")


def test_c3(author):
    author.freeze()
    author.authorize(**RECEIPT)
    objects = author.steps.repository.objects(author.authorization)
    assert verify_registration(objects, author.authorization).chain.commits == (
        author.anchor,
        author.source,
        author.authorization,
    )

    author.git("rm", "--quiet", "authorization.json")
    author.commit()
    fails(author, verify_registration, "C3 failed: .* does not just add")
    merge = author.git("commit-tree", "-m", "Merge", "-p", author.source, "-p", author.anchor, "HEAD^^{tree}")
    author.git("reset", "--hard", merge)
    fails(author, verify_registration, "C3 failed: .* exactly one parent")


def test_c4_accepts_the_canonical_file():
    assert verify_authorization(GOOD, SOURCE).pulse.index == 1862119


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (GOOD + b"\n", "not canonical"),
        (json.dumps(FIELDS).encode(), "not canonical"),
        (GOOD.replace(b'"version":1', b'"version":1.0'), "not canonical|version"),
        (GOOD.replace(b"{", b'{"version":1,', 1), "repeated"),
        (GOOD + b" " * 5000, "over 4096 bytes"),
        (canonical(FIELDS | {"certificate": "c" * 128}), "certificate"),
        (canonical(FIELDS | {"pulse": FIELDS["pulse"] | {"public_key": "00"}}), "public_key"),
        (canonical(FIELDS | {"pulse": {"beacon": "nist", "chain": 2}}), "index"),
        (canonical(FIELDS | {"source_commit": "c" * 40}), "another source commit"),
        (canonical(FIELDS | {"delay_seconds": 21599}), "too short"),
        (canonical(FIELDS | {"delay_seconds": "21600"}), "delay_seconds"),
        (canonical(FIELDS | {"receipt_sha256": ""}), "receipt_sha256"),
        (canonical(FIELDS | {"version": 2}), "version"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_c4_refuses(data, message):
    with pytest.raises(CheckFailed, match=f"C4 failed: .*({message})"):
        verify_authorization(data, SOURCE)


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters()),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=5,
)
one_field_changed = st.one_of(
    st.builds(lambda key, value: FIELDS | {key: value}, st.sampled_from(sorted(FIELDS)), json_values),
    st.builds(
        lambda key, value: FIELDS | {"pulse": FIELDS["pulse"] | {key: value}},
        st.sampled_from(["chain", "index"]),
        json_values,
    ),
).map(lambda fields: json.dumps(fields, sort_keys=True, separators=(",", ":")).encode())


@given(st.binary() | one_field_changed)
def test_any_authorization_is_exact_or_fails_c4(data):
    try:
        outcome = canonical(verify_authorization(data, SOURCE))
    except CheckFailed as failure:
        outcome = failure.check
    assert outcome in (data, "C4")
