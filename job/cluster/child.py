"""The process that computes for one thread of a Dask worker: `python -m job.cluster.child SOCKET PARENT`."""

import pickle
import sys
from contextlib import suppress
from multiprocessing.connection import Connection

from bootstrap.errors import SealrunError, interrupted_by
from job.determinism import pin_process
from job.pool import end_with


def main() -> None:
    pin_process()
    descriptor, parent = map(int, sys.argv[1:])
    end_with(parent)
    with Connection(descriptor) as connection, suppress(EOFError, ConnectionError):
        # Reading this imports numpy, so it must come after the pinning.
        assignment = pickle.loads(connection.recv_bytes())
        while True:
            task = pickle.loads(connection.recv_bytes())
            try:
                answer = assignment.perform(task)
            except SealrunError as error:
                answer = error
            except (OSError, MemoryError) as error:
                answer = interrupted_by(error)
            connection.send_bytes(pickle.dumps(answer))


if __name__ == "__main__":
    main()
