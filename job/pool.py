"""Runs independent tasks on local processes."""

import ctypes
import multiprocessing
import os
import signal
import sys
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from itertools import islice
from typing import Any, TypeVar

from bootstrap.errors import CannotTell

Task = TypeVar("Task")
Done = TypeVar("Done")

TASKS_AHEAD = 16
"""For each worker: enough to ride out a slow task, and few enough that waiting results stay small."""
PR_SET_PDEATHSIG = 1

# Forked workers inherit this, so that neither the work nor its imports are built twice.
_work: Callable[[Any], Any]


def available_workers() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def end_with(parent: int) -> None:
    """Have the kernel kill this process when its parent ends, even by SIGKILL."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        os._exit(1)


def forked_pool(workers: int, work: Callable[[Any], Any] | None = None) -> ProcessPoolExecutor:
    """Workers that start as copies of this process, and end with it."""
    return ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _adopt, (work, os.getpid()))


def map_locally(
    work: Callable[[Task], Done], tasks: Sequence[Task], workers: int
) -> Generator[Done, None, None]:
    """Yield `work(task)` for each task, in order."""
    workers = min(workers, len(tasks))
    if workers <= 1:
        yield from map(work, tasks)
        return
    pool = forked_pool(workers, work)
    try:
        futures = (pool.submit(_perform, task) for task in tasks)
        pending: deque[Future[Done]] = deque(islice(futures, TASKS_AHEAD * workers))
        while pending:
            yield pending.popleft().result()
            pending.extend(islice(futures, 1))
    except BrokenProcessPool as error:
        raise CannotTell(
            "a worker process was killed", advice="Free some memory, or use fewer workers."
        ) from error
    finally:
        pool.shutdown(cancel_futures=True)


def _adopt(work: Callable[[Any], Any] | None, parent: int) -> None:
    global _work
    if work:
        _work = work
    end_with(parent)
    # Ctrl-C reaches the whole group, and only the parent should speak.
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.SIG_DFL)


def _perform(task: Any) -> Any:
    return _work(task)
