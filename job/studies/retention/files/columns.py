"""Finds the columns that a user names, and picks the scores if they name none."""

import re
from collections.abc import Sequence

from attest.console import note
from bootstrap.errors import BadInput
from job.studies.retention.arrays import UNNAMED
from job.studies.retention.files.source import Column, Source, folded
from job.studies.retention.files.values import MISSING, is_text

ROWS_LOOKED_AT = 1_000
# A column that goes up by 1 for this many rows is counting them.
COUNTING_ROWS = 10
NAMES_SHOWN = 30


def find(source: Source, name: str) -> list[int]:
    """The column of this name, in any letter case if none has it exactly; or all those of an npz matrix."""
    exact = [at for at, other in enumerate(source.names) if other == name]
    found = exact or [at for at, other in enumerate(source.names) if folded(other) == folded(name)]
    if len(found) > 1:
        raise BadInput(
            f"{source.path} has {len(found)} columns called {name!r}", advice="Rename all but one."
        )
    part = re.compile(re.escape(folded(name)) + r"\[\d+\]")
    found = found or [at for at, other in enumerate(source.names) if part.fullmatch(folded(other))]
    if not found:
        raise BadInput(
            f"{source.path} has no column called {name!r}",
            found=", ".join(map(repr, source.names[:NAMES_SHOWN]))[:1000],
            advice="Use one of these names.",
        )
    return found


def find_one(source: Source, name: str) -> int:
    if len(found := find(source, name)) > 1:
        raise BadInput(f"{name!r} has {len(found)} columns", advice=f"Name one, such as '{name}[0]'.")
    return found[0]


def other_columns(source: Source, taken: Sequence[int]) -> list[int]:
    """The rest, as scores. A column that is plainly something else is refused, or left out with a note."""
    rest = [at for at in range(len(source.names)) if at not in taken]
    batches = source.batches(rest, lambda _: None) if rest else iter(())
    if (batch := next((batch for batch in batches if len(batch.numbers)), None)) is None:
        return rest
    return [at for at, column in zip(rest, batch.columns, strict=True) if _is_score(source, at, column)]


def _is_score(source: Source, at: int, column: Column) -> bool:
    name, values = source.names[at], column[:ROWS_LOOKED_AT].to_pylist()
    texts = [folded(str(value)) for value in values if value is not None]
    if not name and not any(texts):
        return False
    if UNNAMED.fullmatch(name) or name in source.indexes or _counts_rows(texts):
        raise BadInput(
            f"column {at + 1} ({name or 'unnamed'}) looks like a row index, and would be taken for a score",
            advice="Remove it, or name the scores with --score.",
        )
    words = {text for text in texts if text not in MISSING and not re.fullmatch("#.*|[-+]?inf.*|[-?]", text)}
    if is_text(column) and words and not any(re.search(r"\d", text) for text in texts):
        note(f"The column {name!r} holds words, so it is not taken for a score.")
        return False
    if folded(name).removesuffix("s") in {"weight", "cell", "bin", "label"}:
        role = f"Add --weight {name}" if folded(name).startswith("weight") else "Remove it"
        raise BadInput(
            f"the column {name!r} would be taken for a score",
            advice=f"{role}, or name the scores with --score.",
        )
    return True


def _counts_rows(texts: Sequence[str]) -> bool:
    if len(texts) < COUNTING_ROWS or not re.fullmatch(r"[0-9]{1,18}(\.0)?", texts[0]):
        return False
    start = int(texts[0].removesuffix(".0"))
    return all(text.removesuffix(".0") == str(start + step) for step, text in enumerate(texts))
