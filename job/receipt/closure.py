"""C12: the project's files that this process has loaded, and a watch for any that come later."""

import sys
from collections.abc import Mapping
from pathlib import Path

from attest.custody.runtime import LOAD_EARLY, bootstrap_paths, check_closure
from attest.harness import PACKAGES
from bootstrap.errors import CheckFailed
from bootstrap.objects import Entry, object_id
from job.receipt.runtime import loaded_libraries


class LoadWatch:
    def __init__(self, root: Path, entries: Mapping[str, Entry]):
        self._root = root.resolve()
        self._entries = entries
        self._seen: set[str] = set()
        self._paths = self._newly_loaded() | bootstrap_paths(entries)
        self._libraries = loaded_libraries()

    def closure(self) -> dict[str, str]:
        """The blob ID of each loaded file, read from disk now and checked against the commit."""
        closure = {path: object_id("blob", (self._root / path).read_bytes()) for path in sorted(self._paths)}
        check_closure(closure, self._entries)
        return closure

    def check_nothing_new(self) -> None:
        """Workers call this too, since what they load never shows in their parent's receipt."""
        if late := self._newly_loaded():
            raise CheckFailed(
                "C12", "a project module was loaded late", found=", ".join(sorted(late)), advice=LOAD_EARLY
            )
        if late := set(loaded_libraries() - self._libraries):
            raise CheckFailed(
                "C11",
                "a native library was loaded late",
                found=", ".join(sorted(late)[:10]),
                advice=LOAD_EARLY,
            )

    def _newly_loaded(self) -> set[str]:
        paths = set()
        for name in sys.modules.keys() - self._seen:
            self._seen.add(name)
            # Not `module.__file__`: asking a lazy module for an attribute can make it import more.
            if not isinstance(file := getattr(sys.modules[name], "__dict__", {}).get("__file__"), str):
                continue
            if file.startswith(f"{self._root}/"):
                paths.add(str(Path(file).relative_to(self._root)))
            elif name.partition(".")[0] in PACKAGES:
                raise CheckFailed("C12", f"the module {name} was not loaded from the commit", found=file)
        return paths
