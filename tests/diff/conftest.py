from typing import NamedTuple

import pytest

from attest.audit.diff.inputs import compare
from attest.audit.diff.topics import show_topics


class Shown(NamedTuple):
    differs: bool
    text: str
    topics: dict


@pytest.fixture
def diff(capsys):
    """What the terminal shows, and its indented lines by heading."""

    def diff(left, right, everything=False):
        capsys.readouterr()
        differs = show_topics(compare(str(left), str(right), everything), everything)
        text = capsys.readouterr().out
        *blocks, _ = (block.splitlines() for block in text.strip().split("\n\n"))
        return Shown(differs, text, {title: [line[2:] for line in lines] for title, *lines in blocks})

    return diff
