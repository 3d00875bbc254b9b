"""Staging a transfer: load rows where no reader looks, read them back, and measure the table as it would be."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from datetime import datetime

import pyarrow as pa

from tieout.engines.batches import converted
from tieout.engines.checksums import digest_of
from tieout.engines.protocols import ChangeSetTarget, Engine
from tieout.errors import RangesLostError, TieoutError, UnstorableError
from tieout.model import wording
from tieout.model.check import Check
from tieout.model.job import TableJob
from tieout.model.record import StageResult, Sweep, now
from tieout.model.staging import Changes, Digest, StagedTable, Staging
from tieout.reconcile.change_set import Collected
from tieout.reconcile.measure import Reading, measure
from tieout.reconcile.scan import picked
from tieout.steps.reading import counting, paced
from tieout.steps.threads import Stop, ahead, together
from tieout.steps.transfer import storable
from tieout.steps.transfer.change_sieve import has_key_in_settled_range, load_settled
from tieout.steps.transfer.change_tables import with_change_set
from tieout.steps.transfer.changes import ChangeFinder, Found
from tieout.steps.transfer.layout import Transfer, lay_out
from tieout.steps.transfer.read_back import ReadBack


def stage_transfer(job: TableJob, run_id: str, reading: Engine, writing: Engine, stack: ExitStack) -> StageResult:
    started_at, transfer = now(), lay_out(job, run_id, reading, writing, stack)
    source, target, comparison, staging = transfer.source, transfer.target, transfer.comparison, transfer.staging
    sql = {"create": target.definition(staging.columns, staging.key)} if staging.creates else {}
    loaded: list[str] = []
    try:
        if target.change_sets:
            found, before = _stage_changes(ChangeFinder(transfer, target.change_sets, stack, tables=loaded))
        else:
            found, before = _stage_whole(transfer, loaded)
        found = _with_bookmark(transfer, found, before, started_at)
    except Exception as error:
        with suppress(TieoutError):  # the next publish drops them too
            target.discard(replace(staging, tables=tuple(StagedTable(name, staging.digest) for name in loaded)))
        if not isinstance(error, UnstorableError):
            raise
        checks = [*comparison.schema, storable.rejected(comparison, transfer.copied, error)]
        found = StageResult(
            key=comparison.key, checks=checks, left_out=["every other check, as the rows could not be staged"]
        )
    covered = (
        [f"the target's rows where {' '.join(staging.where.split())}"] if staging.where and not staging.creates else []
    )
    found = replace(found, scope=staging.scope, where=staging.where, sql=sql, covered=covered + found.covered)
    return source.added_to(found)


def _stage_whole(transfer: Transfer, loaded: list[str]) -> tuple[StageResult, Reading]:
    """For a new table, and for a target that can only be overwritten."""
    job, rows, target, staging = transfer.job, transfer.source.rows, transfer.target, transfer.staging
    before = Reading.of(transfer.comparison, "source", rows)
    read_back = ReadBack(transfer, before)
    batches = read_back.noting(paced(job, rows.read([pair.name for pair in transfer.copied])))
    with ahead(converted(transfer.copied, before.passing(batches, "Copying", job.progress, rows.estimate))) as ready:
        staged = target.load(staging, ready)
    loaded.append(staged.name)
    stored, stop = [], Stop()
    together(stop, before.ask_engine, lambda: stored.append(read_back.read(replace(staging, tables=(staged,)), stop)))
    (after,) = stored
    found = measure(before, after, staging.mode == "merge", job.export)
    staging = replace(
        staging,
        key=() if storable.repeats_key(found) else staging.key,
        null_keys=any(storable.has_nulls(found, name) for name in transfer.comparison.key),
        tables=(replace(staged, digest=after.scan.digest),),
    )
    checks = [*found.checks, *storable.against_constraints(transfer.comparison, target, staging, after, found)]
    changes = Changes(added=staging.digest.rows) if target.is_new_table else None
    return replace(found, checks=checks, changes=changes, staging=staging), before


def _stage_changes(finder: ChangeFinder) -> tuple[StageResult, Reading]:
    """For an existing table: only the rows that differ are staged."""
    transfer, table, found = finder.transfer, finder.table, finder.find()
    job, comparison, target, staging = transfer.job, transfer.comparison, transfer.target, finder.staging
    sieved, read = finder.sieved, finder.wanted.scan.narrowed(comparison.pairs)
    settled = sieved.figures if sieved else {"source": {}, "target": {}}
    before = Reading(comparison, "source", finder.source_rows, read, settled=settled["source"])
    staged = _load(finder, found, _spelled_for_target(transfer, found.diff.writes))
    stored, after_scan, to_write = table.read_table(staged.name, staging.columns), before.scan, found.diff.to_write
    read_back, stop = [], Stop()
    together(stop, before.ask_engine, lambda: read_back.append(digest_of(finder.pairs, stored)))
    if read_back[0] != finder.wanted.scan.digest_where(to_write):
        # Storing changed some values. The change set is that of the rows as stored, some of which the target may have.
        as_stored = Collected(finder.pairs, "target", [column.name for column in staging.columns])
        for batch in picked(finder.wanted.scan.rows, ~to_write):
            as_stored.keep(batch)
        again = finder.against(as_stored.add_all(stored.read(as_stored.names)))
        if again.counts != found.counts:
            table.drop_tables([staged.name])
            staged = _load(finder, again, again.diff.writes)
        found, to_write, after_scan = again, again.diff.to_write, as_stored.scan.narrowed(comparison.pairs)
    if sieved and has_key_in_settled_range(table, sieved, [staged.name, *filter(None, [finder.keys])]):
        table.drop_tables(finder.tables)
        return _stage_changes(ChangeFinder(transfer, table, finder.stack, may_sieve=False, tables=finder.tables))
    staged = with_change_set(table, staging, staged, finder.current, found, after_scan.digest_where(to_write))
    finder.tables += staged.names
    assert staged.change_set
    displaces = found.diff.updated[0 if staging.window else finder.in_scope :].any()
    change_set = replace(staged.change_set, keys=finder.keys, mark=finder.mark, displaces=bool(displaces))
    if sieved:
        change_set = replace(change_set, settled=load_settled(transfer, table, sieved, finder.pairs, finder.tables))
        staged = replace(staged, digest=staged.digest + Digest(sieved.rows))
    staging = replace(staging, tables=(replace(staged, change_set=change_set),))
    after = Reading(comparison, "target", target.staged(staging), after_scan, settled=settled["target"])
    after.aggregated = after.profile()
    measured = measure(before, after, staging.mode == "merge", job.export)
    checks = [*measured.checks, *_against_the_target(finder, table, found, staging)]
    if found.counts.added + found.counts.updated:
        checks += storable.against_constraints(comparison, target, staging, after, measured)
    sweep = Sweep(0, 0, False, finder.deleted)
    return replace(measured, checks=checks, changes=found.counts, staging=staging, sweep=sweep), before


def _spelled_for_target(transfer: Transfer, writes: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    width = len(transfer.copied)
    for batch in writes:
        for rows in converted(transfer.copied, [batch.select(range(width))]):
            names = [*rows.schema.names, *batch.schema.names[width:]]
            yield pa.record_batch([*rows.columns, *batch.columns[width:]], names)


def _load(finder: ChangeFinder, found: Found, batches: Iterable[pa.RecordBatch]) -> StagedTable:
    transfer, total = finder.transfer, found.counts.added + found.counts.updated
    with ahead(counting(transfer.job, batches, "Staging", total)) as ready:
        staged = transfer.target.load(finder.staging, ready)
    finder.tables.append(staged.name)
    return staged


def _against_the_target(
    finder: ChangeFinder, table: ChangeSetTarget, found: Found, staging: Staging
) -> Iterator[Check]:
    """What would put a row outside this run's scope, or beside another with its key."""
    counts, key, is_partial = found.counts, ", ".join(staging.key), bool(staging.scope or staging.where)
    if is_partial and (strays := table.strays(staging)):
        advice = "Set target.where to the source's condition in the target's terms"
        yield _unstorable(None, f"{wording.counted(strays, 'row')} would lie outside the run's scope there. {advice}")
    elif finder.transfer.job.range and table.strays(replace(staging, scope=finder.with_range.scope)):
        raise RangesLostError("the two servers sort the key differently")
    if counts.added and (is_partial or staging.mode == "merge") and (taken := table.taken_keys(staging)):
        yield _unstorable(
            key,
            f"the target's primary key, under its collation, gives {wording.counted(taken, 'new row')} the key of a "
            "row outside this run. If they are other rows, widen that key. If they are the same, use 'mode: merge'",
        )
    if repeated := finder.repeated_in_target(found):
        yield _unstorable(key, f"the target repeats a key of this merge, in {wording.counted(repeated, 'more row')}")
    for column in staging.columns:
        if column.name in staging.widened:
            yield Check("schema", column.name, doubts=1, summary=f"widened to {column.declared}")
    if staging.added and (is_partial or staging.mode == "merge") and not finder.transfer.source.bookmark:
        for name in staging.added:
            yield Check("schema", name, doubts=1, summary="added, and NULL in any rows outside this run")


def _unstorable(column: str | None, summary: str) -> Check:
    return Check("storable", column, faults=1, summary=summary)


def _with_bookmark(transfer: Transfer, found: StageResult, source: Reading, started_at: datetime) -> StageResult:
    """For an incremental run: where the next one starts, and what this one swept."""
    job, bookmark, piece, rows = transfer.job, transfer.source.bookmark, transfer.source.sweep, found.rows.source or 0
    deleted = found.sweep.deleted if found.sweep else None
    if not (bookmark and found.staging and job.pipeline.incremental):
        return replace(found, sweep=None)
    bookmark, sweep, checks = bookmark.advanced(job, started_at, source), None, list(found.checks)
    covered, left_out = list(found.covered), list(found.left_out)
    if piece:
        bookmark = (bookmark if piece.bounds else replace(bookmark, sweep_began_at="")).swept(
            started_at, piece.bounds.high if piece.bounds else None
        )
        began, ended = (
            datetime.fromisoformat(at) if at else None for at in (bookmark.round_began_at, bookmark.round_ended_at)
        )
        increment = rows if piece.increment is None else piece.increment
        sweep = Sweep(rows if piece.rows is None else piece.rows, increment, piece.is_whole, deleted, began, ended)
        covered.append(wording.sweep(sweep))
    else:
        why = "is switched off" if not job.pipeline.incremental.sweep else "cannot pass through a query or a transform"
        left_out.append(f"older rows, as the sweep {why}")
    if deleted and not job.pipeline.incremental.remove_deleted:
        kept = (
            f"{wording.counted(deleted, 'row')} that only the target has, which incremental.remove_deleted would remove"
        )
        left_out.append(kept)
        checks += [Check("sweep", status="warn", summary=f"kept {kept}")] if job.repair else []
    elif piece and deleted is None and not found.staging.creates:
        left_out.append("rows deleted at the source, which this slice or filter cannot tell from others")
    staging = replace(found.staging, state=replace(found.staging.state, watermarks=bookmark.stored(job)))
    return replace(found, staging=staging, sweep=sweep, checks=checks, covered=covered, left_out=left_out)
