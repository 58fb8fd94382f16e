from hypothesis import given
from hypothesis import strategies as st

from attest.differences import ABSENT, Difference, differences
from attest.records import canonical

JSON = st.recursive(
    st.sampled_from([None, True, False, 0, 1, 1.0, 0.5, "", "1"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=4,
)


def test_each_differing_field_is_named_in_order():
    a = {"image": {"files": {"/lib/a.so": "1", "same": "2"}, "id": None}, "list": [1, True]}
    b = {"image": {"files": {"/lib/a.so": "3", "same": "2"}}, "list": [1.0, 1, {"a": 1}]}
    assert list(map(str, differences(a, b))) == [
        'image.files["/lib/a.so"]: "1" != "3"',
        "image.id: null != (absent)",
        "list[1]: true != 1",
        "list[2]: (absent) != (an object of 1)",
    ]
    assert list(differences(a, b))[1] == Difference("image.id", None, ABSENT)


@given(JSON, JSON)
def test_values_differ_exactly_when_their_canonical_bytes_do(a, b):
    assert any(differences(a, b)) == (canonical(a) != canonical(b))


def test_long_text_is_cut_and_deep_nesting_is_no_trouble():
    a, b = "x" * 10_000, "y"
    assert len(str(next(differences(a, b)))) < 110
    for _ in range(3000):
        a, b = [a], [b]
    assert [found.right for found in differences(a, b)] == ["y"]
