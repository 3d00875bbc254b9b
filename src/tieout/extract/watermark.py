"""How far an incremental pipeline has come. The mark is stored in the publishing transaction."""

from datetime import datetime

import pyarrow.compute as pc

from tieout.errors import ConfigError
from tieout.extract import windows
from tieout.model.job import TableJob
from tieout.model.staging import TargetState
from tieout.reconcile.aggregator import decimals
from tieout.reconcile.measure import Reading
from tieout.types.cells import matching
from tieout.types.column import Kind, find


def watermark_name(job: TableJob) -> str:
    """A mark means nothing to another pipeline, or on another column."""
    incremental = job.pipeline.incremental
    return f"{job.pipeline.name}.{incremental.column}" if incremental else ""


def next_watermarks(job: TableJob, started_at: datetime, state: TargetState, source: Reading) -> dict[str, str]:
    incremental = job.pipeline.incremental
    if not incremental or job.backfill:  # a chosen day says nothing of the days around it
        return state.watermarks
    columns, name = [pair.source for pair in source.comparison.pairs], job.pipeline.renamed(incremental.column)
    column = find(columns, name) or find(columns, incremental.column)
    if not column and job.is_one_of_many:
        return state.watermarks
    if not column:
        raise ConfigError(f"incremental: '{incremental.column}' must be copied, and not ignored.")
    batches = (batch[column.name] for batch in source.scan.rows)
    if column.kind is Kind.INTEGER:
        highest, ceiling = (pc.max(decimals(cells)).as_py() for cells in batches), None
    else:
        highest = (pc.max(matching(cells, r"^[1-9]\d{3}-\d\d-\d\d")).as_py() for cells in batches)
        clock = windows.clock_of(column, incremental.timezone or job.period.zone, "incremental")
        ceiling = windows.bound(started_at, column, clock)
    latest = max((value for value in highest if value is not None), default=None)
    mark = windows.advanced(state.watermarks.get(watermark_name(job)), None if latest is None else str(latest), ceiling)
    return state.watermarks | ({watermark_name(job): mark} if mark else {})
