"""Staging a transfer: load the rows where no reader looks, read them back, and measure both sides."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace

import pyarrow as pa

from tieout.engines.batches import text_batch
from tieout.engines.protocols import Engine, Source, Target
from tieout.engines.sql.feedback import refuse_feedback
from tieout.errors import ConfigError, UnstorableError
from tieout.model.record import RunRecord
from tieout.model.selection import Filter
from tieout.model.staging import Staging, TargetState
from tieout.reconcile.comparison import Comparison, match, plan_comparison
from tieout.reconcile.measure import Reading, measure
from tieout.steps import storable
from tieout.steps.job import Job
from tieout.steps.layout import new_columns, with_kinds
from tieout.steps.moved_rows import against_other_days
from tieout.steps.reading import paced, read_side
from tieout.steps.sourcing import in_the_target, open_source
from tieout.steps.threads import Stop, ahead, together
from tieout.steps.watermark import next_watermarks, watermark_name
from tieout.types.column import Column, Pair
from tieout.types.conversion import conversion


def stage_transfer(job: Job, record: RunRecord, reading: Engine, writing: Engine, stack: ExitStack) -> None:
    target = writing.target(job.destination)
    position = target.position()
    refuse_feedback(reading, job.source, writing, target.identity)
    source, scope = open_source(job, reading, record, stack, position.watermarks.get(watermark_name(job)))
    plan, copied, staging = lay_out(job, source, target, scope)
    record.scope = staging.scope
    if staging.creates:
        record.sql["create"] = target.definition(staging.columns, staging.key)
    before = Reading.of(plan, "source", source)
    rows = before.passing(
        paced(job, source.read([pair.name for pair in copied])), "Copying", job.progress, source.estimate
    )
    try:
        with ahead(converted(copied, rows)) as batches:
            part = target.load(staging, batches)
    except UnstorableError as error:
        record.key = plan.key
        record.checks += [*plan.schema, storable.rejected(plan, copied, error)]
        record.left_out.append("every other check, as the rows could not be staged")
        return
    record.staging = staging = replace(staging, parts=(part,))
    record.rows.mapped = dict(source.mapped)
    after, stop = Reading.of(plan, "target", target.staged(staging)), Stop()
    together(stop, before.ask_engine, lambda: read_side(job, after, "Reading back", stop, before.scan.digest.rows))
    facts = measure(record, before, after)
    record.checks += storable.against_constraints(plan, target, staging, after, facts)
    record.staging = replace(
        staging,
        position=TargetState(position.generation + 1, record.id, next_watermarks(job, record, position, before)),
        key=() if facts.repeated else staging.key,
        null_keys=any(facts.nulls[name] for name in plan.key),
        parts=(replace(part, digest=after.scan.digest),),
    )
    record.checks += against_other_days(job, reading, before, target, record.staging, stack)


def lay_out(
    job: Job, source: Source, target: Target, scope: Sequence[Filter]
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
    plan, copied = plan_for(columns), match(source.columns, columns)
    if pipeline.mode == "merge" and not plan.key:
        raise ConfigError("A merge needs a key, and neither table has a primary key. Name one.")
    staging = Staging(
        job.destination,
        pipeline.mode,
        TargetState(),
        creates=target.columns is None,
        columns=tuple(pair.target for pair in copied),
        added=() if target.columns is None else tuple(column.name for column in added),
        compared=plan.pairs,
        key=tuple(plan.pair(name).target.name for name in plan.key),
        scope=in_the_target(plan, columns, scope) if pipeline.mode == "replace" else (),
        allow=pipeline.allow,
        never_shrink=pipeline.limits.never_shrink,
    )
    return plan, copied, staging


def converted(copied: Sequence[Pair], batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    rules, names = [conversion(pair) for pair in copied], [pair.target.name for pair in copied]
    for batch in filter(len, batches):
        try:
            cells = [rule(cells) for rule, cells in zip(rules, batch.columns, strict=True)]
        except UnicodeDecodeError as error:
            raise storable.not_text(copied, batch, error.object) from None
        yield text_batch(cells, names)
