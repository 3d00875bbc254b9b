"""Staging a transfer: load the rows where no reader looks, read them back, and measure both sides."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace

from tieout.engines.batches import converted
from tieout.engines.new_columns import new_columns, with_kinds
from tieout.engines.protocols import Engine, Source, Target
from tieout.errors import ConfigError, TieoutError, UnstorableError
from tieout.extract.source import extract, in_the_target
from tieout.extract.watermark import next_watermarks, watermark_name
from tieout.model.job import TableJob
from tieout.model.record import StageResult, now
from tieout.model.selection import Filter
from tieout.model.staging import Staging, TargetState
from tieout.reconcile.comparison import Comparison, plan_comparison
from tieout.reconcile.measure import Reading, measure
from tieout.steps import storable
from tieout.steps.moved_rows import against_other_days
from tieout.steps.reading import paced, read_side
from tieout.steps.threads import Stop, ahead, together
from tieout.types.column import Column, Pair, match


def stage_transfer(job: TableJob, run_id: str, reading: Engine, writing: Engine, stack: ExitStack) -> StageResult:
    target, started_at = writing.target(job.destination), now()
    state = target.state()
    if behind := reading.reads_from(job.source, target):
        raise ConfigError(f"The target is the source itself: the source reads {behind}. Name another table.")
    source = extract(job, reading, stack, state.watermarks.get(watermark_name(job)))
    comparison, copied, staging = lay_out(job, source.rows, target, source.scope)
    sql = {"create": target.definition(staging.columns, staging.key)} if staging.creates else {}
    before = Reading.of(comparison, "source", source.rows)
    rows = paced(job, source.rows.read([pair.name for pair in copied]))
    try:
        with ahead(converted(copied, before.passing(rows, "Copying", job.progress, source.rows.estimate))) as batches:
            staged = target.load(staging, batches)
    except UnstorableError as error:
        checks = [*comparison.schema, storable.rejected(comparison, copied, error)]
        left_out = ["every other check, as the rows could not be staged"]
        return source.added_to(
            StageResult(key=comparison.key, scope=staging.scope, sql=sql, checks=checks, left_out=left_out)
        )
    staging = replace(staging, tables=(staged,))
    with discarded_on_error(target, staging):
        after, stop = Reading.of(comparison, "target", target.staged(staging)), Stop()
        together(stop, before.ask_engine, lambda: read_side(job, after, "Reading back", stop, before.scan.digest.rows))
        found = source.added_to(measure(before, after, needs_unique_key=staging.mode == "merge"))
        checks = [*found.checks, *storable.against_constraints(comparison, target, staging, after, found)]
        staging = replace(
            staging,
            state=TargetState(state.generation + 1, run_id, next_watermarks(job, started_at, state, before)),
            key=() if storable.repeats_key(found) else staging.key,
            null_keys=any(storable.has_nulls(found, name) for name in comparison.key),
            tables=(replace(staged, digest=after.scan.digest),),
        )
        checks += against_other_days(job, reading, before, target, staging, stack)
    return replace(found, scope=staging.scope, sql=found.sql | sql, checks=checks, staging=staging)


@contextmanager
def discarded_on_error(target: Target, staging: Staging) -> Iterator[None]:
    try:
        yield
    except Exception:
        with suppress(TieoutError):  # the next publish drops it too
            target.discard(staging)
        raise


def lay_out(
    job: TableJob, source: Source, target: Target, scope: Sequence[Filter]
) -> tuple[Comparison, list[Pair], Staging]:
    """What is compared, what is copied, and the staging that is to hold it."""
    pipeline = job.pipeline
    assert pipeline.mode != "verify"
    if source.identity and source.identity == target.identity:
        raise ConfigError("The target is the source itself. Name another table.")

    settings = job.reconciliation([*source.columns, *(target.columns or ())])

    def plan_for(columns: Sequence[Column]) -> Comparison:
        key = pipeline.key and (*pipeline.key, *filter(None, [pipeline.target.partition]))
        return plan_comparison(source.columns, columns, key, (source.key, target.key), settings, job.period.zone)

    if target.columns is None:
        columns = added = new_columns(
            source, source.columns, target, plan_for(source.columns).key, pipeline.target.types
        )
    else:
        present = {pair.name for pair in match(source.columns, target.columns)}
        absent = [column for column in source.columns if column.name not in present and pipeline.target.add_columns]
        added = new_columns(source, absent, target, (), pipeline.target.types) if absent else ()
        columns = (*with_kinds(target.columns, source.columns), *added)
    comparison, copied = plan_for(columns), match(source.columns, columns)
    if pipeline.mode == "merge" and not comparison.key:
        raise ConfigError("A merge needs a key, and neither table has a primary key. Name one.")
    staging = Staging(
        job.destination,
        pipeline.mode,
        TargetState(),
        creates=target.columns is None,
        columns=tuple(pair.target for pair in copied),
        added=() if target.columns is None else tuple(column.name for column in added),
        compared=comparison.pairs,
        key=tuple(comparison.pair(name).target.name for name in comparison.key),
        scope=in_the_target(comparison, columns, scope) if pipeline.mode == "replace" else (),
        allow=pipeline.allow,
        never_shrink=pipeline.limits.never_shrink,
    )
    return comparison, copied, staging
