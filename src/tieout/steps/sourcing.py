"""Opening the rows that a job covers."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

from tieout.engines.protocols import Engine, Source
from tieout.errors import ConfigError
from tieout.model.record import RunRecord
from tieout.model.selection import Filter
from tieout.reconcile.comparison import Comparison, refuse_odd_columns
from tieout.steps import windows
from tieout.steps.job import Job
from tieout.steps.reshape import Reshaped
from tieout.types.column import Column, Kind, find, require


def open_source(
    job: Job, engine: Engine, record: RunRecord, stack: ExitStack, watermark: str | None = None
) -> tuple[Reshaped, list[Filter]]:
    """Gives the rows as the target should hold them, and the filters that mark out the same rows there."""
    pipeline = job.pipeline
    table = engine.source(job.source)
    refuse_odd_columns(table.columns, record.source)
    record.source_columns = {column.name: column.declared or column.kind for column in table.columns}
    rows = Reshaped.of(table, pipeline.source.columns, pipeline.source.rename, pipeline.names)
    by = pipeline.window or pipeline.incremental
    rows = _with_clocks(rows, [one.column for one in (by, pipeline.lag) if one])
    cursor = by and (find(rows.columns, by.column) or _unchosen(rows, by.column))
    wanted = _filter(job, _as_clock(cursor), watermark) if cursor else None
    if wanted:
        rows = rows.within(wanted)
    record.sql["source"] = rows.sql or ""
    shaped: Source = rows.within(job.range) if job.range else rows
    if pipeline.transform:
        from tieout.steps.transform import transformed

        shaped, record.rows.read = transformed(job, pipeline.transform, rows, stack)
    if by and not cursor and pipeline.source.tables and not pipeline.transform:
        record.covered.append(f"all rows, as the table has no {by.column}")
    elif by and not cursor:  # the transform makes it
        wanted = _filter(job, require([*shaped.columns, *table.columns], by.column, "window"), watermark)
        shaped = shaped.within(wanted) if wanted else shaped
    partition = {pipeline.target.partition: job.dates["day_nodash"]} if pipeline.target.partition else {}
    final = Reshaped.of(shaped, rules=pipeline.values, constants=partition)
    refuse_odd_columns(final.columns, record.source)
    record.covered += [f"rows where {wanted}"] if wanted else []
    if partition:  # it holds the day's rows, whatever dates they carry
        return final, [Filter(name, values=(value,)) for name, value in partition.items()]
    return final, [wanted] if wanted and pipeline.window else []


def _with_clocks(rows: Reshaped, names: Sequence[str | None]) -> Reshaped:
    """SQLite has no type for dates, so text that holds them is dates once a pipeline tells the time by it."""
    clocks = [find(rows.columns, name) or _unchosen(rows, name) for name in names if name]
    return replace(rows, columns=tuple(_as_clock(column) if column in clocks else column for column in rows.columns))


def _as_clock(column: Column) -> Column:
    return replace(column, kind=Kind.TIMESTAMP) if column.dated else column


def _unchosen(rows: Reshaped, name: str) -> Column | None:
    """A column by the name that it has in the source, whether or not it is copied."""
    column = find(rows.inner.columns, name)
    copied = (new for new in rows.columns if rows.origins[new.name] is column)
    return next(copied, column)


def _filter(job: Job, column: Column, watermark: str | None) -> Filter | None:
    window, incremental = job.pipeline.window, job.pipeline.incremental
    if window:
        return windows.of_period(window, column, job.period)
    assert incremental
    if job.backfill:
        return None if column.kind is Kind.INTEGER else windows.of_period(incremental, column, job.period)
    return None if watermark is None else windows.since(incremental, column, watermark, job.period.zone)


def in_the_target(plan: Comparison, target: Sequence[Column], scope: Sequence[Filter]) -> tuple[Filter, ...]:
    names = {pair.name: pair.target.name for pair in plan.pairs}
    spelled_freely = {pair.name for pair in plan.pairs if pair.source.loose}
    found = []
    for wanted in scope:
        column = find(target, names.get(wanted.column, wanted.column))
        if not column:
            raise ConfigError(f"window: the target needs the column '{wanted.column}' too, to find the same rows.")
        is_free_text = column.kind is Kind.TEXT and not column.loose and wanted.column in spelled_freely
        if is_free_text and ":" in f"{wanted.low}{wanted.high}":  # 08:00 with a T sorts after 22:00 with a blank
            raise ConfigError(f"window: '{column.name}' is text in the target, which cannot find a time of day in it.")
        found.append(replace(wanted, column=column.name))
    return tuple(found)
