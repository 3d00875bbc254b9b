"""Staging one large table as key ranges, each on a worker of its own."""

from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from datetime import timedelta
from time import perf_counter

from tieout.config.pipeline import Pipeline
from tieout.engines import connect
from tieout.engines.capabilities import capabilities
from tieout.engines.protocols import Engine
from tieout.errors import ConfigError, RangesLostError, TieoutError, TransientError
from tieout.extract.reshape import Reshaped
from tieout.extract.source import extract
from tieout.model.job import TableJob
from tieout.model.record import STAGE, Fault, RangeResult, Split, StageResult
from tieout.model.staging import Changes, Staging
from tieout.model.wording import counted
from tieout.reconcile.range_totals import add_up
from tieout.runner.recorder import masking
from tieout.runner.table_run import TableRun
from tieout.steps.fingerprint import fingerprint
from tieout.steps.publish import discard
from tieout.steps.stage import stage
from tieout.types.column import Kind, require

SPLIT = "split"
SNAPSHOT_LIFE = timedelta(hours=12)  # unless the pipeline has a timeout


def split(run: TableRun) -> None:
    assert run.workspace
    job, life = run.job, run.job.pipeline.timeout or SNAPSHOT_LIFE
    with run.first_step(SPLIT):
        earlier = run.workspace.history.summaries(job.pipeline.name, since=run.record.started_at - life)
        _release(job, [one.id for one in earlier])  # a run that was stopped, or a try that was killed, left its own
        run.recorder.split(_cut(job, run.record.id, life))


def stage_range(run: TableRun, index: int, snapshot: Engine | None = None) -> None:
    """A retry replaces what its earlier try staged. `snapshot` is an open connection to read the source through."""
    plan = _split_of(run)
    if plan.is_lost or index >= len(plan.ranges):  # a small table gives fewer
        return
    run.recorder.staged(StageResult())
    _discard(run.job, run.recorder.range_ended(index, None))
    result, is_lost, started = RangeResult(), False, perf_counter()
    try:
        job = replace(run.exporting(index), range=plan.ranges[index], snapshot=plan.snapshot)
        with masking(bool(job.pipeline.masks)), ExitStack() as stack:
            reading = snapshot or stack.enter_context(closing(connect(job.source_address)))
            seen = None if plan.snapshot or not plan.ranges[1:] else fingerprint(job, reading)
            staged = stage(job, run.record.id, reading)
        result = RangeResult(**vars(staged), fingerprint=seen, seconds={STAGE: round(perf_counter() - started, 3)})
    except RangesLostError:
        is_lost = True  # no retry of this range can help, so gathering starts again
    except BaseException as error:
        result = RangeResult(errors=[Fault.of(error, STAGE)])
        raise
    finally:
        _discard(run.job, run.recorder.range_ended(index, result, is_lost))


def gather(run: TableRun) -> None:
    """Adds the ranges up, or stages the whole table if they lost their snapshot."""
    job, plan = run.job, _split_of(run)
    with run.step(STAGE, seconds_before=max((one.seconds.get(STAGE, 0) for one in plan.staged.values()), default=0)):
        _release(job, [run.record.id])
        moved = None if plan.is_lost else _hold_to_one_snapshot(run, plan)
        plan = _split_of(run)
        results = [plan.staged[index] for index in sorted(plan.staged)]
        for spare in (run.record, *results) if plan.is_lost else ():
            _discard(job, spare)
        run.recorder.staged(StageResult())
        if plan.is_lost:
            whole = stage(run.exporting(), run.record.id)
            again = "all ranges again in one pass, as their snapshot was lost or the servers sort the key differently"
            run.keep(replace(whole, covered=[again, *whole.covered]))
        else:
            _refuse_gaps(plan)
            run.keep(_added_up(job, plan, results, moved))


def _hold_to_one_snapshot(run: TableRun, plan: Split) -> int | None:
    """Ranges that were each read at their own moment: stages again those that one snapshot sees otherwise.

    Gives how many that were, or None if the source cannot tell.
    """
    _refuse_gaps(plan)
    if not all(one.fingerprint for one in plan.staged.values()):
        return None
    moved = 0
    with closing(connect(run.job.source_address)) as snapshot:
        for index, bounds in enumerate(plan.ranges):
            seen = fingerprint(replace(run.job, range=bounds), snapshot)
            if seen != plan.staged[index].fingerprint:
                stage_range(run, index, snapshot)
                moved += 1
                if (now := _split_of(run)).is_lost:
                    return None
                if now.staged[index].fingerprint != seen:
                    raise TransientError(f"Range {index} was staged by another try meanwhile. Run again.")
    return moved


def _cut(job: TableJob, run_id: str, life: timedelta) -> Split:
    source, target = job.source_address, job.target_address
    if not capabilities(source).key_ranges or not capabilities(target).key_ranges:
        raise ConfigError("split: both ends must be database servers. Remove 'split'.")
    generation = _generation(job)
    with closing(connect(source)) as engine, ExitStack() as stack:
        renamed = extract(job, engine, stack).rows.inner
        assert isinstance(renamed, Reshaped) and job.pipeline.split  # its own source has the window's rows
        name = _cut_by(job.pipeline, renamed)
        cuts = engine.key_ranges(renamed.inner, renamed.origins[name], job.pipeline.split)
        snapshot = engine.share_snapshot(run_id, life) if capabilities(source).shared_snapshots else None
        return Split([replace(one, column=name) for one in cuts], snapshot, generation)


def _generation(job: TableJob) -> int:
    if job.pipeline.mode == "verify":
        return 0
    with closing(connect(job.target_address, write=True)) as engine:
        return engine.target(job.destination).state().generation


def _cut_by(pipeline: Pipeline, rows: Reshaped) -> str:
    """The key's first column, so that rows with one key are in one range."""
    if not (key := pipeline.key or rows.key):
        raise ConfigError("split: the source needs a primary key, or the pipeline a 'key'.")
    column = require(rows.columns, key[0], "key")
    unfit = {
        "is masked, and the record would show the ranges' bounds": pipeline.masks,
        "is changed by 'values', so equal keys could fall in different ranges": pipeline.values,
        "is ignored": pipeline.reconcile.ignore,
    }
    for reason, names in unfit.items():
        if column.name.casefold() in map(str.casefold, names):
            raise ConfigError(f"split: the key '{column.name}' {reason}. Start 'key' with another column.")
    if pipeline.mode == "verify" and column.kind in (Kind.TEXT, Kind.UUID):
        raise ConfigError(f"split: servers may sort '{column.name}' differently. Start 'key' with a number or date.")
    return column.name


def _split_of(run: TableRun) -> Split:
    run.recorder.refuse_if_published("To run it again, clear 'split' and the tasks after it.")
    if not run.record.split:
        raise ConfigError("The table was not split. The log of the 'split' task says why.")
    return run.record.split


def _discard(job: TableJob, spare: StageResult | None) -> None:
    with suppress(TieoutError):  # the next publish drops it too
        discard(job.target_address, spare.staging if spare else None)


def _refuse_gaps(plan: Split) -> None:
    for index in range(len(plan.ranges)):
        if index not in plan.staged:
            message = f"Range {index} was not staged. Its task's log says why."
            raise TieoutError(message, summary=message)
        for fault in plan.staged[index].errors:
            summary = f"Range {index}: {fault.summary}"
            raise TieoutError(f"Range {index}: {fault.message}", fault.kind, place=fault.place, summary=summary)


def _release(job: TableJob, run_ids: list[str]) -> None:
    with suppress(TieoutError):  # a snapshot ends by itself too
        if capabilities(job.source_address).shared_snapshots:
            with closing(connect(job.source_address)) as engine:
                engine.release_snapshots(run_ids)


def _added_up(job: TableJob, plan: Split, results: list[RangeResult], moved: int | None) -> StageResult:
    stagings = [result.staging for result in results if result.staging]
    if job.pipeline.mode != "verify" and len(stagings) < len(results):
        results, stagings = [one for one in results if not one.staging][:1], []  # a value could not be stored
    total = add_up(results, job.pipeline.reconcile.samples)
    if total.key and plan.ranges[0].column not in total.key:  # the target's key stood in for the source's
        raise ConfigError(f"split: rows are paired by {', '.join(total.key)}, but cut by another column. Set 'key'.")
    ranges, covered, left_out = counted(len(plan.ranges), "key range"), list(total.covered), list(total.left_out)
    if plan.snapshot or len(plan.ranges) == 1:
        covered.append(f"{ranges}, read in one snapshot" if plan.snapshot else ranges)
    elif moved is not None:
        covered.append(f"{ranges}, held to one snapshot, for which {moved:,} had to be read again")
    else:
        left_out.append(f"one snapshot for all {ranges}, which this engine cannot share")
    sql = {name: sql for name, sql in total.sql.items() if name != "target"}  # which has one range's bounds
    staging = _joined(stagings, plan.generation) if stagings else None
    changes = sum((one.changes for one in results if one.changes), Changes()) if stagings else None
    return replace(total, changes=changes, sql=sql, covered=covered, left_out=left_out, staging=staging)


def _joined(stagings: list[Staging], generation: int) -> Staging:
    if len({(staging.columns, staging.creates) for staging in stagings}) > 1:
        raise ConfigError("split: the ranges were staged with different types. Create the target first, and run again.")
    return replace(
        stagings[0],
        state=replace(stagings[0].state, generation=generation + 1),
        key=min(staging.key for staging in stagings),
        key_pairs=min((staging.key_pairs for staging in stagings), key=len),
        null_keys=any(staging.null_keys for staging in stagings),
        tables=tuple(staged for staging in stagings for staged in staging.tables),
    )
