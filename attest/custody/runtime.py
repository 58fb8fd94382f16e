"""C11 and C12: the runtime was the authorized one, the code was the committed one, and neither changed."""

import itertools
from collections.abc import Mapping

from attest.custody.commits import Registration
from attest.custody.receipt import Receipt
from attest.differences import differences
from bootstrap.errors import CheckFailed
from bootstrap.objects import Entry

MAX_FIELDS_SHOWN = 12

LOAD_EARLY = "Import everything that a study uses at the top of its module."


def check_authorized(receipt: Receipt, registration: Registration, expected: Receipt | None = None) -> None:
    """C11. With the `expected` receipt, a mismatch names the fields that differ."""
    authorized, with_host = registration.authorization.receipt_sha256, registration.protocol.receipt.host
    if (found := receipt.digest(with_host)) != authorized:
        known = expected is not None and expected.digest(with_host) == authorized
        parts = {"image", "host"} if with_host else {"image"}
        raise CheckFailed(
            "C11",
            "the runtime is not the authorized one"
            + (name_differences(expected, receipt, parts) if expected and known else ""),
            expected=authorized,
            found=found,
            advice="Nothing is spent. Run on the machine where `make receipt` ran, as it was then.",
        )


def check_unchanged(before: Receipt, after: Receipt) -> None:
    """C11."""
    if before != after:
        raise CheckFailed(
            "C11",
            "the runtime changed while the studies ran" + name_differences(before, after),
            advice=LOAD_EARLY,
        )


def check_closure(closure: Mapping[str, str], entries: Mapping[str, Entry]) -> None:
    """C12: `closure` gives the git blob ID of each loaded file and of the bootstrap, by path."""
    for path in sorted(closure.keys() | bootstrap_paths(entries)):
        committed = entries[path].id if path in entries else "no such file"
        if closure.get(path) != committed:
            raise CheckFailed(
                "C12",
                f"{path} is not the committed file",
                expected=committed,
                found=closure.get(path, "no such file"),
                advice="A study must not write to its source.",
            )


def bootstrap_paths(entries: Mapping[str, Entry]) -> set[str]:
    return {path for path in entries if path.startswith("bootstrap/") and path.endswith(".py")}


def name_differences(left: Receipt, right: Receipt, parts: set[str] | None = None) -> str:
    found = differences(
        left.model_dump(mode="json", include=parts), right.model_dump(mode="json", include=parts)
    )
    lines = [f"\n    {difference}" for difference in itertools.islice(found, MAX_FIELDS_SHOWN)]
    if more := sum(1 for _ in found):
        lines.append(f"\n    and {more} more")
    return "".join(lines)
