"""Staging one large table as key ranges, each on a worker of its own."""

from contextlib import closing, suppress
from dataclasses import replace
from datetime import timedelta

from tieout.config.address import EMBEDDED
from tieout.engines import connect
from tieout.engines.protocols import Source
from tieout.engines.sql import bounds
from tieout.engines.sql.source import SqlSource
from tieout.errors import ConfigError, SnapshotLostError, TieoutError
from tieout.model.record import RunRecord, Split
from tieout.model.selection import Filter
from tieout.model.staging import Staging
from tieout.reconcile.merging import merge_measures
from tieout.steps.job import Job, recording
from tieout.steps.publish import discard
from tieout.steps.recorded import Steps
from tieout.steps.reshape import Reshaped
from tieout.steps.stage import STAGE, stage
from tieout.types.column import Kind, require

SNAPSHOT_LIFE = timedelta(hours=12)  # unless the pipeline has a timeout


def split(steps: Steps, record: RunRecord) -> None:
    steps.history.add(record)
    try:
        with recording(record, "split"):
            record.split = _cut(steps.job)
    finally:
        steps.save(record)


def _cut(job: Job) -> Split:
    pipeline, (source, target) = job.pipeline, job.addresses
    assert pipeline.split
    if {source.engine, target.engine} & {*EMBEDDED, "folder", "s3", "maxcompute"}:
        raise ConfigError("split: both ends must be database servers. Remove 'split'.")
    with closing(connect(source)) as engine:
        ranges = _ranges(job, engine.source(job.source), pipeline.split)
    if source.engine != "postgres":
        return Split(ranges)
    from tieout.engines.postgres import snapshot

    return Split(ranges, snapshot.hold(source, pipeline.timeout or SNAPSHOT_LIFE))


def _ranges(job: Job, table: Source, count: int) -> list[Filter]:
    pipeline = job.pipeline
    shaped = Reshaped.of(table, pipeline.source.columns, pipeline.source.rename, pipeline.names)
    key = [require(shaped.columns, name, "key").name for name in pipeline.key or shaped.key]
    if not key or not isinstance(table, SqlSource):
        raise ConfigError("split: the source needs a primary key, or the pipeline a 'key'.")
    column = shaped.origins[key[0]]
    hidden = {name.casefold() for name in (*pipeline.values, *pipeline.reconcile.mask)}
    if key[0].casefold() in hidden or (pipeline.mode == "verify" and column.kind in (Kind.TEXT, Kind.UUID)):
        raise ConfigError(f"split: '{key[0]}' is mapped or masked, or is text that two engines would sort differently.")
    return [replace(one, column=key[0]) for one in bounds.ranges(table, column, count)]


def stage_range(steps: Steps, run_id: str, index: int) -> None:
    """A retry replaces what its earlier try staged."""
    plan = steps.history.get(run_id).split
    if not plan or index >= len(plan.ranges):  # a small table gives fewer
        return
    if earlier := plan.staged.get(index):
        discard(earlier, steps.job.target_address)
    piece = RunRecord(run_id, mode=steps.job.pipeline.mode)
    try:
        stage(replace(steps.job, range=plan.ranges[index], snapshot=plan.snapshot), piece)
    except SnapshotLostError:
        plan.is_lost = True  # no retry of this range can help, so gathering starts again
    finally:
        with steps.history.edit(run_id) as record:
            assert record.split
            record.split.staged[index] = piece
            record.split.is_lost |= plan.is_lost


def gather(steps: Steps, run_id: str) -> RunRecord:
    record, job = steps.history.get(run_id), steps.job
    if not (plan := record.split):
        raise ConfigError("The table was not split. The log of the 'split' task says why.")
    pieces = [plan.staged[index] for index in range(len(plan.ranges)) if index in plan.staged]
    faults = [fault for piece in pieces for fault in piece.errors]
    try:
        _release(job, plan)
        if plan.is_lost:
            _start_again(job, record, pieces)
        else:
            with recording(record, STAGE):
                if faults or len(pieces) < len(plan.ranges):
                    raise TieoutError(
                        faults[0].message if faults else "A range was not staged. Its task's log says why."
                    )
                _merge(job, record, plan, pieces)
            record.seconds[STAGE] = max(piece.seconds[STAGE] for piece in pieces)
        steps.hold_against_history(record)
    finally:
        steps.save(record)
    return record


def _release(job: Job, plan: Split) -> None:
    if plan.snapshot:
        from tieout.engines.postgres import snapshot

        with suppress(TieoutError):  # it ends by itself too
            snapshot.release(job.addresses[0], plan.snapshot)


def _start_again(job: Job, record: RunRecord, pieces: list[RunRecord]) -> None:
    for piece in pieces:
        discard(piece, job.target_address)
    record.checks, record.left_out = [], []
    record.covered = ["all ranges again, in one new snapshot, as the one that they shared was lost"]
    stage(job, record)


def _merge(job: Job, record: RunRecord, plan: Split, pieces: list[RunRecord]) -> None:
    stagings = [piece.staging for piece in pieces if piece.staging]
    if job.pipeline.mode != "verify" and len(stagings) < len(pieces):
        pieces, stagings = [piece for piece in pieces if not piece.staging][:1], []  # a value could not be stored
    first = pieces[0]
    record.key, record.scope, record.source_columns, record.sql = (
        first.key,
        first.scope,
        first.source_columns,
        first.sql,
    )
    record.covered, record.left_out = list(first.covered), list(first.left_out)
    merge_measures(record, pieces, job.pipeline.reconcile.samples)
    record.staging = _joined(stagings) if stagings else None
    if plan.snapshot:
        record.covered.append(f"{len(plan.ranges)} key ranges, read in one snapshot")
    else:
        record.left_out.append(f"one snapshot for all {len(plan.ranges)} key ranges, which this engine cannot share")


def _joined(stagings: list[Staging]) -> Staging:
    if len({(staging.columns, staging.creates) for staging in stagings}) > 1:
        raise ConfigError("split: the ranges were staged with different types. Create the target first, and run again.")
    return replace(
        stagings[0],
        position=min((staging.position for staging in stagings), key=lambda position: position.generation),
        key=min(staging.key for staging in stagings),
        null_keys=any(staging.null_keys for staging in stagings),
        parts=tuple(part for staging in stagings for part in staging.parts),
    )
