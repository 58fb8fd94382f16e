"""Turns a fault in a study's own code into a message that points at its line."""

import errno
import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bootstrap.errors import CheckFailed, SealrunError

ROOT = Path(__file__).resolve().parents[1]
LIBRARIES = ("<", *(f"{sysconfig.get_path(kind)}/" for kind in ("stdlib", "purelib", "platlib")))
# These are the machine's fault, and another try can succeed.
EXHAUSTED = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.ENOMEM, errno.EAGAIN, errno.EMFILE, errno.EIO}


@contextmanager
def blaming_study() -> Iterator[None]:
    try:
        yield
    except (SealrunError, MemoryError):
        raise
    except (Exception, SystemExit) as error:
        if isinstance(error, OSError) and error.errno in EXHAUSTED:
            raise
        frames = traceback.extract_tb(error.__traceback__)
        frame = next(
            (frame for frame in reversed(frames) if not frame.filename.startswith(LIBRARIES)), frames[-1]
        )
        place = f"{frame.filename.removeprefix(f'{ROOT}/')}, line {frame.lineno}: {frame.line}"
        raise CheckFailed(
            "study",
            f"{type(error).__name__}: {error}\n    at {place}",
            advice="Mend the study's code.",
        ) from error
