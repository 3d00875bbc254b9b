"""Reading one side of a comparison to its end."""

import time
from collections.abc import Iterable, Iterator

import pyarrow as pa

from tieout.model.job import TableJob
from tieout.model.selection import ROW_COUNT
from tieout.reconcile.measure import Reading
from tieout.steps.threads import Stop


def read_side(job: TableJob, reading: Reading, step: str, stop: Stop, expected: int | None = None) -> None:
    """Where every value is read anyway, the figures come from the rows, and the engine is spared a scan."""
    if len(reading.scan.reads) < len(reading.comparison.pairs):
        reading.ask_engine()
    if reading.scan.reads:
        total = int(reading.given.get(ROW_COUNT) or 0) or expected or reading.table.estimate
        batches = stop.until_set(reading.table.read(reading.scan.reads))
        for _ in reading.passing(
            paced(job, batches) if reading.side == "source" else batches, step, job.progress, total
        ):
            pass


def paced(job: TableJob, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    rate, started, rows = job.pipeline.limits.rows_per_second, time.monotonic(), 0
    for batch in batches:
        yield batch
        rows += len(batch)
        if rate:
            time.sleep(max(0, started + rows / rate - time.monotonic()))


def counting(
    job: TableJob, batches: Iterable[pa.RecordBatch], step: str, total: int | None = None
) -> Iterator[pa.RecordBatch]:
    rows = 0
    for batch in batches:
        yield batch
        job.progress(step, rows := rows + len(batch), total)
    job.progress(step, rows, rows)
