"""Every case: a feature, through one interface, at one size."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from benchmarks.measure import Usage
from benchmarks.workspace import CELLS, REPLICATES, ROOT, SCORES, WORLDS, Workspace, board_plan

ROWS = 1_000_000
FIT_ROWS = 100_000
STARTER_BOARDS = 100
BOARDS = 4


@dataclass(frozen=True)
class Case:
    name: str
    size: str
    run: Callable[[Workspace], Usage]
    oracle: str = ""
    """The case that does the same work plainly."""
    heavy: bool = False


def all_cases() -> list[Case]:
    """Each case at ten times the usual size follows its usual one."""
    cases = list(_of_one_size())
    for usual, large in zip(_scalable(1), _scalable(10), strict=True):
        cases += [
            usual,
            replace(large, name=f"{large.name}-x10", oracle=large.oracle and f"{large.oracle}-x10"),
        ]
    huge = partial(_estimate, 100 * ROWS, "parquet")
    return [*cases, Case("estimate/parquet-x100", f"{100 * ROWS:,} rows", huge, heavy=True)]


def _of_one_size() -> Iterator[Case]:
    yield Case("help/attest", "", lambda space: space.command("attest", "--help"))
    yield Case("help/job", "", lambda space: space.command("job", "--help"))
    yield Case("init/cli", "", lambda space: space.command("attest", "init", space.fresh("study")))
    yield Case("image/build", "inputs cached", _build_image, heavy=True)
    yield Case("image/reuse", "", _image_again)
    yield Case("receipt/python", "", lambda space: space.call("library.receipt", None))
    yield Case(
        "receipt/container", "", lambda space: space.call("elsewhere.receipt_in_container", space.image)
    )


def _scalable(scale: int) -> Iterator[Case]:
    yield from _studies(scale)
    yield from _tables(scale)
    yield from _power(scale)
    yield from _ceremony(scale)


def _studies(scale: int) -> Iterator[Case]:
    large = scale > 1
    size, oracle = f"{sum(WORLDS.values()) * scale:,} worlds", "qfcr/oracle"
    yield Case(oracle, size, _python("oracles.qfcr", scale))
    yield Case("qfcr/cli", size, partial(_qfcr, scale, 1), oracle)
    yield Case("qfcr/cli-2-workers", size, partial(_qfcr, scale, 2), oracle, large)
    yield Case("qfcr/python", size, _python("library.qfcr", scale), oracle, large)
    yield Case("qfcr/container", size, partial(_qfcr_in_container, scale), oracle, large)

    size, oracle = f"{REPLICATES * scale:,} replicates", "coverage/oracle"
    yield Case(f"{oracle}-wald", size, _python("oracles.coverage", scale, "wald"))
    wald = [f"--replicates={REPLICATES * scale}", "--interval=wald", "--workers=1"]
    yield Case("coverage/cli-wald", size, partial(_coverage, _on_host, wald), f"{oracle}-wald", large)
    yield Case(oracle, size, _python("oracles.coverage", scale, "both"))
    for name, run, options in [
        ("cli", _on_host, ["--workers=1"]),
        ("cli-2-workers", _on_host, ["--workers=2"]),
        ("container", _in_container, ["--workers=1"]),
        ("cluster", _on_cluster, []),
    ]:
        case = partial(_coverage, run, [f"--replicates={REPLICATES * scale}", *options])
        yield Case(f"coverage/{name}", size, case, oracle, large and name != "cli")
    yield Case("coverage/python", size, _python("library.coverage", scale), oracle, large)


def _tables(scale: int) -> Iterator[Case]:
    rows = ROWS * scale
    size, oracle = f"{rows:,} rows", "estimate/oracle"
    yield Case(f"{oracle}-wald", size, _python("oracles.estimate", rows, "wald"), heavy=scale > 1)
    yield Case(oracle, size, _python("oracles.estimate", rows, "robust"), heavy=scale > 1)
    yield Case("estimate/python", size, _python("library.estimate", rows), oracle)
    yield Case("apply/python", size, _python("library.apply", rows))
    for suffix in ("parquet", "csv"):
        heavy = scale > 1 and suffix == "csv"
        yield Case(f"estimate/{suffix}", size, partial(_estimate, rows, suffix), heavy=heavy)
        yield Case(f"apply/{suffix}", size, partial(_apply, rows, suffix), heavy=heavy)
    rows = FIT_ROWS * scale
    yield Case("fit/python", f"{rows:,} rows", _python("library.fit", rows), heavy=scale > 1)
    yield Case(
        "fit/csv",
        f"{rows:,} rows",
        lambda space: _fit(space, rows, space.fresh("rule.json")),
        heavy=scale > 1,
    )


def _power(scale: int) -> Iterator[Case]:
    boards = STARTER_BOARDS * scale
    yield Case("power/starter", f"{boards:,} boards", partial(_starter_power, boards))
    boards = BOARDS * scale
    yield Case("power/qfcr", f"{boards} boards", partial(_qfcr_power, _on_host, boards), heavy=scale > 1)
    yield Case(
        "power/cluster", f"{boards} boards", partial(_qfcr_power, _on_cluster, boards), heavy=scale > 1
    )


def _ceremony(scale: int) -> Iterator[Case]:
    def bundle(space: Workspace, number: int = 0) -> Path:
        return space.bundle("process", scale, number)

    def replay(space: Workspace) -> Usage:
        return space.contained(space.command("attest", "replay", space.bundle("container", scale)))

    def audit(space: Workspace) -> Usage:
        return space.contained(
            space.command("attest", "audit", space.bundle("container", scale), "--rehearsal")
        )

    runs: dict[str, Callable[[Workspace], Usage]] = {
        "rehearse/process": lambda space: space.rehearse("process", scale),
        "rehearse/container": lambda space: space.rehearse("container", scale),
        "verify/cli": lambda space: space.command("attest", "verify", bundle(space), "--rehearsal"),
        "verify/image-bundle": lambda space: space.command(
            "attest", "verify", space.bundle("container", scale), "--rehearsal"
        ),
        "report/cli": lambda space: space.command(
            "attest", "report", bundle(space), "--out", space.fresh("a.html")
        ),
        "diff/cli": lambda space: space.command("attest", "diff", bundle(space), bundle(space, 1), success=1),
        "replay/container": replay,
        "audit/container": audit,
    }
    for name, run in runs.items():
        yield Case(
            name, "both studies" + (f" × {scale}" if scale > 1 else ""), run, heavy=scale > 1 or run is audit
        )


def _python(function: str, *arguments: object) -> Callable[[Workspace], Usage]:
    return lambda space: space.call(function, space.seed, *arguments)


def _on_host(space: Workspace, *arguments: object) -> Usage:
    return space.command("job", *arguments)


def _in_container(space: Workspace, *arguments: object) -> Usage:
    return space.contained(space.helper("elsewhere.in_container", space.image, "job", *arguments)[0])


def _on_cluster(space: Workspace, *arguments: object) -> Usage:
    return space.helper("elsewhere.on_cluster", *arguments)[0]


def _qfcr(scale: int, workers: int, space: Workspace) -> Usage:
    options = ["--seed", space.seed, "--out", space.fresh("board"), "--workers", workers]
    return space.command("job", "qfcr", *options, "--plan", _plan_file(space, scale))


def _qfcr_in_container(scale: int, space: Workspace) -> Usage:
    return _in_container(
        space, "qfcr", "--seed", space.seed, "--out=/tmp/board", "--plan", _plan_file(space, scale)
    )


def _plan_file(space: Workspace, scale: int) -> str:
    (space.folder / "plan.toml").write_text(board_plan(scale))
    return str(space.folder / "plan.toml")


def _coverage(run: Callable[..., Usage], options: list[str], space: Workspace) -> Usage:
    return run(space, "retention", "coverage", "--seed", space.seed, *options)


def _estimate(rows: int, suffix: str, space: Workspace) -> Usage:
    return space.command("job", "retention", "estimate", space.table(rows, suffix), "--label=label", "--json")


def _fit(space: Workspace, rows: int, rule: Path, *options: str) -> Usage:
    scores = [f"--score=s{column}" for column in range(SCORES)]
    table = space.table(rows, "csv")
    return space.command("job", "retention", "fit", table, *scores, "--cells", CELLS, "--out", rule, *options)


def _apply(rows: int, suffix: str, space: Workspace) -> Usage:
    rule = space.fresh("rule.json")
    _fit(space, 2000, rule, "--starts=1")
    table, out = space.table(rows, suffix), rule.with_name(f"labelled.{suffix}")
    return space.command("job", "retention", "apply", rule, table, "--out", out)


def _starter_power(boards: int, space: Workspace) -> Usage:
    study = space.fresh("study")
    space.command("attest", "init", study)
    return space.command("job", "power", "--boards", boards, "--seed", space.seed, inside=study)


def _qfcr_power(run: Callable[..., Usage], boards: int, space: Workspace) -> Usage:
    return run(space, "power", "--boards", boards, "--seed", space.seed, "--out", space.fresh("power"))


def _build_image(space: Workspace) -> Usage:
    engine = space.engine
    usage = space.contained(space.command("attest", "image", "--rebuild", inside=ROOT))
    size = int(engine.ask("image", "inspect", "--format={{.Size}}", space.image))
    return replace(usage, note=f"{size / 1e9:.2f} GB under {engine.name}")


def _image_again(space: Workspace) -> Usage:
    _ = space.image
    return space.command("attest", "image", inside=ROOT)
