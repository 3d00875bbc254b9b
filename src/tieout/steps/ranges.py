"""Staging one large table as key ranges, each on a worker of its own."""

from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from datetime import timedelta

from tieout.config.address import EMBEDDED
from tieout.config.pipeline import Pipeline
from tieout.engines import connect
from tieout.engines.sql import bounds
from tieout.engines.sql.source import SqlSource
from tieout.errors import ConfigError, SnapshotLostError, TieoutError
from tieout.model.record import Rows, RunRecord, Split, now
from tieout.model.staging import Staging
from tieout.model.wording import counted
from tieout.reconcile.merging import merge_measures
from tieout.steps.job import Job, recording
from tieout.steps.publish import discard
from tieout.steps.recorded import Steps, write_page
from tieout.steps.reshape import Reshaped
from tieout.steps.sourcing import open_source
from tieout.steps.sql_checks import check_file
from tieout.steps.stage import STAGE, stage
from tieout.types.column import Kind, require

SPLIT = "split"
SNAPSHOT_LIFE = timedelta(hours=12)  # unless the pipeline has a timeout


def split(steps: Steps, record: RunRecord) -> None:
    job = steps.job
    life = job.pipeline.timeout or SNAPSHOT_LIFE
    earlier = steps.history.summaries(job.pipeline.name, since=record.started_at - life)
    steps.history.add(record)
    try:
        with recording(record, SPLIT):
            for check in job.pipeline.sql_checks:
                check_file(steps.project, check.name)
            _release(job, [run.id for run in earlier])  # a run that was stopped, or a try that was killed, left its own
            record.split = _cut(job, record.id, life)
    finally:
        record.finished_at = now() if record.errors else None  # a retry starts a record of its own
        steps.save(record)
        if record.errors:
            write_page(steps.project, record)


def _cut(job: Job, run_id: str, life: timedelta) -> Split:
    source, target = job.addresses
    if {source.engine, target.engine} & {*EMBEDDED, "folder", "s3", "maxcompute"}:
        raise ConfigError("split: both ends must be database servers. Remove 'split'.")
    generation = _generation(job)
    with closing(connect(source)) as engine, ExitStack() as stack:
        rows, _ = open_source(job, engine, RunRecord(run_id), stack)
        named = rows.inner  # its own inner source has the window, so that the window's rows are what is shared out
        if not isinstance(named, Reshaped) or not isinstance(table := named.inner, SqlSource):
            raise ConfigError("split: the source must be a database server. Remove 'split'.")
        assert job.pipeline.split
        name = _cut_by(job.pipeline, named)
        ranges = [replace(one, column=name) for one in bounds.ranges(table, named.origins[name], job.pipeline.split)]
        if source.engine != "postgres":
            return Split(ranges, generation=generation)
        from tieout.engines.postgres import snapshot

        return Split(ranges, snapshot.hold(table.session, run_id, life), generation)


def _generation(job: Job) -> int:
    if job.pipeline.mode == "verify":
        return 0
    with closing(connect(job.target_address, write=True)) as engine:
        return engine.target(job.destination).position().generation


def _cut_by(pipeline: Pipeline, rows: Reshaped) -> str:
    """The key's first column, so that rows with one key are in one range."""
    if not (key := pipeline.key or rows.key):
        raise ConfigError("split: the source needs a primary key, or the pipeline a 'key'.")
    column = require(rows.columns, key[0], "key")
    unfit = {
        "is masked, and the record would show the ranges' bounds": pipeline.reconcile.mask,
        "is changed by 'values', so equal keys could fall in different ranges": pipeline.values,
        "is ignored": pipeline.reconcile.ignore,
    }
    for reason, names in unfit.items():
        if column.name.casefold() in map(str.casefold, names):
            raise ConfigError(f"split: the key '{column.name}' {reason}. Start 'key' with another column.")
    if pipeline.mode == "verify" and column.kind in (Kind.TEXT, Kind.UUID):
        raise ConfigError(f"split: servers may sort '{column.name}' differently. Start 'key' with a number or date.")
    return column.name


def stage_range(steps: Steps, run_id: str, index: int) -> None:
    """A retry replaces what its earlier try staged."""
    with steps.history.edit(run_id) as record:
        plan = _plan(record)
        if plan.is_lost or index >= len(plan.ranges):  # a small table gives fewer
            return
        earlier = plan.staged.pop(index, None)
        _reopen(record)
    if earlier:
        discard(earlier, steps.job.target_address)
    piece, is_lost = RunRecord(run_id, mode=steps.job.pipeline.mode), False
    try:
        stage(replace(steps.job, range=plan.ranges[index], snapshot=plan.snapshot), piece)
    except SnapshotLostError:
        is_lost = True  # no retry of this range can help, so gathering starts again
    finally:
        _hand_in(steps, index, piece, is_lost)


def _hand_in(steps: Steps, index: int, piece: RunRecord, is_lost: bool) -> None:
    """A worker that was given up for dead may still finish. Of two tries at once, the first to succeed stands."""
    with steps.history.edit(piece.id) as record:
        assert record.split
        other = record.split.staged.get(index)
        if record.published or (other and not other.errors):
            spare: RunRecord | None = piece
        else:
            spare, record.split.staged[index] = other, piece
            record.split.is_lost |= is_lost
    if spare:
        with suppress(TieoutError):  # the next publish drops it too
            discard(spare, steps.job.target_address)


def gather(steps: Steps, run_id: str) -> RunRecord:
    record, job = steps.history.get(run_id), steps.job
    plan = _plan(record)
    pieces = [plan.staged[index] for index in sorted(plan.staged)]
    try:
        _release(job, [run_id])
        if plan.is_lost:
            _start_again(job, record, pieces)
        else:
            _reopen(record)
            with recording(record, STAGE):
                _refuse_gaps(plan)
                _merge(job, record, plan, pieces)
            record.seconds[STAGE] = max(piece.seconds[STAGE] for piece in pieces)
        steps.hold_against_history(record)
    finally:
        steps.save(record)
    return record


def _plan(record: RunRecord) -> Split:
    if record.published:
        raise ConfigError(f"Run {record.id} is published. To run it again, clear 'split' and the tasks after it.")
    if not record.split:
        raise ConfigError("The table was not split. The log of the 'split' task says why.")
    return record.split


def _reopen(record: RunRecord) -> None:
    """What was gathered and checked before says nothing of the rows that are staged next."""
    record.staging, record.finished_at, record.rows = None, None, Rows()
    record.checks, record.causes, record.bridges, record.done, record.errors = [], [], [], [], []
    record.covered, record.left_out, record.data_docs = [], [], {}


def _refuse_gaps(plan: Split) -> None:
    for index in range(len(plan.ranges)):
        if index not in plan.staged:
            raise TieoutError(f"Range {index} was not staged. Its task's log says why.")
        for fault in plan.staged[index].errors:
            raise (ConfigError if fault.setup else TieoutError)(f"Range {index}: {fault.message}")


def _release(job: Job, run_ids: list[str]) -> None:
    with suppress(TieoutError):  # a snapshot ends by itself too
        if run_ids and (source := job.addresses[0]).engine == "postgres":
            from tieout.engines.postgres import snapshot

            snapshot.release(source, run_ids)


def _start_again(job: Job, record: RunRecord, pieces: list[RunRecord]) -> None:
    with recording(record, STAGE):
        for staged in (record, *pieces):
            discard(staged, job.target_address)
    _reopen(record)
    record.covered = ["all ranges again, in one new snapshot, as the one that they shared was lost"]
    stage(job, record)


def _merge(job: Job, record: RunRecord, plan: Split, pieces: list[RunRecord]) -> None:
    stagings = [piece.staging for piece in pieces if piece.staging]
    if job.pipeline.mode != "verify" and len(stagings) < len(pieces):
        pieces, stagings = [piece for piece in pieces if not piece.staging][:1], []  # a value could not be stored
    first = pieces[0]
    if first.key and plan.ranges[0].column not in first.key:  # the target's key stood in for the source's
        raise ConfigError(f"split: rows are paired by {', '.join(first.key)}, but cut by another column. Set 'key'.")
    record.key, record.scope, record.source_columns = first.key, first.scope, first.source_columns
    record.sql = {name: sql for name, sql in first.sql.items() if name != "target"}  # which has one range's bounds
    record.covered, record.left_out = list(first.covered), list(first.left_out)
    merge_measures(record, pieces, job.pipeline.reconcile.samples)
    record.staging = _joined(stagings, plan.generation) if stagings else None
    ranges = counted(len(plan.ranges), "key range")
    if plan.snapshot or len(plan.ranges) == 1:
        record.covered.append(f"{ranges}, read in one snapshot" if plan.snapshot else ranges)
    else:
        record.left_out.append(f"one snapshot for all {ranges}, which this engine cannot share")


def _joined(stagings: list[Staging], generation: int) -> Staging:
    if len({(staging.columns, staging.creates) for staging in stagings}) > 1:
        raise ConfigError("split: the ranges were staged with different types. Create the target first, and run again.")
    return replace(
        stagings[0],
        position=replace(stagings[0].position, generation=generation + 1),
        key=min(staging.key for staging in stagings),
        null_keys=any(staging.null_keys for staging in stagings),
        parts=tuple(part for staging in stagings for part in staging.parts),
    )
