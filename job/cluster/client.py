"""Sends tasks to a Dask scheduler, and yields their answers in order."""

import logging
import pickle
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any
from uuid import uuid4

from attest.console import note
from bootstrap.errors import BadInput, CannotTell, SealrunError
from job.cluster import relay
from job.cluster.assignment import MATCH_ADVICE, Assignment, Done, ShardWork, Task
from job.execution import Scheduler, Shard
from job.pool import TASKS_AHEAD
from job.power.subject import Subject
from job.study import Study

CONNECT_SECONDS = 5.0
RETRIES = 2


def on_cluster(address: str) -> Scheduler:
    """A scheduler for the shards of a built-in study."""

    def schedule(study: Study[Any], shards: Sequence[range]) -> Iterable[Shard]:
        return map_on_cluster(address, Subject.of(study), ShardWork(study.seed.text), shards)

    return schedule


def map_on_cluster(
    address: str, subject: Subject, work: Callable[[Subject, Task], Done], tasks: Sequence[Task]
) -> Generator[Done, None, None]:
    """Yield `work(subject, task)` for each task, in order. Dask repeats the tasks of a worker that dies."""
    if not tasks:
        return
    assignment = pickle.dumps(
        Assignment(subject.name, subject.entry, subject.root, subject.fingerprint, work)
    )
    run = uuid4().hex
    with _connected(address) as client:
        if not client.nthreads():
            note(f"The scheduler has no workers yet. Start some with `dask worker {address}`.")
        futures = (
            client.submit(
                relay.perform,
                run,
                assignment,
                pickle.dumps(task),
                key=f"sealrun-{run}-{place}",
                priority=-place,
                retries=RETRIES,
            )
            for place, task in enumerate(tasks)
        )
        pending: deque[Any] = deque()
        try:
            for _ in tasks:
                # Asked each time, because workers come and go.
                window = TASKS_AHEAD * max(1, sum(client.nthreads().values()))
                pending.extend(islice(futures, max(0, window - len(pending))))
                yield _opened(*pending.popleft().result())
        finally:
            with suppress(Exception):  # Tidying up must not hide why the run ended.
                client.cancel(list(pending))
                client.run(relay.release, run, on_error="ignore", callback_timeout=CONNECT_SECONDS)


def _opened(worker: str, answer: bytes) -> Any:
    found = pickle.loads(answer)
    if isinstance(found, SealrunError):
        found.problem = f"on the worker {worker}, {found.problem}"
        raise found
    return found


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    import distributed  # First, so that its absence is what names the extra.

    import cloudpickle  # type: ignore[import-untyped]  # isort: skip

    cloudpickle.register_pickle_by_value(relay)
    # Dask logs a traceback for each failure that is reported below.
    for name in list(logging.root.manager.loggerDict):
        if name.startswith(("distributed", "tornado")):
            logging.getLogger(name).setLevel(logging.CRITICAL)
    warnings.filterwarnings("ignore", category=distributed.versions.VersionMismatchWarning)
    advice = "Give --scheduler the address that `dask scheduler` printed, such as tcp://127.0.0.1:8786."
    # Given no address, Dask would start a cluster of its own.
    if not (address := address.strip()):
        raise BadInput("the scheduler's address is empty", advice=advice)
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (ValueError, TypeError, OverflowError) as error:
        raise BadInput(f"{address!r} is not a usable address: {error}", advice=advice) from error
    except OSError as error:
        raise CannotTell(f"no Dask scheduler answers at {address}", advice=advice) from error
    try:
        yield client
    except ChildProcessError as error:
        advice = f"The worker's log says why. It may lack memory. {MATCH_ADVICE}"
        raise CannotTell(str(error), advice=advice) from error
    except distributed.KilledWorker as error:
        raise CannotTell(
            "every worker that took one of the tasks died",
            advice="Give the workers more memory, and run again.",
        ) from error
    except (CancelledError, OSError, distributed.client.ClosedClientError) as error:
        raise CannotTell(
            f"the scheduler at {address} was lost", advice="Start it, and run the command again."
        ) from error
    finally:
        client.close()  # type: ignore[no-untyped-call]
