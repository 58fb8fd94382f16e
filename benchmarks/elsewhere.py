"""Sealrun run in its image, or on a Dask cluster."""

import json
import logging
import subprocess
import sys
from pathlib import Path

from benchmarks.workspace import ROOT, module_command
from bootstrap.engine import Mount, find_engine
from bootstrap.image.lock import lock_of


def in_container(image: str, module: str, *arguments: str) -> None:
    command = ["python", *module_command(module, *arguments, root="/source")]
    mounts = [
        Mount(ROOT / package, f"/source/{package}")
        for package in ("attest", "benchmarks", "bootstrap", "job")
    ]
    mounts.append(Mount(Path.cwd(), str(Path.cwd())))
    sys.exit(find_engine().run(image, command, mounts=mounts, network=False, environment={}))


def receipt_in_container(image: str) -> None:
    in_container(image, "benchmarks.call", "library.receipt", json.dumps([lock_of(ROOT).image_id]))


def on_cluster(*arguments: str) -> None:
    """Run `job` against two workers on loopback. They only relay, so they can share this process."""
    from distributed import LocalCluster

    with LocalCluster(  # type: ignore[no-untyped-call]
        n_workers=2,
        threads_per_worker=1,
        processes=False,
        protocol="tcp",
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        silence_logs=logging.CRITICAL,
    ) as cluster:
        command = module_command("job", *arguments, "--scheduler", cluster.scheduler_address)
        subprocess.run([sys.executable, *command], check=True)
