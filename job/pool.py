"""Runs independent tasks on local processes."""

import multiprocessing
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, TypeVar

from bootstrap.errors import CannotTell

Task = TypeVar("Task")
Done = TypeVar("Done")

# Forked workers inherit this, so that neither the work nor its imports are built twice.
_work: Callable[[Any], Any]


def available_workers() -> int:
    return len(os.sched_getaffinity(0))


def map_locally(work: Callable[[Task], Done], tasks: Sequence[Task], workers: int) -> Iterator[Done]:
    """Yield `work(task)` for each task, in order."""
    workers = min(workers, len(tasks))
    if workers <= 1:
        yield from map(work, tasks)
        return
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _adopt, (work,))
    try:
        pending: deque[Future[Done]] = deque(pool.submit(_perform, task) for task in tasks)
        while pending:
            yield pending.popleft().result()
    except BrokenProcessPool as error:
        raise CannotTell(
            "a worker process was killed", advice="Free some memory, or use fewer workers."
        ) from error
    finally:
        pool.shutdown(cancel_futures=True)


def _adopt(work: Callable[[Any], Any]) -> None:
    global _work
    _work = work


def _perform(task: Any) -> Any:
    return _work(task)
