"""How far an incremental pipeline has come. The mark is stored in the publishing transaction."""

import pyarrow.compute as pc

from tieout.config.naming import Naming
from tieout.errors import ConfigError
from tieout.model.record import RunRecord
from tieout.model.staging import TargetState
from tieout.reconcile.aggregator import decimals
from tieout.reconcile.measure import Reading
from tieout.steps import windows
from tieout.steps.job import Job
from tieout.types.cells import matching
from tieout.types.column import Kind, find


def watermark_name(job: Job) -> str:
    """A mark means nothing to another pipeline, or on another column."""
    incremental = job.pipeline.incremental
    return f"{job.pipeline.name}.{incremental.column}" if incremental else ""


def next_watermarks(job: Job, record: RunRecord, position: TargetState, source: Reading) -> dict[str, str]:
    incremental = job.pipeline.incremental
    if not incremental or job.backfill:  # a chosen day says nothing of the days around it
        return position.watermarks
    naming, columns = job.pipeline.names, [pair.source for pair in source.plan.pairs]
    name = job.pipeline.source.rename.get(incremental.column) or (naming or Naming()).applied(incremental.column)
    column = find(columns, name) or find(columns, incremental.column)
    if not column and job.pipeline.source.tables:
        return position.watermarks
    if not column:
        raise ConfigError(f"incremental: '{incremental.column}' must be copied, and not ignored.")
    batches = (batch[column.name] for batch in source.scan.rows)
    if column.kind is Kind.INTEGER:
        highest, ceiling = (pc.max(decimals(cells)).as_py() for cells in batches), None
    else:
        highest = (pc.max(matching(cells, r"^[1-9]\d{3}-\d\d-\d\d")).as_py() for cells in batches)
        clock = windows.clock_of(column, incremental.timezone or job.period.zone, "incremental")
        ceiling = windows.bound(record.started_at, column, clock)
    latest = max((value for value in highest if value is not None), default=None)
    mark = windows.advanced(
        position.watermarks.get(watermark_name(job)), None if latest is None else str(latest), ceiling
    )
    return position.watermarks | ({watermark_name(job): mark} if mark else {})
