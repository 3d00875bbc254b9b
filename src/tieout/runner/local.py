"""The one loop that executes a plan in this process: behind `compare`, `copy`, `run` and `SqlToS3Operator`."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from tieout.config.connections import Connections
from tieout.errors import ConfigError, ErrorKind, OvertakenError, TieoutError
from tieout.model.job import Job
from tieout.model.record import LISTING, Fault, RunRecord, new_run_id, now
from tieout.model.runs import Runs
from tieout.runner.plan import Plan, make_plan
from tieout.runner.publishing import publish_checked
from tieout.runner.recorder import Origin, Recorder, log
from tieout.runner.table_run import TableRun, Workspace
from tieout.steps.publish import discard

ATTEMPTS = 3  # of a run that others keep overtaking
_NO_ORIGIN = Origin()


def run_pipeline(job: Job, workspace: Workspace, again: bool = False, origin: Origin = _NO_ORIGIN) -> Runs:
    """Plans, executes, and does what follows publishing. Every error comes back in a record."""
    runs = Runs()
    with _recorded_apart(job, workspace, LISTING, runs.records):
        runs = execute(make_plan(job, None if again or job.repair else workspace.history), workspace, origin)
    if job.pipeline.has_post_publish and not runs.waiting and runs.records[-1].published:
        from tieout.runner.post_publish import post_publish

        with _recorded_apart(job, workspace, "afterwards", runs.records):
            post_publish(workspace, job)
    return runs


def redraw_dashboard(workspace: Workspace, changed: RunRecord) -> list[RunRecord]:
    """After a publish by hand or an undo. Gives the record of an error, if there was one."""
    project, errors = workspace.project, list[RunRecord]()
    try:
        pipeline = project.pipeline(changed.pipeline or "")
    except ConfigError:  # it is defined in Python, or its next run reports the mistake
        return errors
    if pipeline.dashboard and changed.period and changed.part == list(pipeline.hops())[-1]:
        from tieout.runner.post_publish import write_dashboard

        job = Job(pipeline, changed.period, Connections(project.root))
        with _recorded_apart(job, workspace, "afterwards", errors):
            write_dashboard(project, job)
    return errors


def execute(plan: Plan, workspace: Workspace | None = None, origin: Origin = _NO_ORIGIN) -> Runs:
    """One table's failure stops no other, but a hop waits for the one before it."""
    records: list[RunRecord] = []
    tables, started, origin = plan.tables, now(), origin._replace(plan_id=plan.id)
    for group in plan.groups:
        if plan.job.pipeline.then and not all(record.is_done for record in records):
            break
        runs: list[TableRun] = []
        try:
            for place, table in enumerate(group, len(records)):
                if table.is_one_of_many:
                    table.progress("Tables", place, len(tables))
                    time.sleep(max(0, (started + plan.delay(place) - now()).total_seconds()))
                runs.append(replace(TableRun.start(table, workspace, origin), snapshot=plan.snapshot))
                stage_and_judge(runs[-1])
            with _on_record():
                publish_or_restage(runs)
        finally:
            records += [_finish(run, is_last=run.job is tables[-1] or not run.job.is_one_of_many) for run in runs]
    return Runs(records, list(plan.earlier), [table.part or "" for table in tables[len(records) :]])


def stage_and_judge(run: TableRun) -> None:
    """Every check runs, whatever the others find."""
    with _on_record():
        run.stage()
    if not run.record.errors:
        with _on_record():
            run.reconcile()
        for check in run.job.pipeline.sql_checks if run.workspace and run.has_rows else ():
            with _on_record():
                run.check(check)


def publish_or_restage(runs: Sequence[TableRun], absent: Sequence[str] = (), attempts: int = ATTEMPTS) -> None:
    """A run that was overtaken has found no mismatch. It is staged and judged again, on what is there now."""
    is_masked = any(run.job.pipeline.masks for run in runs)
    for attempt in range(1, attempts + 1):
        with suppress(*[OvertakenError] * (attempt < attempts)):
            if any(run.record.staging for run in runs):
                publish_checked([run.recorder for run in runs], runs[0].job.target_address, is_masked, absent)
        if attempt == attempts or not any(f.kind is ErrorKind.OVERTAKEN for run in runs for f in run.record.errors):
            return
        for run in runs:
            stage_and_judge(run)


def _finish(run: TableRun, is_last: bool) -> RunRecord:
    """The index of Data Docs is written once for many tables."""
    if not run.workspace and not run.record.published and not run.record.publishing:
        with suppress(TieoutError):  # with no stored record, nobody could publish it later
            discard(run.job.target_address, run.record.staging)
            run.recorder.discarded()
    return run.finish(index=is_last)


@contextmanager
def _on_record() -> Iterator[None]:
    """A step's error is in its record, and the run goes on to its end and its alert."""
    try:
        yield
    except TieoutError:
        pass
    except Exception:
        log.exception("An unexpected error. Please report it.")


@contextmanager
def _recorded_apart(job: Job, workspace: Workspace, step: str, records: list[RunRecord]) -> Iterator[None]:
    """An error outside any one table's steps gets a record of its own."""
    try:
        yield
    except Exception as error:
        pipeline = job.pipeline
        if not isinstance(error, TieoutError) and not pipeline.masks:
            log.exception("An unexpected error. Please report it.")
        fault = Fault.of(error.masked() if pipeline.masks and isinstance(error, TieoutError) else error, step)
        record = RunRecord(new_run_id(pipeline.name), pipeline.name, step, pipeline.owner, pipeline.tags, pipeline.mode)
        record = replace(record, day=job.period.business_day, period=job.period, required=[], errors=[fault])
        (recorder := Recorder(record, workspace.history, is_stored=False)).finish()
        workspace.write_page(recorder.record)
        records.append(recorder.record)
