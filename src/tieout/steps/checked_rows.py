"""The rows that SQL checks and content suites look at: staging, or in `verify` the target itself."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from tieout.engines import connect
from tieout.engines.protocols import Source
from tieout.engines.sql.source import SqlSource
from tieout.model.record import RunRecord
from tieout.model.sql_table import SqlTable
from tieout.steps.job import Job
from tieout.steps.scratch import scratch_copy
from tieout.steps.verify import narrowed


def has_rows(record: RunRecord) -> bool:
    """False when a value could not be stored."""
    return record.mode == "verify" or record.staging is not None


@contextmanager
def checked_rows(job: Job, record: RunRecord) -> Iterator[Source]:
    """Opened read-only, so no check can change what it checks."""
    with closing(connect(job.target_address)) as engine:
        if record.staging:
            yield engine.target(record.staging.destination).staged(record.staging)
        else:
            yield narrowed(engine.source(job.target), record.scope)


@contextmanager
def for_sql(job: Job, record: RunRecord) -> Iterator[SqlSource]:
    with checked_rows(job, record) as rows:
        if isinstance(rows, SqlSource):
            yield rows
        else:
            with scratch_copy(rows, "duckdb") as copy:
                yield copy


@contextmanager
def for_suites(job: Job, record: RunRecord) -> Iterator[SqlTable]:
    with checked_rows(job, record) as rows:
        if isinstance(rows, SqlSource) and (url := rows.session.sqlalchemy_url()):
            yield SqlTable(url, rows.sql)
        else:
            with scratch_copy(rows, "sqlite") as copy:
                yield SqlTable(copy.session.sqlalchemy_url() or "", copy.sql)
