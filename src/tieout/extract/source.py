"""Opening the rows that a job covers."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace

from tieout.engines.protocols import Engine, Source
from tieout.errors import ConfigError, RangesLostError
from tieout.extract import windows
from tieout.extract.reshape import Reshaped
from tieout.extract.transform import transformed
from tieout.extract.visibility import all_of, own_rows, unseen_parts
from tieout.extract.watermark import Bookmark
from tieout.model.job import TableJob
from tieout.model.record import StageResult
from tieout.model.selection import ROW_COUNT, Filter
from tieout.reconcile.comparison import Comparison, refuse_odd_columns
from tieout.types.column import Column, Kind, find, require

_LONGEST_BOUND = 200  # characters of a key that the control table keeps


@dataclass(frozen=True)
class Slice:
    """What an incremental run sweeps: the rows that it compares whatever their cursor says."""

    bounds: Filter | None = None  # None for the whole table
    rows: int | None = None  # None for all that are read
    increment: int | None = None

    @property
    def is_whole(self) -> bool:
        return self.bounds is None


@dataclass(frozen=True)
class Extract:
    """The source's rows, opened and not yet read."""

    rows: Reshaped
    scope: tuple[Filter, ...]  # marks out the same rows in the target
    source_columns: dict[str, str]
    sql: str
    covered: tuple[str, ...]
    rows_read: int | None  # by a transform
    table: Source  # before any window or rule
    bookmark: Bookmark | None
    sweep: Slice | None
    left_out: list[str]
    read_all: bool

    def added_to(self, result: StageResult) -> StageResult:
        """Call it once the rows have been read."""
        return replace(
            result,
            source_columns=self.source_columns,
            read_all=self.read_all,
            sql={"source": self.sql, **result.sql},
            covered=[*self.covered, *result.covered],
            left_out=[*self.left_out, *result.left_out],
            rows=replace(result.rows, read=self.rows_read, mapped=dict(self.rows.mapped)),
        )


def extract(job: TableJob, engine: Engine, stack: ExitStack, watermarks: Mapping[str, str] | None = None) -> Extract:
    pipeline, (label, _) = job.pipeline, job.route
    unseen = unseen_parts(job, "source", engine, pipeline.source.columns)
    table = engine.source(replace(job.source, where=all_of(job.source.where, own_rows(job, "source", engine, engine))))
    refuse_odd_columns(table.columns, label)
    rows = Reshaped.of(table, pipeline.source.columns, pipeline.source.rename, pipeline.names)
    by = pipeline.window or pipeline.incremental
    rows = _with_clocks(rows, [one.column for one in (by, pipeline.lag) if one])
    # A chosen day says nothing of the days around it.
    follows_on = pipeline.incremental and (job.repair or not job.backfill)
    bookmark = Bookmark.of(job, rows.columns, watermarks or {}) if follows_on else None
    cursor = by and (find(rows.columns, by.column) or _by_source_name(rows, by.column))
    wanted = _filter(job, _as_clock(cursor), bookmark) if cursor else None
    sweep = (
        _next_slice(job, engine, rows, wanted, bookmark) if bookmark and (cursor or not bookmark.watermark) else None
    )
    if wanted and not (sweep and sweep.is_whole):
        rows = rows.within(replace(wanted, also=sweep.bounds if sweep else None))
    shaped: Source = rows.within(job.range) if job.range else rows
    shaped, rows_read = transformed(job, pipeline.transform, rows, stack) if pipeline.transform else (shaped, None)
    covered = []
    if by and not cursor and job.is_one_of_many and not pipeline.transform:
        covered.append(f"all rows, as the table has no {by.column}")
    elif by and not cursor:  # the transform makes it
        wanted = _filter(
            job, require(shaped.columns, by.column, "window" if pipeline.window else "incremental"), bookmark
        )
        shaped = shaped.within(wanted) if wanted else shaped
    _refuse_lost_masks(job, table.columns, shaped.columns)
    partition = {pipeline.target.partition: job.dates["day_nodash"]} if pipeline.target.partition else {}
    rules = {
        name if find(shaped.columns, name) else pipeline.renamed(name): rule for name, rule in pipeline.values.items()
    }
    optional = set(map(pipeline.renamed, job.optional_columns)) | set(job.optional_columns)
    rules = {name: rule for name, rule in rules.items() if name not in optional or find(shaped.columns, name)}
    final = Reshaped.of(shaped, rules=rules, constants=partition)
    refuse_odd_columns(final.columns, label)
    covered += [f"rows where {wanted}"] if wanted and not (sweep and sweep.is_whole) else []
    # A partition holds the day's rows, whatever dates they carry.
    scope = [Filter(name, values=(value,)) for name, value in partition.items()]
    scope = scope or ([wanted] if wanted and pipeline.window else [])
    types = {column.name: column.declared or column.kind for column in table.columns}
    read_all = (not wanted or bool(sweep and sweep.is_whole)) and not job.is_of_one_period
    return Extract(
        final, tuple(scope), types, rows.sql or "", tuple(covered), rows_read, table, bookmark, sweep, unseen, read_all
    )


def _refuse_lost_masks(job: TableJob, read: Sequence[Column], shaped: Sequence[Column]) -> None:
    """A transform may pass a masked column on under a name that nothing masks."""
    for name in job.pipeline.reconcile.mask:
        if find(shaped, name) or find(shaped, job.pipeline.renamed(name)):
            continue
        if job.pipeline.transform and find(read, name):
            raise ConfigError(f"reconcile.mask: the transform's output has no column '{name}'. Give its new name.")
        if name not in job.optional_columns:
            require(read, name, "reconcile.mask")


def _with_clocks(rows: Reshaped, names: Sequence[str | None]) -> Reshaped:
    """SQLite has no type for dates, so text that holds them is dates once a pipeline tells the time by it."""
    clocks = [find(rows.columns, name) or _by_source_name(rows, name) for name in names if name]
    return replace(rows, columns=tuple(_as_clock(column) if column in clocks else column for column in rows.columns))


def _as_clock(column: Column) -> Column:
    return replace(column, kind=Kind.TIMESTAMP) if column.dated else column


def _by_source_name(rows: Reshaped, name: str) -> Column | None:
    """A column by the name that it has in the source, whether or not it is copied."""
    column = find(rows.inner.columns, name)
    copied = (new for new in rows.columns if rows.origins[new.name] is column)
    return next(copied, column)


def _filter(job: TableJob, column: Column, bookmark: Bookmark | None) -> Filter | None:
    window, incremental, zone = job.pipeline.window, job.pipeline.incremental, job.zone_of(column.name)
    if window:
        return windows.of_period(window, column, job.period, zone)
    assert incremental
    if not bookmark:
        return None if column.kind is Kind.INTEGER else windows.of_period(incremental, column, job.period, zone)
    return windows.since(incremental, column, bookmark.watermark, zone) if bookmark.watermark else None


def _next_slice(job: TableJob, engine: Engine, rows: Reshaped, new: Filter | None, bookmark: Bookmark) -> Slice | None:
    """By the key's first column, or where that will not do by the cursor. `new` marks out the increment."""
    pipeline = job.pipeline
    assert pipeline.incremental
    if not new:
        return Slice()
    if not pipeline.incremental.sweep or pipeline.transform or pipeline.source.query:
        return None
    first = next((find(rows.columns, name) for name in pipeline.key or rows.key), None)
    name = first.name if first and first.has_plain_order and first.name.casefold() not in pipeline.masks else new.column
    column, start = (
        rows.origins.get(name) or require(rows.inner.columns, name, "incremental"),
        bookmark.sweep_from or None,
    )
    end = engine.slice_end(rows.inner, column, start, pipeline.incremental.sweep)
    end = end and windows.clear_of_clock_changes(end, column, job.zone_of(name))
    if end and len(end) > _LONGEST_BOUND and end[:_LONGEST_BOUND] != start:
        end = end[:_LONGEST_BOUND]
    bounds = Filter(name, start, end, nulls=start is None) if start or end else None
    return Slice(bounds, count_rows(rows.within(bounds)) if bounds else None, count_rows(rows.within(new)))


def count_rows(rows: Source) -> int:
    if rows.can_profile(ROW_COUNT):
        return int(rows.profile([ROW_COUNT])[ROW_COUNT] or 0)
    return sum(map(len, rows.read([rows.columns[0].name])))


def has_same_bounds(comparison: Comparison, wanted: Filter) -> bool:
    """Whether the target can mark out the same rows. A clock change can prevent it."""
    return all(windows.on_the_targets_clock(pair, wanted) for pair in comparison.matched if pair.name == wanted.column)


def range_in_the_target(comparison: Comparison, target: Sequence[Column], keys: Filter | None) -> tuple[Filter, ...]:
    if keys and not has_same_bounds(comparison, keys):
        raise RangesLostError("a range's bound lies inside a clock change")
    return in_the_target(comparison, target, [keys] if keys else [])


def in_the_target(comparison: Comparison, target: Sequence[Column], scope: Sequence[Filter]) -> tuple[Filter, ...]:
    """The same filters, on the target's columns."""
    pairs = {pair.name: pair for pair in comparison.matched}
    spelled_freely = {pair.name for pair in comparison.pairs if pair.source.loose}
    found = []
    for wanted in scope:
        pair = pairs.get(wanted.column)
        column = find(target, pair.target.name if pair else wanted.column)
        if not column:
            raise ConfigError(f"window: the target needs the column '{wanted.column}' too, to find the same rows.")
        is_free_text = column.kind is Kind.TEXT and not column.loose and wanted.column in spelled_freely
        if is_free_text and ":" in f"{wanted.low}{wanted.high}":  # 08:00 with a T sorts after 22:00 with a blank
            raise ConfigError(f"window: '{column.name}' is text in the target, which cannot find a time of day in it.")
        if not (moved := windows.on_the_targets_clock(pair, wanted) if pair else wanted):
            raise ConfigError(
                f"window: the period begins or ends inside a clock change, and '{column.name}' has no zone on one "
                "side, so no bound finds the same rows in both. Run the whole day, with --date."
            )
        found.append(replace(moved, column=column.name))
    return tuple(found)
