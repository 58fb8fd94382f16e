"""The board of a seed: distinct worlds in four splits, each read back from its renderings."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import count, product
from typing import Literal, NamedTuple

from attest.records import sha256
from bootstrap.errors import CheckFailed
from job.studies.qfcr.families import FAMILIES, draw_machine, random_from
from job.studies.qfcr.machine import Fault, Machine, canonical_form, deep_faults
from job.studies.qfcr.rendering import Described, Style, draw_keys, parse, render

SplitName = Literal["train", "mechanics", "development", "confirmation"]

STYLES = tuple(Style(*choices) for choices in product((False, True), repeat=3))
_EVEN = tuple(style for style in STYLES if sum(style) % 2 == 0)
_ODD = tuple(style for style in STYLES if sum(style) % 2 == 1)


class Split(NamedTuple):
    families: int
    """How many of the families, from the first, take turns."""
    styles: tuple[Style, ...]


SPLITS: Mapping[SplitName, Split] = {
    "train": Split(3, _EVEN),
    "mechanics": Split(6, STYLES),
    "development": Split(4, _ODD[:3]),
    "confirmation": Split(6, _ODD[3:]),
}


class World(NamedTuple):
    id: str
    split: str
    family: str
    machine: Machine
    renderings: int
    faults: tuple[Fault, ...]


def build_board(seed: str, worlds: Mapping[SplitName, int]) -> list[World]:
    return read_board(render_board(seed, worlds))


def render_board(seed: str, worlds: Mapping[SplitName, int]) -> Iterator[str]:
    """Every rendering of every world. `random-s8` has billions of forms, so skipping repeats always ends."""
    seen: set[str] = set()
    for name, split in SPLITS.items():
        attempts, kept = count(), 0
        while kept < worlds.get(name, 0):
            attempt = next(attempts)
            family = FAMILIES[attempt % split.families]
            random = random_from(seed, "machine", name, str(attempt), family.name)
            machine = draw_machine(family, random)
            if (form := sha256(canonical_form(machine).encode())) in seen:
                continue
            seen.add(form)
            world = Described(f"{name}-{kept:08d}-{form[:16]}", name, family.name, machine)
            kept += 1
            keys = draw_keys(random)
            for style in split.styles:
                yield render(world, keys, style, random)


def read_board(renderings: Iterable[str]) -> list[World]:
    """The worlds in order of id, each from renderings that all agree."""
    worlds: dict[str, Described] = {}
    copies: dict[str, int] = {}
    for world in map(parse, renderings):
        if (first := worlds.setdefault(world.id, world)) != world:
            raise CheckFailed("board", f"the renderings of {world.id} disagree", expected=first, found=world)
        copies[world.id] = copies.get(world.id, 0) + 1
    return [World(*world, copies[world.id], deep_faults(world.machine)) for world in sorted(worlds.values())]
