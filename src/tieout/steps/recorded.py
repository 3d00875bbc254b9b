"""A pipeline's steps, each reading and writing the stored record, so that each can be a task on its own worker."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa

from tieout.config.pipeline import SqlCheck, suite_step
from tieout.config.project import Project
from tieout.errors import TieoutError
from tieout.history import History
from tieout.model.check import MEASURED, Check
from tieout.model.record import RECONCILE, RunRecord, now
from tieout.quality import Suites
from tieout.report.pages import write_run_page
from tieout.report.volume import LOOKBACK, unusual_volume
from tieout.steps import publish, stage
from tieout.steps.checked_rows import for_suites, has_rows
from tieout.steps.drift import drift
from tieout.steps.job import Job, recording
from tieout.steps.sql_checks import check_file, run_sql_check


@dataclass(frozen=True)
class Steps:
    project: Project
    job: Job
    log_url: str | None = None

    @cached_property
    def history(self) -> History:
        return History(self.project.history_url)

    def stage(self, record: RunRecord) -> RunRecord:
        """The record is stored first, so that a killed process leaves a trace."""
        self.history.add(record)
        try:
            with recording(record, stage.STAGE):
                for check in self.job.pipeline.sql_checks:
                    check_file(self.project, check.name)
            stage.stage(self.job, record)
            pa.default_memory_pool().release_unused()  # Great Expectations is about to need it
            self.hold_against_history(record)
        finally:
            record.finished_at = now() if record.errors else None  # a retry starts a record of its own
            self.save(record)
            if record.errors:
                write_page(self.project, record)
        return record

    def hold_against_history(self, record: RunRecord) -> None:
        name = self.job.pipeline.name
        if last := self.history.last_published(name, record.part):
            record.checks += drift(record, self.history.get(last.id))
        earlier = self.history.summaries(name, record.part, record.started_at - LOOKBACK)
        record.checks += filter(None, [unusual_volume(record, earlier)])

    def reconcile(self, run_id: str, suites: Suites | None = None) -> list[Check]:
        """Great Expectations judges the measures, and then the content suites."""
        pipeline, suites = self.job.pipeline, suites or Suites(self.project)
        record = self.history.get(run_id)
        with self._step(run_id, RECONCILE) as result:
            outcome = suites.judge(pipeline.reconcile.suite, record)
            result.checks, result.data_docs[pipeline.reconcile.suite] = outcome.checks, outcome.page
        checks = list(outcome.checks)
        for name in pipeline.expectations if has_rows(record) else ():
            with self._step(run_id, suite_step(name)) as result, for_suites(self.job, record) as table:
                outcome = suites.validate(name, record, table, pipeline.reconcile.mask)
                result.checks, result.data_docs[name] = outcome.checks, outcome.page
            checks += outcome.checks
        return checks

    def check(self, run_id: str, check: SqlCheck) -> Check | None:
        record = self.history.get(run_id)
        if not has_rows(record):
            return None
        with self._step(run_id, check.step) as result:
            found, result.sql[check.step] = run_sql_check(self.project, self.job, record, check)
            result.checks = [found]
        return found

    def publish(self, run_id: str, accept: str | None = None) -> RunRecord:
        record = self.history.get(run_id)
        try:
            publish.publish(record, self.job.target_address, accept, not self.job.pipeline.reconcile.mask)
        finally:
            self.save(record)
        return record

    def finish(self, run_id: str, index: bool = True) -> RunRecord:
        with self.history.edit(run_id) as record:
            record.finished_at = now()
        write_page(self.project, record, index)
        return record

    def save(self, record: RunRecord) -> None:
        with self.history.edit(record.id) as stored:
            vars(stored).update(vars(record), log_url=self.log_url or record.log_url)

    @contextmanager
    def _step(self, run_id: str, step: str) -> Iterator[RunRecord]:
        """Checks run side by side, so each works on a record of its own and merges it in under the lock."""
        result = RunRecord(run_id)
        try:
            with recording(result, step):
                yield result
        finally:
            with self.history.edit(run_id) as record:
                _merge(record, result, step)
                if result.errors or any(check.status != "pass" for check in result.checks):
                    record.log_url = self.log_url or record.log_url


def write_page(project: Project, record: RunRecord, index: bool = True) -> None:
    try:
        write_run_page(project, record, index)
    except TieoutError as error:  # the data's fate is settled, and a page must not unsettle it
        logging.getLogger("tieout").warning("The run's page was not written. %s", error)


def _merge(record: RunRecord, result: RunRecord, step: str) -> None:
    record.errors = [fault for fault in record.errors if fault.step not in (step, publish.PUBLISH)] + result.errors
    record.done = [name for name in record.done if name != step] + ([] if result.errors else [step])
    record.seconds |= result.seconds
    record.sql |= result.sql
    record.data_docs |= {suite: page for suite, page in result.data_docs.items() if page}
    record.finished_at = None
    if not result.errors:
        again = {(check.name, check.part) for check in result.checks if check.name not in MEASURED}
        kept = [check for check in record.checks if (check.name, check.part) not in again]
        judged = [check for check in kept if check.name not in MEASURED]
        record.checks = [*result.checks, *judged] if step == RECONCILE else [*kept, *result.checks]


def run_job(project: Project, job: Job, suites: Suites | None = None, publishes: bool = True) -> RunRecord:
    """What the DAG does, in one process. An error is returned in the record."""
    steps, record = Steps(project, job), job.new_record()
    try:
        with suppress(TieoutError):
            steps.stage(record)
            with suppress(TieoutError):
                steps.reconcile(record.id, suites)
            for check in job.pipeline.sql_checks:
                with suppress(TieoutError):
                    steps.check(record.id, check)
            if publishes and record.staging and steps.history.get(record.id).ties_out:
                steps.publish(record.id)
    finally:
        record = steps.finish(record.id, index=not job.pipeline.source.tables)
    return record
