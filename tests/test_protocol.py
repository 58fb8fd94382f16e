"""`protocol.toml` as people save and mistype it."""

from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from attest.custody.nist import GENUINE_CERTIFICATES
from attest.protocol import parse_protocol
from bootstrap.errors import BadInput
from tests.support.shared import ROOT

TEXT = (ROOT / "protocol.toml").read_text()
PIN = GENUINE_CERTIFICATES[-1]


@pytest.mark.parametrize(
    "saved",
    ["\ufeff" + TEXT, TEXT.replace("\n", "\r\n"), TEXT.replace(PIN, PIN.upper()), f"\n\n{TEXT}\n\n"],
    ids=range(4),
)
def test_an_editors_habits_change_nothing(saved):
    assert saved != TEXT
    assert parse_protocol(saved.encode()) == parse_protocol(TEXT.encode())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("version = 1", "version = 2", "version"),
        ("version = 1", "version = ", "line 2"),
        ("branch =", "brunch =", "brunch"),
        ('"main"', '"--upload-pack=x"', "plain branch name"),
        ('repository = ""', 'repository = "https://example.org/a/b"', "owner/name"),
        ('repository = ""', 'repository = "a/.."', "owner/name"),
        ("[studies.qfcr", '[studies."../x"', "letters, digits"),
        ("sealrun-retention-coverage-v1", "efc-qfcr-fresh-oracle-v2", "share a domain"),
        (":Coverage", "", "module:Class"),
        ('coverage-v1"', 'coverage-v1"\ninputs.x.path = "a/../../key.pem"', "inside the repository"),
        (
            'coverage-v1"',
            f'coverage-v1"\n[freeze]\nanchor = "{"a" * 40}"\npaths = []',
            "names its repository",
        ),
    ],
)
def test_a_mistake_is_named(old, new, message):
    with pytest.raises(BadInput, match=message):
        parse_protocol(TEXT.replace(old, new).encode())


@given(st.integers(0, len(TEXT)), st.integers(0, 20), st.binary(max_size=10))
def test_any_edit_gives_a_protocol_or_a_clear_error(at, cut, inserted):
    with suppress(BadInput):
        assert parse_protocol(TEXT.encode()[:at] + inserted + TEXT.encode()[at + cut :]).studies
