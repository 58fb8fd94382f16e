"""What runs inside a Dask worker. It travels there by value, so it imports nothing of Sealrun."""

import os
import subprocess
import sys
import threading
from dataclasses import dataclass
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any

# Each task gets a new copy of this module, so the children are kept on the worker: one for each thread.
CHILDREN = "sealrun_children"


@dataclass
class Child:
    run: str
    process: "subprocess.Popen[bytes]"
    connection: "Connection[Any, Any]"

    def stop(self) -> int:
        self.connection.close()
        self.process.kill()
        return self.process.wait()


def perform(run: str, assignment: bytes, task: bytes) -> tuple[str, bytes]:
    """This worker's address, and its child's answer."""
    from distributed import get_worker

    worker = get_worker()
    children: dict[int, Child] = vars(worker).setdefault(CHILDREN, {})
    child = children.pop(threading.get_ident(), None)
    if child and child.run != run:
        child.stop()
        child = None
    messages = [task] if child else [assignment, task]
    child = children[threading.get_ident()] = child or _start(run)
    try:
        for message in messages:
            child.connection.send_bytes(message)
        return worker.address, child.connection.recv_bytes()
    except (EOFError, OSError):
        children.pop(threading.get_ident(), None)
        raise ChildProcessError(
            f"Sealrun's process on the worker {worker.address} ended with status {child.stop()}"
        ) from None


def release(run: str, dask_worker: Any) -> None:
    for child in list(vars(dask_worker).get(CHILDREN, {}).values()):
        if child.run == run:
            child.process.kill()
            child.process.wait()


def _start(run: str) -> Child:
    ours, theirs = Pipe()
    with theirs:
        command = [sys.executable, "-m", "job.cluster.child", str(theirs.fileno()), str(os.getpid())]
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, pass_fds=[theirs.fileno()], start_new_session=True
        )
    return Child(run, process, ours)
