"""Differences under headings, and how the terminal shows them."""

import re
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from attest.console import say

MAX_LINES = 20
MAX_LINE_LENGTH = 400


class Topic(NamedTuple):
    """One respect in which two things can differ. With no lines, they are the same in it."""

    title: str
    lines: Iterable[str]


def show_topics(topics: Iterable[Topic], everything: bool) -> bool:
    """Print the differences, and return whether there were any."""
    same, differing = [], []
    for title, lines in topics:
        rest = iter(lines)
        shown = list(islice(rest, None if everything else MAX_LINES))
        if not shown:
            same.append(title)
            continue
        differing.append(title)
        say()
        say(title[0].upper() + title[1:])
        for line in shown:
            say(f"  {as_line(line)}")
        if left_out := sum(1 for _ in rest):
            say(f"  … and {left_out:,} more; --all shows them")
    say()
    if differing and same:
        say(f"The same: {', '.join(same)}.")
    say(f"DIFFERENT: {', '.join(differing)}." if differing else f"SAME: {', '.join(same)}.")
    return bool(differing)


def as_line(text: str) -> str:
    """A stranger's text can neither break the line nor pad it until it wraps to a new one."""
    if len(text) > MAX_LINE_LENGTH:
        text = f"{text[: MAX_LINE_LENGTH // 2]}…{text[-MAX_LINE_LENGTH // 2 :]}"
    text = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
    return re.sub(" {13,}", lambda gap: f"({len(gap[0])} spaces)", text)


def in_brief(lines: Iterable[str]) -> list[str]:
    """The first line, with a count of the others."""
    rest = iter(lines)
    first = list(islice(rest, 1))
    more = sum(1 for _ in rest)
    return [f"{first[0]} (and {more:,} more)"] if more else first
