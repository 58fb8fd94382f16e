import json
from itertools import product
from random import Random

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from bootstrap.errors import CheckFailed
from job.studies.qfcr import board, families
from job.studies.qfcr.board import SPLITS, STYLES, build_board, read_board, render_board
from job.studies.qfcr.families import FAMILIES, Family, draw_machine
from job.studies.qfcr.machine import IDENTITY, Machine, canonical_form, deep_faults
from job.studies.qfcr.recoding import UNCHANGED, Recoding
from job.studies.qfcr.rendering import draw_keys, parse, render

machines = st.builds(draw_machine, st.sampled_from(FAMILIES), st.integers(0, 10**6).map(Random))
recodings = st.builds(Recoding, *(st.permutations(same).map(tuple) for same in UNCHANGED))


def answers_after(machine, state, word):
    for action in word:
        state = machine.transitions[action][state]
    return [row[state] for row in machine.observations]


# Nearly all drawn machines tell their states apart within two actions. This ring takes up to six.
RING = Machine(((1, 2, 3, 4, 5, 6, 7, 0), IDENTITY, IDENTITY), ((1, 0, 0, 0, 0, 0, 0, 0), (0,) * 8))


@given(machines)
@example(RING)
def test_deep_faults_follow_their_definition(machine):
    words = [word for length in range(4) for word in product(range(3), repeat=length)]
    seen = [[answers_after(machine, state, word) for word in words] for state in range(8)]
    expected = []
    for action, state, wrong in product(range(3), range(8), range(8)):
        correct = machine.transitions[action][state]
        if seen[wrong][0] == seen[correct][0] and seen[wrong] != seen[correct]:
            expected.append((action, state, wrong))
    assert list(deep_faults(machine)) == expected


@given(machines, recodings)
def test_relabelling_keeps_the_canonical_form_and_moves_the_faults(machine, recoding):
    recoded = recoding.machine(machine)
    assert canonical_form(recoded) == canonical_form(machine)
    assert list(deep_faults(recoded)) == sorted(map(recoding.fault, deep_faults(machine)))
    assert list(json.loads(canonical_form(machine))) == ["observations", "transitions"]


@given(machines, recodings)
def test_recoded_tables_are_restored(machine, recoding):
    transitions, observations = map(np.array, recoding.machine(machine))
    recoding.restore(transitions, observations)
    assert np.array_equal(transitions, machine.transitions)
    assert np.array_equal(observations, machine.observations)


def test_a_known_recoding():
    recoding = Recoding.of_world("confirmation-00000004-9de3dfaadc7e055a")
    assert ["".join(map(str, part)) for part in recoding] == ["34016725", "021", "10", "1230"]


def test_no_part_of_a_recoding_is_the_identity():
    for number in range(200):
        assert all(map(tuple.__ne__, Recoding.of_world(str(number)), UNCHANGED))


def test_a_repeated_form_is_skipped_across_splits(monkeypatch):
    a, b, c = (draw_machine(FAMILIES[0], Random(number)) for number in range(3))
    disguised = Recoding.of_world("disguise").machine(a)
    attempts = iter([a, disguised, b, b, disguised, c])
    monkeypatch.setattr(board, "draw_machine", lambda family, random: next(attempts))
    worlds = build_board("seed", {"train": 2, "mechanics": 1})
    assert [(world.id[:-17], world.family, world.machine) for world in worlds] == [
        ("mechanics-00000000", "dihedral-vertices", c),
        ("train-00000000", "random-s8", a),
        ("train-00000001", "dihedral-vertices", b),
    ]


def test_families_that_run_out_leave_their_turns_to_the_first(monkeypatch):
    def draw(family, random):
        return draw_machine(family, random if family.name == "random-s8" else Random(0))

    monkeypatch.setattr(board, "draw_machine", draw)
    found = [world.family for world in build_board("seed", {"train": 9})]
    assert found == [family.name for family in FAMILIES[:3]] + ["random-s8"] * 6


def test_drawing_gives_up(monkeypatch):
    monkeypatch.setattr(families, "MAX_TRIES", 20)
    with pytest.raises(CheckFailed, match="20 tries gave no actions of the family cyclic"):
        draw_machine(Family("cyclic", ("12345670",)), Random(0))


def test_the_splits_share_out_the_styles():
    assert len(set(STYLES)) == len(SPLITS["mechanics"].styles) == 8
    assert [sum(style) % 2 for style in SPLITS["train"].styles] == [0] * 4
    held_out = [*SPLITS["development"].styles, *SPLITS["confirmation"].styles]
    assert held_out == [style for style in STYLES if sum(style) % 2]


@pytest.mark.parametrize("field", ["machine", "split", "family"])
def test_renderings_of_one_world_must_agree(field):
    texts = list(render_board("seed", {"train": 1}))
    other = {"machine": draw_machine(FAMILIES[0], Random(0)), "split": "mechanics", "family": "other"}
    altered = parse(texts[0])._replace(**{field: other[field]})
    assert read_board(texts)[0].renderings == 4
    with pytest.raises(CheckFailed, match=r"renderings of train-00000000-\w+ disagree"):
        read_board([*texts, render(altered, draw_keys(Random(0)), STYLES[0], Random(0))])
