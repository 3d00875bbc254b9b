"""Measuring a table that something else has loaded."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import reduce

from tieout.engines import connect
from tieout.engines.capabilities import capabilities
from tieout.engines.protocols import Engine, Source
from tieout.extract.other_side import as_other_side, with_target
from tieout.extract.source import Extract, extract, in_the_target, range_in_the_target
from tieout.extract.visibility import all_of, own_rows, unseen_parts
from tieout.model.job import TableJob
from tieout.model.record import StageResult
from tieout.model.selection import Filter, Selection
from tieout.model.wording import counted
from tieout.reconcile.comparison import plan_comparison, refuse_odd_columns
from tieout.reconcile.measure import Reading, columns_to_read, measure
from tieout.steps import lag
from tieout.steps.reading import read_side
from tieout.steps.scope import target_filter
from tieout.steps.sieve import sieve, unsettled
from tieout.steps.threads import Stop, together
from tieout.types.column import Kind, match


def narrowed(table: Source, filters: Sequence[Filter]) -> Source:
    return reduce(lambda rows, wanted: rows.within(wanted), filters, table)


def _both_sides(
    job: TableJob, reading: Engine, other: Engine, target: Selection, stack: ExitStack
) -> tuple[TableJob, Extract, Source]:
    """A file or an API is opened last, and read by the types of the other side."""
    if not capabilities(job.source_address).section:
        source = extract(job, reading, stack)
        return job, source, other.source(replace(target, other=as_other_side(job, source.rows.columns)))
    whole = other.source(replace(target, other=as_other_side(job, ())))
    job = with_target(job, whole.columns, whole.identity)
    source = extract(job, reading, stack)
    pairs = match(source.rows.columns, whole.columns)
    if capabilities(job.target_address).section and any(p.source.kind is Kind.TEXT != p.target.kind for p in pairs):
        whole = other.source(replace(target, other=as_other_side(job, source.rows.columns)))
    return job, source, whole


def verified_source(job: TableJob, reading: Engine, stack: ExitStack) -> Extract:
    """The source as `verify` would open it. Only a file or an API needs the target for that."""
    if not capabilities(job.source_address).section:
        return extract(job, reading, stack)
    return _both_sides(job, reading, stack.enter_context(closing(connect(job.target_address))), job.target, stack)[1]


def verify(job: TableJob, reading: Engine, other: Engine, stack: ExitStack) -> StageResult:
    pipeline, where = job.pipeline, all_of(target_filter(job, other).where, own_rows(job, "target", other, reading))
    job, source, whole = _both_sides(job, reading, other, replace(job.target, where=where), stack)
    unseen = unseen_parts(
        job, "target", other, [c.name for c in source.rows.columns] if pipeline.source.columns else ()
    )
    refuse_odd_columns(whole.columns, job.route[1])
    columns, keys = source.rows.columns, (source.rows.key, whole.key)
    settings = job.reconciliation([*columns, *whole.columns])
    comparison = plan_comparison(columns, whole.columns, pipeline.key, keys, settings, job.period.zone, job.zone_of)
    cutoff = lag.cutoff(job, comparison)
    scope = in_the_target(comparison, whole.columns, source.scope)
    own = in_the_target(comparison, whole.columns, cutoff) + range_in_the_target(comparison, whole.columns, job.range)
    rows, target = narrowed(source.rows, cutoff), narrowed(whole, scope + own)
    names = None if pipeline.lag else columns_to_read(comparison, rows, target)
    before, after = Reading.of(comparison, "source", rows, names), Reading.of(comparison, "target", target, names)
    ends, size = ((reading.range_digests, rows), (other.range_digests, target)), whole.estimate
    if settings.rows and (sieved := sieve(job, comparison, comparison.pairs, *ends, size if where or scope else None)):
        before, after = (
            replace(one, table=unsettled(sieved, one.side, one.table), settled=sieved.figures[one.side])
            for one in (before, after)
        )
    together(
        stop := Stop(),
        lambda: read_side(job, before, "Reading the source", stop),
        lambda: read_side(job, after, "Reading the target", stop),
    )
    left_out = [f"rows where {cut.column} is from {cut.high}, which may still be on their way" for cut in cutoff]
    late = 0
    if pipeline.lag and before.scan.digest != after.scan.digest:
        stack.close()  # the second look needs new snapshots
        if (keys_late := lag.late_keys(job, where, scope, before, after, cutoff)) is None:
            left_out.append(f"a second look, as over {lag.MAX_SUSPECTS:,} rows differ")
        elif late := len(keys_late):
            left_out.append(f"{counted(late, 'row')} that a second look found to be late, not lost")
            before, after = lag.without(before, keys_late), lag.without(after, keys_late)
    found = measure(before, after, export=job.export)
    found = replace(found, rows=replace(found.rows, late=late), left_out=unseen + left_out + found.left_out)
    return source.added_to(replace(found, scope=scope, where=where, sql={"target": target.sql or ""}))
