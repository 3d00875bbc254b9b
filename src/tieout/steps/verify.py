"""Measuring a table that something else has loaded."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import reduce

from tieout.engines.protocols import Engine, Source
from tieout.model.record import RunRecord
from tieout.model.selection import Filter
from tieout.reconcile.comparison import plan_comparison, refuse_odd_columns
from tieout.reconcile.measure import Reading, columns_to_read, measure
from tieout.steps import lag
from tieout.steps.job import Job
from tieout.steps.reading import read_side
from tieout.steps.sourcing import in_the_target, open_source
from tieout.steps.threads import Stop, together


def narrowed(table: Source, filters: Sequence[Filter]) -> Source:
    return reduce(lambda rows, wanted: rows.within(wanted), filters, table)


def stage_verification(job: Job, record: RunRecord, reading: Engine, other: Engine, stack: ExitStack) -> None:
    pipeline = job.pipeline
    source, scope = open_source(job, reading, record, stack)
    whole = other.source(job.target)
    refuse_odd_columns(whole.columns, record.target)
    keys = (source.key, whole.key)
    settings = job.reconciliation([*source.columns, *whole.columns])
    plan = plan_comparison(source.columns, whole.columns, pipeline.key, keys, settings, job.period.zone)
    cutoff = lag.cutoff(job, record, plan)
    record.scope = in_the_target(plan, whole.columns, scope)
    own = in_the_target(plan, whole.columns, [*cutoff, *filter(None, [job.range])])
    rows, target = narrowed(source, cutoff), narrowed(whole, record.scope + own)
    record.sql["target"] = target.sql or ""
    names = None if pipeline.lag else columns_to_read(plan, rows, target)
    before, after, stop = Reading.of(plan, "source", rows, names), Reading.of(plan, "target", target, names), Stop()
    together(
        stop,
        lambda: read_side(job, before, "Reading the source", stop),
        lambda: read_side(job, after, "Reading the target", stop),
    )
    record.rows.mapped = dict(source.mapped)
    if pipeline.lag and before.scan.digest != after.scan.digest:
        stack.close()  # the second look needs new snapshots
        before, after = lag.second_look(job, record, before, after, cutoff)
    measure(record, before, after)
