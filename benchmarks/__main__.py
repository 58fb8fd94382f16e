"""Times Sealrun's features, and prints a Markdown table."""

import argparse
import os
import platform
import secrets
import sys
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.cases import Case, all_cases
from benchmarks.measure import Failed, Skipped, Usage
from benchmarks.workspace import Workspace
from job.determinism import first_processor

COLUMNS = ("Case", "Size", "CPU s", "Wall s", "Peak MB", "Oracle ÷ CPU", "Note")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "names", nargs="*", help="a case, a feature such as qfcr, or a pattern such as '*/python'"
    )
    parser.add_argument("--heavy", action="store_true", help="add the cases that take minutes or gigabytes")
    parser.add_argument("--repeat", type=int, default=1, metavar="N", help="give the median of N runs")
    parser.add_argument("--seed", type=int, default=secrets.randbits(32), help="[default: a new one]")
    parser.add_argument("--list", action="store_true", help="only name the cases")
    options = parser.parse_args()
    if options.repeat < 1 or options.seed < 0:
        parser.error("--repeat starts at 1, and --seed at 0")
    cases = choose(options.names, options.heavy or options.list)
    if unknown := [name for name in options.names if not choose([name], options.heavy or options.list)]:
        parser.error(f"no case matches {', '.join(unknown)}; see --list and --heavy")
    if options.list:
        print("\n".join(f"{case.name:30}{case.size:22}{'heavy' * case.heavy}".rstrip() for case in cases))
        return 0
    print(f"{hardware()} Seed {options.seed}; the median of {options.repeat}.\n")
    print(_line(COLUMNS), _line(["---", "---", *["---:"] * 4, "---"]), sep="\n", flush=True)
    with TemporaryDirectory(prefix="sealrun-bench-") as folder:
        return report(cases, Workspace(Path(folder), str(options.seed)), options.repeat)


def choose(names: Sequence[str], heavy: bool) -> list[Case]:
    """A heavy case also runs if it is named in full."""
    return [
        case
        for case in all_cases()
        if case.name in names
        or (
            (heavy or not case.heavy)
            and any(
                fnmatchcase(case.name, name) or case.name.startswith(f"{name}/") for name in names or ["*"]
            )
        )
    ]


def report(cases: Sequence[Case], space: Workspace, repeat: int) -> int:
    """Print a row for each case, and return the exit code."""
    measured: dict[str, Usage] = {}
    code = 0
    for case in cases:
        try:
            usage = measured[case.name] = Usage.median([case.run(space) for _ in range(repeat)])
            cells = [*map(_figure, (usage.cpu, usage.wall, usage.memory, _ratio(case, measured))), usage.note]
        except Skipped as reason:
            cells = [*[""] * 4, f"skipped: {reason}"]
        except Failed as error:
            print(f"{case.name} failed with {error}", file=sys.stderr)
            cells, code = [*[""] * 4, "FAILED"], 1
        print(_line([f"`{case.name}`", case.size, *cells]), flush=True)
    return code


def hardware() -> str:
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 1e9
    return (
        f"{first_processor().get('model name', platform.machine())}, {len(os.sched_getaffinity(0))} cores, "
        f"{memory:.0f} GB, Python {platform.python_version()}, load {os.getloadavg()[0]:.1f} at the start."
    )


def _ratio(case: Case, measured: Mapping[str, Usage]) -> float | None:
    oracle, own = measured.get(case.oracle), measured[case.name]
    return oracle.cpu / own.cpu if oracle and oracle.cpu and own.cpu else None


def _figure(value: float | None) -> str:
    return "" if value is None else f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def _line(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    sys.exit(main())
