"""What a transfer copies and compares, and the staging that is to hold it."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace

from tieout.engines.capabilities import PublishStrategy, capabilities
from tieout.engines.new_columns import new_columns, with_kinds
from tieout.engines.protocols import Engine, Source, Target
from tieout.engines.wider_columns import wider_columns
from tieout.errors import ConfigError
from tieout.extract.other_side import with_target
from tieout.extract.source import Extract, extract, in_the_target
from tieout.extract.visibility import all_of, own_rows, unseen_parts
from tieout.model.job import TableJob
from tieout.model.staging import Staging, TargetState
from tieout.reconcile.comparison import Comparison, plan_comparison
from tieout.steps.scope import TargetFilter, target_filter
from tieout.types.column import Column, Pair, Shape, find, match


@dataclass(frozen=True)
class Transfer:
    """Both ends, opened and not yet read."""

    job: TableJob
    reading: Engine
    source: Extract
    target: Target
    comparison: Comparison
    copied: list[Pair]
    filter: TargetFilter
    staging: Staging


def lay_out(job: TableJob, run_id: str, reading: Engine, writing: Engine, stack: ExitStack) -> Transfer:
    pipeline, target = job.pipeline, writing.target(job.destination)
    assert pipeline.mode != "verify"
    state = target.state()
    if behind := reading.reads_from(job.source, target):
        raise ConfigError(f"The target is the source itself: the source reads {behind}. Name another table.")
    job = with_target(job, [*_named_types(job, target), *(target.columns or ())], target.identity)
    source = extract(job, reading, stack, state.watermarks)
    if source.rows.identity and source.rows.identity == target.identity:
        raise ConfigError("The target is the source itself. Name another table.")
    columns, added = _columns(job, source.rows, target)
    wider = _wider(job, source.rows, target)
    columns = [wider.get(column.name, column) for column in columns]
    if added and source.bookmark and source.bookmark.watermark:  # every row needs its value of the new column
        source = extract(job, reading, stack)
    copied = list((comparison := _comparison(job, source.rows, target, columns)).matched)
    if periods := ", ".join(pair.name for pair in comparison.pairs if pair.target.shape is Shape.PERIOD):
        raise ConfigError(
            f"{job.route[1]} is system-versioned, and sets its period columns itself: {periods}. "
            "Put them in reconcile.ignore, or leave them out of source.columns."
        )
    key = _key(job, comparison, copied, target)
    source = replace(source, left_out=source.left_out + unseen_parts(job, "target", writing))
    if pipeline.mode == "merge" and not key:
        raise ConfigError("A merge needs a key, and neither table has a primary key. Name one.")
    rest = set(target.key) - {pair.target.name for pair in copied}
    if pipeline.mode == "merge" and rest and rest != set(target.key) and not job.target.where:
        raise ConfigError(
            f"The target's primary key includes {', '.join(sorted(rest))}, which is not copied, so this merge could "
            "overwrite others' rows. Set target.where to the rows that are its own, or to '1 = 1' if all are."
        )
    chosen, is_replace = (
        target_filter(job, writing) if target.change_sets else TargetFilter(),
        pipeline.mode == "replace",
    )
    if job.target.where and target.columns is not None and not writing.can_filter(job.target):
        raise ConfigError(f"target.where: {job.target_address.label} cannot apply it to {job.destination.table}.")
    own = own_rows(job, "target", writing, reading)
    chosen = chosen._replace(where=all_of(chosen.where, own))
    staging = Staging(
        job.destination,
        pipeline.mode,
        TargetState(state.generation + 1, run_id),
        creates=target.columns is None,
        columns=tuple(pair.target for pair in copied),
        added=tuple(column.name for column in added),
        widened=tuple(wider),
        compared=comparison.pairs,
        key=tuple(pair.target.name for pair in key),
        key_pairs=key,
        scope=in_the_target(comparison, columns, source.scope) if is_replace else (),
        # A merge removes nothing, and the row that it updates may not meet the source's filter yet.
        where=chosen.where if is_replace else all_of(job.target.where, own),
        origin=job.origin,
        window=() if is_replace else source.scope,
        undo_seconds=pipeline.target.undo.total_seconds(),
        allow=pipeline.allow,
        never_shrink=pipeline.limits.never_shrink,
    )
    return Transfer(job, reading, source, target, comparison, copied, chosen, staging)


def _named_types(job: TableJob, target: Target) -> Iterator[Column]:
    for name, declared in job.pipeline.target.types.items():
        with suppress(ConfigError):  # it is refused later, if this table uses it
            yield target.column(name, declared)


def _columns(job: TableJob, source: Source, target: Target) -> tuple[Sequence[Column], Sequence[Column]]:
    """The target's columns after publishing, and those of them that an existing table gains."""
    given = job.pipeline.target
    if target.columns is None:
        key = _comparison(job, source, target, source.columns).key
        return new_columns(source, source.columns, target, key, given.types), ()
    present = {pair.name for pair in match(source.columns, target.columns)}
    absent = [column for column in source.columns if column.name not in present and given.add_columns]
    added = new_columns(source, absent, target, (), given.types) if absent else ()
    return (*with_kinds(target.columns, source.columns), *added), added


def _wider(job: TableJob, source: Source, target: Target) -> dict[str, Column]:
    if not job.pipeline.target.widen_columns:
        return {}
    if capabilities(job.target_address).publish is not PublishStrategy.TRANSACTION:
        raise ConfigError(f"target.widen_columns: {job.target_address.label} cannot alter a column. Remove it.")
    return {column.name: column for column in wider_columns(source.columns, target)}


def _comparison(job: TableJob, source: Source, target: Target, columns: Sequence[Column]) -> Comparison:
    pipeline, settings = job.pipeline, job.reconciliation([*source.columns, *(target.columns or ())])
    key = pipeline.key and (*pipeline.key, *filter(None, [pipeline.target.partition]))
    names = {pair.target.name: pair.name for pair in match(source.columns, columns)}
    own = [names.get(name, "") for name in target.key]
    ignored = any(find([column], name) for column in source.columns if column.name in own for name in settings.ignore)
    # The target's key comes first: a narrower one would take another region's or another day's row for this one.
    primary = own if own and all(own) and not ignored else source.key
    return plan_comparison(source.columns, columns, key, (primary, target.key), settings, job.period.zone, job.zone_of)


def _key(job: TableJob, comparison: Comparison, copied: Sequence[Pair], target: Target) -> tuple[Pair, ...]:
    """What matches a source row to a target row: the target's primary key, unless `key` names other columns."""
    named = tuple(map(comparison.pair, comparison.key))
    primary = tuple(pair for name in target.key for pair in copied if pair.target.name == name)
    is_copied = primary and len(primary) == len(target.key)
    return primary if is_copied and (job.pipeline.key is None or set(named) <= set(primary)) else named
