"""The first step: bring the rows to staging, or find them in the target, and measure both sides."""

import gc
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace

from tieout.engines import connect, connected
from tieout.engines.capabilities import capabilities
from tieout.engines.protocols import Engine, Source
from tieout.engines.scratch import table_expression
from tieout.errors import ConfigError
from tieout.model.job import TableJob
from tieout.model.record import StageResult
from tieout.steps.transfer.staging import stage_transfer
from tieout.steps.verify import narrowed, verify


@contextmanager
def rare_collections() -> Iterator[None]:
    """Drivers make a tuple for each row, and the collector would search every batch of them for cycles."""
    usual = gc.get_threshold()
    gc.set_threshold(200_000, *usual[1:])
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def stage(job: TableJob, run_id: str, reading: Engine | None = None) -> StageResult:
    """`reading` is a connection to the source that the caller keeps open, for its snapshot."""
    moves, ends = job.pipeline.mode != "verify", (job.source_address, job.target_address)
    for end, given, address in zip(("source", "target"), (job.source, job.target), ends, strict=True):
        for section, settings in (("file", given.file), ("http", given.http)):
            if settings and capabilities(address).section != section:
                raise ConfigError(f"{end}.{section}: {address.label} takes no such settings. Remove them.")
    with rare_collections(), ExitStack() as stack:
        if reading:
            other = stack.enter_context(closing(connect(job.target_address, write=moves)))
        else:
            reading, other = stack.enter_context(connected(*ends, write=moves))
        if job.snapshot:
            reading.join_snapshot(job.snapshot)
        return stage_transfer(job, run_id, reading, other, stack) if moves else verify(job, reading, other, stack)


def table_name(job: TableJob, staged: StageResult) -> str | None:
    """The checked rows for another tool's SQL. A change set gets a table, as a subquery is no name."""
    if staged.staging and staged.staging.change_sets:
        with closing(connect(job.target_address, write=True)) as engine:
            table = engine.target(staged.staging.destination).change_sets
            return table.materialized(staged.staging) if table else None
    with checked_rows(job, staged) as rows:
        return table_expression(rows)


@contextmanager
def checked_rows(job: TableJob, staged: StageResult) -> Iterator[Source]:
    """The rows that SQL checks and content suites look at, read-only: staging, or in `verify` the target itself."""
    with closing(connect(job.target_address)) as engine:
        if staged.staging:
            yield engine.target(staged.staging.destination).staged(staged.staging)
        else:
            yield narrowed(engine.source(replace(job.target, where=staged.where)), staged.scope)
