"""Two nudges to memory management that save time and change no result."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np


def reuse_freed_memory(mebibytes: int) -> None:
    """Stop glibc from returning temporaries to the kernel, only to fault them in again.

    It keeps as much as twice the largest block yet freed, if that is under 32 MiB: see mallopt(3).
    """
    np.empty(mebibytes << 20, np.uint8)


@contextmanager
def lasting_imports() -> Iterator[None]:
    """What an import makes lives to the end, so the collector need not search it, now or at exit."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
