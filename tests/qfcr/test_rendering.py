from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bootstrap.errors import BadInput
from job.studies.qfcr.board import STYLES
from job.studies.qfcr.families import FAMILIES, draw_machine
from job.studies.qfcr.machine import BALANCED, IDENTITY, Machine
from job.studies.qfcr.rendering import MAX_LENGTH, Described, Style, draw_keys, parse, render

WORLD = Described(
    "train-00000000-0123456789abcdef", "train", "random-s8", draw_machine(FAMILIES[0], Random(0))
)
TEXTS = [render(WORLD, draw_keys(Random(0)), style, Random(0)) for style in STYLES]

machines = st.builds(
    Machine,
    st.tuples(*[st.permutations(IDENTITY).map(tuple)] * 3),
    st.tuples(*[st.permutations(BALANCED).map(tuple)] * 2),
)
keys = st.lists(st.integers(1, 2**64 - 1), min_size=13, max_size=13, unique=True)


@given(machines, keys, st.integers())
def test_every_style_round_trips(machine, keys, seed):
    world = WORLD._replace(machine=machine)
    for style in STYLES:
        assert parse(render(world, keys, style, Random(seed))) == world


def test_the_styles_differ_and_each_leaves_out_a_cell_of_each_row():
    assert len(set(TEXTS)) == 8
    assert {(text.count("move "), text.count("see ")) for text in TEXTS} == {(3 * 7, 2 * 7)}


def test_keys_are_distinct_and_not_zero():
    class Repetitive(Random):
        draws = iter([0, 5, 5, *range(20)])

        def getrandbits(self, bits):
            return next(self.draws)

    assert sorted(draw_keys(Repetitive())) == list(range(1, 14))


def plain_lines():
    """Keys 1 to 8 are the states, 9 to 11 the actions, and 12 and 13 the observers."""
    lines = render(WORLD, range(1, 14), Style(False, False, True), Random(0)).splitlines()
    return lines[:14] + sorted(lines[14:])


def with_value_of(line, other):
    return " ".join([*line.split()[:-1], other.split()[-1]])


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda lines: [], "needs 1 world record, and has 0"),
        (lambda lines: [*lines, lines[0]], "needs 1 world record, and has 2"),
        (lambda lines: ["world 2 a b c", *lines[1:]], "version is '2'"),
        (lambda lines: [*lines, "jump 1 2"], "'jump 1 2' is not a record"),
        (lambda lines: [*lines, "state"], "'state' is not a record"),
        (lambda lines: [*lines, "state name=1"], "is not a record"),
        (lambda lines: [*lines, "state 99"], "needs 8 state records, and has 9"),
        (lambda lines: [lines[0], "state 0x0", *lines[2:]], "not a non-zero 64-bit key"),
        (lambda lines: [lines[0], f"state {2**64}", *lines[2:]], "not a non-zero 64-bit key"),
        (lambda lines: [lines[0], "state ١", *lines[2:]], "not a non-zero 64-bit key"),
        (lambda lines: [lines[0], "state 0x9", *lines[2:]], "a key names two things"),
        (lambda lines: [lines[0], "state 2", *lines[2:]], "a key names two things"),
        (lambda lines: [*lines, "move 12 1 2"], "undeclared"),
        (lambda lines: [*lines, "see 12 1 4"], "undeclared"),
        (lambda lines: [*lines, lines[-1]], "is repeated"),
        (lambda lines: lines[:-1], "needs 7 cells, and has 6"),
        (lambda lines: [*lines[:14], with_value_of(*lines[14:16]), *lines[15:]], "uses a value too often"),
        (lambda lines: [*lines[:-3], *(line[:-1] + "0" for line in lines[-3:])], "uses a value too often"),
        (lambda lines: ["x" * (MAX_LENGTH + 1)], "longer than"),
    ],
)
def test_damage_is_named(damage, cause):
    with pytest.raises(BadInput, match=cause):
        parse("\n".join(damage(plain_lines())))


@st.composite
def spliced(draw):
    text = draw(st.sampled_from(TEXTS))
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(text)))
        insert = draw(st.text("0123x =()\n", max_size=3) | st.text(max_size=3))
        text = text[:start] + insert + text[start + draw(st.integers(0, 3) | st.integers(0, 200)) :]
    return text


@settings(max_examples=400)
@given(spliced() | st.text())
def test_any_text_gives_a_lawful_machine_or_a_clear_error(text):
    try:
        machine = parse(text).machine
    except BadInput as error:
        message = error.problem
    else:
        assert [tuple(sorted(row)) for table in machine for row in table] == [IDENTITY] * 3 + [BALANCED] * 2
        return
    assert message.startswith("a rendering cannot be read: ")
    assert len(message) < 1000
