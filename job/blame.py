"""Turns a fault in a study's own code into a message that points at its line."""

import errno
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bootstrap.errors import CheckFailed, SealrunError

ROOT = Path(__file__).resolve().parents[1]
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
        lines = [
            f"{Path(frame.filename).relative_to(ROOT)}, line {frame.lineno}: {frame.line}"
            for frame in traceback.extract_tb(error.__traceback__)
            if Path(frame.filename).is_relative_to(ROOT)
        ]
        raise CheckFailed(
            "study", f"{type(error).__name__}: {error}\n    at {lines[-1]}", advice="Mend the study's code."
        ) from error
