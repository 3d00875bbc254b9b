"""A pipeline from end to end, in one process: its one table, its hops, or its many tables."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from tieout.config.project import Project
from tieout.errors import TieoutError
from tieout.history import History
from tieout.model.record import Fault, RunRecord, now
from tieout.model.runs import Runs
from tieout.quality import Suites
from tieout.steps.afterwards import afterwards
from tieout.steps.job import Job
from tieout.steps.linked import linked_groups, publish_together
from tieout.steps.recorded import Steps, run_job, write_page
from tieout.steps.tables import delay, is_done, list_tables


def run_pipeline(project: Project, job: Job, again: bool = False) -> Runs:
    suites = Suites(project)
    if job.pipeline.source.tables:
        return _run_tables(project, job, suites, again)
    runs = Runs(waiting=[part or "" for part in job.pipeline.hops()])
    while runs.waiting and all(map(is_done, runs.records)):
        runs.records.append(run_job(project, job.for_part(runs.waiting.pop(0) or None), suites))
    if runs.records[-1].published:
        with suppress(TieoutError), noting(project, runs, job, "afterwards"):
            afterwards(project, job)
    return runs


def latest(project: Project, job: Job, whole_day: bool = False) -> dict[str, RunRecord]:
    """Each part's newest record for the job's period."""
    history = History(project.history_url)
    same_day = (run for run in history.summaries(job.pipeline.name) if run.day == job.period.business_day)
    found: dict[str, RunRecord] = {}
    for run in same_day:
        if (run.part or "") not in found and ((record := history.get(run.id)).period == job.period or whole_day):
            found[run.part or ""] = record
    return found


def left_to_do(project: Project, job: Job, again: bool) -> Runs:
    tables, before = list_tables(job), {} if again else latest(project, job)
    done = [table for table in tables if table in before and is_done(before[table])]
    return Runs(earlier=[before[table] for table in done], waiting=[table for table in tables if table not in done])


def publish_linked(project: Project, job: Job, records: Sequence[RunRecord]) -> list[RunRecord]:
    publish_together(job, records)
    finished = []
    for record in records:
        steps = Steps(project, job.for_part(record.part))
        if record.staging and record.ties_out:
            with suppress(TieoutError):
                steps.publish(record.id)  # finds it published already, unless the tables had to go one by one
        finished.append(steps.finish(record.id))
    return finished


def _run_tables(project: Project, job: Job, suites: Suites, again: bool) -> Runs:
    runs = Runs()
    with suppress(TieoutError), noting(project, runs, job, "tables"):
        runs = left_to_do(project, job, again)
    tables, runs.waiting = runs.waiting, []
    groups, started, records = linked_groups(job, tables), now(), {}
    for place, table in enumerate(tables):
        job.progress("Tables", place, len(tables))
        time.sleep(max(0, (started + delay(job, place) - now()).total_seconds()))
        is_alone = not any(table in group for group in groups)
        records[table] = run_job(project, job.for_part(table), suites, publishes=is_alone)
    for group in groups:
        records |= zip(group, publish_linked(project, job, [records[table] for table in group]), strict=True)
    runs.records += records.values()
    for record in runs.records[-1:]:
        write_page(project, record)  # with the index of Data Docs, once for all tables
    return runs


@contextmanager
def noting(project: Project, runs: Runs, job: Job, step: str) -> Iterator[None]:
    """An error outside any one table's steps gets a record of its own."""
    try:
        yield
    except TieoutError as error:
        record = replace(job.new_record(), part=step, required=[], errors=[Fault.of(error, step)], finished_at=now())
        History(project.history_url).add(record)
        runs.records.append(record)
        raise
