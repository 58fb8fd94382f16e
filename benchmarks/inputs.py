"""Makes the inputs of the cases, outside their timing."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.workspace import CELLS, REPLICATES, ROOT, SCORES, board_plan
from job.study import Array, Seed

CHUNK_ROWS = 1_000_000


def draw_table(seed: str, rows: int) -> tuple[Array, Array]:
    scores, labels = zip(*_chunks(seed, rows), strict=True)
    return np.concatenate(scores), np.concatenate(labels)


def write_table(seed: str, rows: int, path: str) -> None:
    import pyarrow as pa
    from pyarrow import csv, parquet

    schema = pa.schema({**{f"s{column}": pa.float64() for column in range(SCORES)}, "label": pa.int64()})
    with (csv.CSVWriter if path.endswith(".csv") else parquet.ParquetWriter)(path, schema) as writer:
        for scores, labels in _chunks(seed, rows):
            writer.write_table(pa.table([*scores.T, labels], schema=schema))


def write_repository(scale: int, path: str) -> None:
    from attest.author.scaffold import built_in_files, create_repository
    from bootstrap import names
    from job.studies.qfcr.plan import V2_DOMAIN

    files = built_in_files()
    if scale > 1:
        protocol = files[names.PROTOCOL].decode().replace(V2_DOMAIN, "benchmark")
        protocol += f"[studies.qfcr.plan]\n{board_plan(scale)}"
        protocol += f"[studies.retention.plan]\nreplicates = {REPLICATES * scale}\n"
        files[names.PROTOCOL] = protocol.encode()
    create_repository(Path(path), files)


def image() -> None:
    from bootstrap.engine import find_engine
    from bootstrap.image.build import ensure_image

    print(ensure_image(find_engine(), ROOT).reference)


def _chunks(seed: str, rows: int) -> Iterator[tuple[Array, Array]]:
    """Correlated normal scores, in the cells of random directions."""
    generator = Seed(seed).generator()
    mixing, directions = generator.normal(size=(SCORES, SCORES)), generator.normal(size=(SCORES, CELLS))
    for start in range(0, rows, CHUNK_ROWS):
        white = generator.normal(size=(min(CHUNK_ROWS, rows - start), SCORES))
        yield white @ mixing, (white @ directions).argmax(axis=1)
