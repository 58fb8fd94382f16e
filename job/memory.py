"""A nudge to memory management that saves time and changes no result."""

import numpy as np


def reuse_freed_memory(mebibytes: int) -> None:
    """Stop glibc from returning temporaries to the kernel, only to fault them in again.

    It keeps as much as twice the largest block yet freed, if that is under 32 MiB: see mallopt(3).
    """
    np.empty(mebibytes << 20, np.uint8)
